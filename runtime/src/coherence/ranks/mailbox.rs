//! A rank's messages that are under way, and the thread that keeps them moving.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::distributed::{MessageId, Payload, Progress, Transport};
use crate::flow::{Gate, Remote};
use crate::machine::signals;

/// A packed message with its number, its destination and its tag.
pub(super) type Outgoing = (MessageId, usize, u16, Payload);

/// Whoever holds its lock may use the transport.
pub(crate) struct Mailbox<'f> {
    state: Mutex<Messages<'f>>,
    pub(super) outbox: Sender<Outgoing>,
}

pub(super) struct Messages<'f> {
    flow: Remote<'f>,
    pub transport: &'f mut dyn Transport,
    /// From the oldest that has not ended, whose number is `oldest`.
    pub open: VecDeque<Message<'f>>,
    pub oldest: MessageId,
    outgoing: Receiver<Outgoing>,
    /// Whether it has been polled since the progress thread last looked.
    is_fresh: bool,
}

pub(super) enum Message<'f> {
    Leaving,
    Awaited(Gate<'f>, Sender<Payload>),
    Ended,
}

impl<'f> Mailbox<'f> {
    pub fn new(flow: Remote<'f>, transport: &'f mut dyn Transport) -> Self {
        let ((outbox, outgoing), open) = (channel(), VecDeque::new());
        let state = Messages { flow, transport, open, oldest: 0, outgoing, is_fresh: false };
        Self { state: state.into(), outbox }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Messages<'f>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `body`, beside a progress thread if the transport allows one. That polls whenever the caller
    /// has not, about as often as one of so many `workers` ends a task and could take what has come.
    pub fn with_progress<R>(&self, workers: usize, body: impl FnOnce() -> R) -> R {
        const TASK: Duration = Duration::from_millis(1);
        const SHORTEST_NAP: Duration = Duration::from_micros(50);
        if !self.lock().transport.allows_threads() {
            return body();
        }
        std::thread::scope(|scope| {
            let ((_running, ended), nap) =
                (channel::<()>(), SHORTEST_NAP.max(TASK / workers as u32));
            let poll = move || {
                while ended.recv_timeout(nap) == Err(RecvTimeoutError::Timeout) {
                    if let Ok(mut messages) = self.state.try_lock() {
                        let poll = || _ = (!messages.is_fresh).then(|| messages.poll());
                        // The scope passes a panic on, once the caller has stopped waiting.
                        if let Err(panic) = catch_unwind(AssertUnwindSafe(poll)) {
                            messages.flow.cancel();
                            resume_unwind(panic);
                        }
                        messages.is_fresh = false;
                    }
                }
            };
            // The caller can do without it.
            let thread = std::thread::Builder::new().name("tilework-progress".into());
            _ = signals::deaf(|| thread.spawn_scoped(scope, poll));
            body()
        })
    }
}

impl Messages<'_> {
    /// Sends what has been packed, and releases the tasks that take what has arrived.
    pub fn poll(&mut self) {
        let Self { flow, transport, open, oldest, outgoing, is_fresh } = self;
        *is_fresh = true;
        for (id, to, tag, payload) in outgoing.try_iter() {
            transport.send(id, to, tag, payload);
        }
        transport.poll(&mut |progress| {
            let (id, payload) = match progress {
                Progress::Sent(id) => (id, None),
                Progress::Arrived(id, payload) => (id, Some(payload)),
                Progress::Abandoned => return flow.cancel(),
            };
            let message = &mut open[(id - *oldest) as usize];
            if let Message::Awaited(gate, inbox) = std::mem::replace(message, Message::Ended)
                && let Some(payload) = payload
            {
                _ = inbox.send(payload);
                flow.open(gate);
            }
        });
        while let Some(Message::Ended) = open.front() {
            open.pop_front();
            *oldest += 1;
        }
    }
}
