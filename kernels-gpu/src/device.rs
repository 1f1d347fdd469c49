//! A GPU as one flow's device: which stream an operation gets, and when it is over.

use std::collections::{BTreeMap, VecDeque};
use std::thread::ThreadId;
use std::time::Duration;

use tilework_runtime::device::{
    About, Buffer, Completion, Device, Event as Report, Fault, Movable, Name, Operation, Pitched,
    Start, Ticket, Urgency,
};

use crate::cuda::Address;
use crate::cuda::api::Result;
use crate::cuda::context::ContextId;
use crate::cuda::storage::Pinned;
use crate::cuda::stream::{Direction, Event};
use crate::gpu::Turn;
use crate::memory::Purpose;
use crate::routines::{self, STATUS_BYTES};
use crate::session::{DOWNLOADS, FETCHES, KERNEL_LANES, LANES, Session, UPLOADS, URGENT};
use crate::{Kernel, pinned};

pub(crate) struct Lease {
    turn: Turn,
    /// The GPUs of the flow that it copies from directly, by number.
    peers: BTreeMap<usize, ContextId>,
    /// For each stream, in its order.
    queues: [VecDeque<Queued>; LANES],
    bound_to: Option<ThreadId>,
}

struct Queued {
    ticket: Ticket,
    events: [Event; 2],
    workspace: Option<Address>,
    /// A panel, and where its status arrives.
    status: Option<(Kernel, Pinned)>,
    is_warm: bool,
    /// The lanes of kernels that were busy once it was queued.
    company: usize,
}

impl Lease {
    pub fn new(turn: Turn, peers: BTreeMap<usize, ContextId>) -> Self {
        Self { turn, peers, queues: Default::default(), bound_to: None }
    }

    /// Runs `work` in the GPU's context, and remembers its failure.
    fn guarded<R>(&mut self, work: impl FnOnce(&mut Self) -> Result<R>) -> Result<R, Fault> {
        let thread = Some(std::thread::current().id());
        let bound = if self.bound_to == thread { Ok(()) } else { self.turn.context.bind() };
        self.bound_to = thread.filter(|_| bound.is_ok());
        let outcome = bound.and_then(|()| work(self));
        Ok(outcome.inspect_err(|error| _ = self.turn.fault.get_or_insert_with(|| error.clone()))?)
    }

    fn busy_lanes(&self) -> usize {
        self.queues[..KERNEL_LANES].iter().filter(|queue| !queue.is_empty()).count()
    }

    /// Queues `work` between two events.
    fn queue(
        &mut self,
        lane: usize,
        ticket: Ticket,
        work: impl FnOnce(&mut Session, &mut Queued) -> Result,
    ) -> Result {
        let company = self.busy_lanes() + usize::from(self.queues[lane].is_empty());
        let session = &mut *self.turn;
        let events = [session.event()?, session.event()?];
        // The lease has it first, so that what it owns outlives the work even if a call fails.
        let queued =
            Queued { ticket, events, workspace: None, status: None, is_warm: true, company };
        self.queues[lane].push_back(queued);
        let queued = self.queues[lane].back_mut().expect("it has just been added");
        session.streams[lane].record(&queued.events[0])?;
        work(session, queued)?;
        session.streams[lane].record(&queued.events[1])
    }

    /// Where data lies, if the GPU can reach it there.
    fn direct(&self, data: &dyn Movable) -> Option<Pitched> {
        data.pitched().filter(|&place| {
            place.pitch <= self.turn.gpu.properties.max_pitch
                && pinned::is_registered(place, data.lines())
        })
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
        assert_eq!(data.lines().bytes(), buffer.bytes);
        let lane = if direction == Direction::Up { UPLOADS } else { DOWNLOADS };
        // SAFETY: the caller's promise. A registered matrix stays so while it is borrowed.
        unsafe {
            match self.direct(data) {
                Some(place) => self.queue(lane, ticket, |session, _| {
                    session.streams[lane].copy_lines(direction, place, buffer.address, data.lines())
                }),
                None if direction == Direction::Up => {
                    self.queue(lane, ticket, |Session { up, context, streams, .. }, _| {
                        up.upload((context, &streams[lane]), ticket, data, buffer)
                    })
                }
                None => {
                    self.turn.down.download(ticket, buffer, data.lines());
                    Ok(())
                }
            }
        }
    }

