//! The threads that fill and empty a device's staging buffers, so that its driver goes on launching.
//!
//! There is one for each direction, which starts with its first piece. Idle cores share its copies
//! through `join`. One thread takes all the pieces of a download, so they never write at once.

use std::cell::OnceCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;

use super::Execution;
use crate::FlowError;
use crate::device::{Direction, Piece};
use crate::error::panic_message;
use crate::flow::Value;
use crate::policy::WorkerId;
use crate::view::Hardware;

/// Smaller data is copied sooner than another thread is woken.
const HANDED_OVER: usize = 16 << 10;

pub(super) struct Copiers<'a> {
    flow: &'a Arc<Execution>,
    place: usize,
    /// By direction. If the system refuses a thread, the driver copies.
    threads: [OnceCell<Option<Copier>>; 2],
}

struct Copier {
    pieces: Sender<(Value, Piece)>,
    thread: JoinHandle<()>,
}

impl<'a> Copiers<'a> {
    pub fn new(flow: &'a Arc<Execution>, place: usize) -> Self {
        Self { flow, place, threads: Default::default() }
    }

    /// # Safety
    /// As for `Client::stage`, and the value outlives these.
    pub unsafe fn stage(&self, direction: Direction, value: Value, mut piece: Piece) {
        // A first piece that is this small is the only one.
        let is_whole = piece.lines.start == 0 && piece.bytes().len() <= HANDED_OVER;
        let copier = &self.threads[direction as usize];
        let copier = (!is_whole).then(|| copier.get_or_init(|| self.start(direction)));
        match copier.and_then(Option::as_ref) {
            Some(copier) => _ = copier.pieces.send((value, piece)),
            // SAFETY: the caller's promise, and no thread has another piece of this copy.
            None => unsafe { copy(direction, value, &mut piece) },
        }
    }

    fn start(&self, direction: Direction) -> Option<Copier> {
        let (flow, (pieces, queue)) = (Arc::clone(self.flow), channel());
        let worker = WorkerId(flow.host.workers() + 2 * self.place + direction as usize);
        let number = flow.host.devices()[self.place].number;
        let work = move || {
            for (value, mut piece) in queue {
                // SAFETY: the promise made to `stage`.
                let copy = || unsafe { copy(direction, value, &mut piece) };
                let outcome = catch_unwind(AssertUnwindSafe(|| flow.as_worker(worker, copy)));
                if let Err(panic) = outcome {
                    flow.fail(FlowError::Device { number, source: panic_message(panic).into() });
                }
            }
        };
        let thread = std::thread::Builder::new().name(format!("tilework-copy-{number}"));
        Some(Copier { pieces, thread: thread.spawn(work).ok()? })
    }
}

impl Drop for Copiers<'_> {
    fn drop(&mut self) {
        let copiers = self.threads.iter_mut().filter_map(|copier| copier.take()?);
        for Copier { pieces, thread } in copiers {
            drop(pieces);
            _ = thread.join();
        }
    }
}

/// # Safety
/// The value is alive, and no access conflicts with this one.
unsafe fn copy(direction: Direction, Value(mut value): Value, piece: &mut Piece) {
    let lines = piece.lines.clone();
    // SAFETY: the caller's promise.
    unsafe {
        match direction {
            Direction::Up => value.as_ref().gather(lines, piece.bytes()),
            Direction::Down => value.as_mut().scatter(lines, piece.bytes()),
        }
    }
}
