//! A GPU as one flow's device.

use std::collections::BTreeMap;
use std::thread::ThreadId;

use tilework_runtime::device::{
    About, Buffer, Demand, Device, Direction, Event as Report, Fault, Movable, Name, Need,
    Operation, Start, Ticket,
};

use crate::cuda::api::Result;
use crate::cuda::context::ContextId;
use crate::cuda::stream::{Stream, Timing};
use crate::lanes::{Lanes, Launch};
use crate::session::{DOWNLOADS, FETCHES, Session, UPLOADS};
use crate::turn::Turn;
use crate::{Kernel, pinned};

pub(crate) struct Lease {
    turn: Turn,
    /// The GPUs of the flow that it copies from directly, by number.
    peers: BTreeMap<usize, ContextId>,
    lanes: Lanes,
    bound_to: Option<ThreadId>,
}

impl Lease {
    pub fn new(turn: Turn, peers: BTreeMap<usize, ContextId>) -> Self {
        Self { turn, peers, lanes: Lanes::default(), bound_to: None }
    }

    /// Runs `work` in the GPU's context, and remembers its failure.
    fn guarded<R>(&mut self, work: impl FnOnce(&mut Self) -> Result<R>) -> Result<R, Fault> {
        let thread = Some(std::thread::current().id());
        let bound = if self.bound_to == thread { Ok(()) } else { self.turn.context.bind() };
        self.bound_to = thread.filter(|_| bound.is_ok());
        let outcome = bound.and_then(|()| work(self));
        Ok(outcome.inspect_err(|error| _ = self.turn.fault.get_or_insert_with(|| error.clone()))?)
    }

    /// # Safety
    /// As for [`Device::start`].
    unsafe fn copy(
        &mut self,
        ticket: Ticket,
        direction: Direction,
        data: &dyn Movable,
        buffer: Buffer,
    ) -> Result {
        let (lines, max_pitch) = (data.lines(), self.turn.gpu.properties.max_pitch);
        assert!(lines.bytes() == buffer.bytes && buffer.pitch.is_none());
        let direct =
            data.pitched().filter(|&it| it.pitch <= max_pitch && pinned::is_registered(it, lines));
        let lane = if direction == Direction::Up { UPLOADS } else { DOWNLOADS };
        // SAFETY: the caller's promise. A registered matrix stays so while it is borrowed.
        unsafe {
            match (direct, direction) {
                (Some(place), _) => {
                    return self.lanes.queue(
                        &mut self.turn,
                        (lane, ticket, Timing::Untimed),
                        |session, _| {
                            session.streams[lane].copy_lines(
                                direction,
                                place,
                                buffer.address,
                                lines,
                            )
                        },
                    );
                }
                (None, Direction::Up) => self.turn.up.copy(ticket, buffer, lines),
                (None, Direction::Down) => self.turn.down.copy(ticket, buffer, lines),
            }
        }
        Ok(())
    }
}

impl Device for Lease {
    fn about(&self) -> About {
        self.turn.about(self.peers.keys().copied().collect())
    }

    fn take_kept(&mut self) -> Vec<(Name, Buffer)> {
        std::mem::take(&mut self.turn.kept)
    }

    unsafe fn keep(&mut self, buffers: &[(Name, Buffer)]) {
        self.turn.kept.extend_from_slice(buffers);
    }

    fn reserve(&mut self, demand: Demand) -> Result<(), Fault> {
        self.guarded(|lease| {
            let Session { pool, context, up, down, .. } = &mut *lease.turn;
            [up, down].into_iter().for_each(|ring| ring.expect(demand.largest));
            pool.reserve(context, demand)
        })
    }

    fn allocate(&mut self, bytes: usize, need: Need) -> Result<Option<Buffer>, Fault> {
        self.guarded(|lease| {
            let Session { pool, context, .. } = &mut *lease.turn;
            Ok(pool.tile(context, bytes, need)?.map(|address| Buffer::new(address, bytes)))
        })
    }

    unsafe fn free(&mut self, buffer: Buffer) {
        self.turn.pool.give_back(buffer.address);
    }

    unsafe fn start(&mut self, ticket: Ticket, operation: Operation<'_>) -> Result<Start, Fault> {
        // SAFETY: the caller's promise.
        self.guarded(|lease| unsafe {
            match operation {
                Operation::Upload(data, buffer) => {
                    lease.copy(ticket, Direction::Up, data, buffer)?
                }
                Operation::Download(buffer, data) => {
                    lease.copy(ticket, Direction::Down, data, buffer)?
                }
                Operation::Fetch { device, from, to } => {
                    let (from, place) =
                        ((lease.peers[&device], from.address), (FETCHES, ticket, Timing::Untimed));
                    lease.lanes.queue(
                        &mut lease.turn,
                        place,
                        |Session { streams, context, .. }, _| {
                            streams[FETCHES].fetch(from, (context.id(), to.address), to.bytes)
                        },
                    )?;
                }
                Operation::Launch { kernel, buffers, after, urgency, is_traced } => {
                    let kernel: &Kernel = kernel.downcast_ref().expect("a task for a GPU has one");
                    let (kernel, buffers, after) = (kernel.clone(), buffers.into(), after.into());
                    let launch = Launch { ticket, kernel, buffers, after, urgency, is_traced };
                    return lease.lanes.launch(&mut lease.turn, launch);
                }
            }
            Ok(Start::Started)
        })
    }

    fn poll(&mut self, report: &mut dyn FnMut(Report)) -> Result<(), Fault> {
        self.guarded(|Self { turn, lanes, .. }| {
            let Session { up, down, context, streams, .. } = &mut **turn;
            up.advance((context, &streams[UPLOADS], UPLOADS), report)?;
            down.advance((context, &streams[DOWNLOADS], DOWNLOADS), report)?;
            lanes.release(turn, 0)?;
            lanes.collect(turn, report)
        })
    }

    fn drain(&mut self) -> Result<(), Fault> {
        self.guarded(|Self { turn, lanes, .. }| {
            // A stream that reports a fault has stopped for good. One failure must not cut short
            // the waits for the others.
            let wait = |it: &Stream| it.synchronise().inspect_err(|_| _ = it.synchronise());
            let waits: Vec<Result> = turn.streams.iter().map(wait).collect();
            turn.up.clear();
            turn.down.clear();
            lanes.clear(turn);
            waits.into_iter().collect()
        })
    }
}