    /// # Safety
    /// As for [`Device::start`].
    unsafe fn launch(
        &mut self,
        ticket: Ticket,
        kernel: &Kernel,
        buffers: &[Buffer],
        after: &[Ticket],
        urgency: Urgency,
    ) -> Result<Start> {
        assert!(
            buffers.iter().map(|buffer| buffer.bytes).eq(kernel.sizes()),
            "the data is not the kernel's"
        );
        let data: Vec<Address> = buffers.iter().map(|buffer| buffer.address).collect();
        // Behind what it has to follow anyway, a kernel holds up nothing else.
        let delay = |&lane: &usize| match self.queues[lane].back() {
            Some(last) if after.contains(&last.ticket) => 0,
            _ => 1 + self.queues[lane].len(),
        };
        let usual = (URGENT + 1..KERNEL_LANES).min_by_key(delay);
        let lane =
            usual.filter(|_| urgency == Urgency::Normal && !kernel.is_panel()).unwrap_or(URGENT);

        let Session { solver, pool, context, streams, .. } = &mut *self.turn;
        let sizes = routines::workspace(kernel, solver, data[0])?;
        let workspace = match routines::room(&sizes) {
            0 => None,
            bytes => match pool.take(context, bytes, Purpose::Workspace)? {
                None => return Ok(Start::NoRoom),
                block => block,
            },
        };
        // A stream runs in order, so the last operation to follow in each of the others is enough.
        for (_, queue) in self.queues.iter().enumerate().filter(|&(other, _)| other != lane) {
            if let Some(last) = queue.iter().rfind(|queued| after.contains(&queued.ticket)) {
                streams[lane].wait(&last.events[1])?;
            }
        }
        self.queue(lane, ticket, |session, queued| {
            (queued.workspace, queued.is_warm) =
                (workspace, !session.warm.insert(kernel.variant()));
            if kernel.is_panel() {
                queued.status = Some((kernel.clone(), session.status(STATUS_BYTES)?));
            }
            let workspace = (workspace.unwrap_or(0), &sizes[..]);
            let status = queued.status.as_mut().map(|(_, status)| status);
            // SAFETY: the caller's promise, and the sizes were checked. The workspace and the
            // status are this operation's until it is over.
            unsafe { routines::queue(session, lane, kernel, &data, workspace, status) }
        })?;
        Ok(Start::Started)
    }

    fn collect(&mut self, report: &mut dyn FnMut(Report<'_>)) -> Result {
        for lane in 0..LANES {
            while self.queues[lane]
                .front()
                .map_or(Ok(false), |queued| queued.events[1].is_complete())?
            {
                let (company, session) = (self.busy_lanes(), &mut *self.turn);
                let queued = self.queues[lane].pop_front().expect("it has just been seen");
                let elapsed = queued.events[1].since(&queued.events[0])?;
                // Kernels that run side by side share the time.
                let share =
                    if lane < KERNEL_LANES { 2.0 / (queued.company + company) as f64 } else { 1.0 };
                let mut outcome = Ok(());
                if let Some((kernel, mut status)) = queued.status {
                    outcome = routines::verdict(&kernel, status.bytes(STATUS_BYTES));
                    session.spare_statuses.push(status);
                }
                queued.workspace.into_iter().for_each(|block| session.pool.give_back(block));
                session.spare_events.extend(queued.events);
                let cost = queued.is_warm.then(|| elapsed.mul_f64(share));
                let completion = Completion { outcome, elapsed, cost, lane };
                report(Report::Complete(queued.ticket, completion));
            }
        }
        let Session { down, context, streams, .. } = &mut *self.turn;
        down.receive((context, &streams[DOWNLOADS]), |piece, bytes| {
            report(Report::Arrived(piece.ticket, piece.lines.clone(), bytes));
            if piece.is_last {
                let completion = Completion {
                    outcome: Ok(()),
                    elapsed: Duration::ZERO,
                    cost: None,
                    lane: DOWNLOADS,
                };
                report(Report::Complete(piece.ticket, completion));
            }
        })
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

    fn allocate(&mut self, bytes: usize) -> Result<Option<Buffer>, Fault> {
        self.guarded(|lease| {
            let Session { pool, context, .. } = &mut *lease.turn;
            Ok(pool.take(context, bytes, Purpose::Tile)?.map(|address| Buffer { address, bytes }))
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
                    let from = (lease.peers[&device], from.address);
                    lease.queue(FETCHES, ticket, |Session { streams, context, .. }, _| {
                        streams[FETCHES].fetch(from, (context.id(), to.address), to.bytes)
                    })?;
                }
                Operation::Launch { kernel, buffers, after, urgency, .. } => {
                    let kernel = kernel.downcast_ref().expect("a task for a GPU has a `Kernel`");
                    return lease.launch(ticket, kernel, buffers, after, urgency);
                }
            }
            Ok(Start::Started)
        })
    }

    fn poll(&mut self, report: &mut dyn FnMut(Report<'_>)) -> Result<(), Fault> {
        self.guarded(|lease| lease.collect(report))
    }

    fn drain(&mut self) -> Result<(), Fault> {
        self.guarded(|lease| {
            let Session { streams, up, down, spare_events, .. } = &mut *lease.turn;
            // A stream that reports a fault has stopped for good. One failure must not cut short
            // the waits for the others.
            let waits: Vec<Result> = streams
                .iter()
                .map(|stream| stream.synchronise().inspect_err(|_| _ = stream.synchronise()))
                .collect();
            up.clear();
            down.clear();
            let queued = lease.queues.iter_mut().flat_map(|queue| queue.drain(..));
            spare_events.extend(queued.flat_map(|queued| queued.events));
            waits.into_iter().collect()
        })
    }
}
