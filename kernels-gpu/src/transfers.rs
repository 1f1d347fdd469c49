//! Copies of pageable memory, in pieces, through a ring of pinned buffers.
//!
//! A piece has two legs: the host fills its buffer and the link carries it, or the other way round.
//! Nothing here waits for either, so several pieces are under way at once.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use tilework_runtime::device::{
    Buffer, Completion, Direction, Event as Report, Lines, Piece, Ticket,
};

use crate::cuda::api::Result;
use crate::cuda::context::Context;
use crate::cuda::storage::Pinned;
use crate::cuda::stream::{Event, Stream, Timing};

const SLOTS: usize = 4;

pub(crate) struct Ring {
    direction: Direction,
    /// That of all the slots. It is taken for the first copy, since pinning is slow.
    memory: Option<Pinned>,
    /// The largest piece that the flow is expected to have.
    expected: usize,
    free: Vec<Slot>,
    /// The pieces that have no slot yet.
    queued: VecDeque<Part>,
    /// Those on each leg, oldest first.
    legs: [VecDeque<(Slot, Part)>; 2],
    /// When it began the copy that ends next.
    since: Instant,
}

struct Slot {
    number: usize,
    /// The ends of its two legs.
    carried: Event,
    is_back: Arc<AtomicBool>,
}

/// What a piece has of its copy.
struct Part {
    ticket: Ticket,
    lines: Range<usize>,
    is_last: bool,
    device: Buffer,
}

impl Ring {
    pub fn new(context: &Context, direction: Direction) -> Result<Self> {
        let slot = |number| {
            Ok(Slot {
                number,
                carried: Event::new(context, Timing::Untimed)?,
                is_back: Arc::default(),
            })
        };
        let free = (0..SLOTS).map(slot).collect::<Result<_>>()?;
        let (queued, legs, since) = (VecDeque::new(), Default::default(), Instant::now());
        Ok(Self { direction, memory: None, expected: 0, free, queued, legs, since })
    }

    pub fn expect(&mut self, largest: usize) {
        self.expected = largest.min(Piece::BYTES);
    }

    /// [`Ring::advance`] does the rest.
    ///
    /// # Safety
    /// The buffer has these lines, and no access conflicts with the copy until it is reported.
    pub unsafe fn copy(&mut self, ticket: Ticket, buffer: Buffer, Lines { count, len }: Lines) {
        if self.tickets().next().is_none() {
            self.since = Instant::now();
        }
        let step = (Piece::BYTES / len).max(1);
        self.queued.extend((0..count).step_by(step).map(|first| {
            let lines = first..count.min(first + step);
            let device = Buffer::new(buffer.address + (first * len) as u64, lines.len() * len);
            Part { ticket, is_last: lines.end == count, lines, device }
        }));
    }

    /// The copies that have not been reported, some more than once.
    pub fn tickets(&self) -> impl Iterator<Item = Ticket> {
        self.legs.iter().flatten().map(|it| &it.1).chain(&self.queued).map(|part| part.ticket)
    }

    /// Moves every piece on that can be. The stream is number `lane`.
    pub fn advance(
        &mut self,
        (context, stream, lane): (&Context, &Stream, usize),
        report: &mut dyn FnMut(Report),
    ) -> Result {
        while let Some((slot, part)) = self.ended(1)? {
            self.free.push(slot);
            if part.is_last {
                let elapsed = std::mem::replace(&mut self.since, Instant::now()).elapsed();
                let cost = Some(elapsed);
                report(Report::Complete(
                    part.ticket,
                    Completion { outcome: Ok(()), elapsed, cost, lane },
                ));
            }
        }
        while let Some(piece) = self.admitted(context)? {
            self.start(0, piece, stream, report)?;
        }
        while let Some(piece) = self.ended(0)? {
            self.start(1, piece, stream, report)?;
        }
        Ok(())
    }

    /// For when the stream has been waited for, and every piece is back.
    pub fn clear(&mut self) {
        self.queued.clear();
        self.free.extend(self.legs.iter_mut().flat_map(|leg| leg.drain(..)).map(|(slot, _)| slot));
    }

    fn is_on_the_host(&self, leg: usize) -> bool {
        (leg == 0) == (self.direction == Direction::Up)
    }

    /// The next piece, if there is a slot for it. The slots grow only while all are free.
    fn admitted(&mut self, context: &Context) -> Result<Option<(Slot, Part)>> {
        let Some(bytes) = self.queued.front().map(|part| part.device.bytes) else {
            return Ok(None);
        };
        if self.memory.as_ref().is_none_or(|memory| memory.len() < SLOTS * bytes) {
            if self.free.len() < SLOTS {
                return Ok(None);
            }
            let len = SLOTS * bytes.max(self.expected).next_power_of_two();
            (self.memory, self.since) = (Some(Pinned::new(context, len)?), Instant::now());
        }
        Ok(self.free.pop().and_then(|slot| Some((slot, self.queued.pop_front()?))))
    }

    /// The oldest piece on a leg, if it has come to its end.
    fn ended(&mut self, leg: usize) -> Result<Option<(Slot, Part)>> {
        let has_ended = match self.legs[leg].front() {
            Some((slot, _)) if self.is_on_the_host(leg) => slot.is_back.load(Ordering::Acquire),
            Some((slot, _)) => slot.carried.is_complete()?,
            None => false,
        };
        Ok(has_ended.then(|| self.legs[leg].pop_front()).flatten())
    }

    fn start(
        &mut self,
        leg: usize,
        piece: (Slot, Part),
        stream: &Stream,
        report: &mut dyn FnMut(Report),
    ) -> Result {
        // The ring has the slot first, so that it is not lost if a call fails.
        self.legs[leg].push_back(piece);
        let (slot, part) = self.legs[leg].back().expect("it has just been added");
        let memory = self.memory.as_ref().expect("a piece has been admitted");
        let (start, Buffer { address, bytes, .. }) =
            (slot.number * (memory.len() / SLOTS), part.device);
        let memory = memory.part(start..start + bytes);
        // SAFETY: the slot is this piece's until its last leg has ended, and the buffer was promised.
        unsafe {
            if self.is_on_the_host(leg) {
                let of_copy = (part.ticket, part.lines.clone());
                report(Report::Staging(Piece::new(of_copy, memory, &slot.is_back)));
                return Ok(());
            }
            stream.copy(self.direction, memory.as_ptr().cast(), address, bytes)?;
        }
        stream.record(&slot.carried)
    }
}
