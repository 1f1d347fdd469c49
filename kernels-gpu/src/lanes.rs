//! What is queued on a GPU's streams: which one a kernel gets, and when an operation is over.

use std::collections::VecDeque;
use std::ptr::NonNull;
use std::time::Duration;

use tilework_runtime::device::{Buffer, Completion, Event as Report, Start, Ticket, Urgency};

use crate::Kernel;
use crate::cuda::Address;
use crate::cuda::api::Result;
use crate::cuda::stream::{Event, Timing};
use crate::memory::Workspace;
use crate::routines::{self, STATUS_BYTES};
use crate::session::{KERNEL_LANES, LANES, STATUSES, Session, URGENT};

/// A kernel's first run loads it. So many after that are timed, and then one in `SAMPLED`.
const TIMED: u32 = 3;
const SAMPLED: u32 = 64;

#[derive(Default)]
pub(crate) struct Lanes {
    /// For each stream, in its order.
    queues: [VecDeque<Queued>; LANES],
    /// The kernels that follow an upload that is being staged, or another of these. No stream can
    /// wait for those, since they have no event yet.
    held_back: Vec<(Launch, Room)>,
    panels: usize,
}

/// A kernel, as the runtime asks for it.
pub(crate) struct Launch {
    pub ticket: Ticket,
    pub kernel: Kernel,
    pub buffers: Vec<Buffer>,
    pub after: Vec<Ticket>,
    pub urgency: Urgency,
    pub is_traced: bool,
}

/// A kernel's workspace, and the sizes of its pieces.
type Room = (Option<Address>, Vec<usize>);

pub(crate) struct Queued {
    ticket: Ticket,
    /// It has a start if it is timed.
    start: Option<Event>,
    end: Event,
    workspace: Option<Address>,
    /// A panel, and the number of its status.
    status: Option<(Kernel, usize)>,
    is_warm: bool,
    /// The lanes of kernels that were busy once it was queued.
    company: usize,
}

fn status(session: &Session, number: usize) -> NonNull<[u8]> {
    session.statuses.part(number * STATUS_BYTES..(number + 1) * STATUS_BYTES)
}

impl Lanes {
    /// Queues `work` on a stream, and an event after it.
    pub fn queue(
        &mut self,
        session: &mut Session,
        (lane, ticket, timing): (usize, Ticket, Timing),
        work: impl FnOnce(&Session, &mut Queued) -> Result,
    ) -> Result {
        let company = self.busy() + usize::from(self.queues[lane].is_empty());
        let start = (timing == Timing::Timed).then(|| session.event(timing)).transpose()?;
        let (end, queue) = (session.event(timing)?, &mut self.queues[lane]);
        // The lane has it first, so that what it owns outlives the work even if a call fails.
        queue.push_back(Queued {
            ticket,
            start,
            end,
            workspace: None,
            status: None,
            is_warm: true,
            company,
        });
        let queued = queue.back_mut().expect("it has just been added");
        queued.start.iter().try_for_each(|start| session.streams[lane].record(start))?;
        work(session, queued)?;
        session.streams[lane].record(&queued.end)
    }

    /// # Safety
    /// As for `Device::start`.
    pub unsafe fn launch(&mut self, session: &mut Session, launch: Launch) -> Result<Start> {
        let Launch { kernel, buffers, .. } = &launch;
        let has_its_data = buffers.iter().map(|buffer| buffer.bytes).eq(kernel.sizes());
        assert!(has_its_data, "the data is not the kernel's");
        if self.held_back.len() + self.queues[URGENT].len() == STATUSES {
            return Ok(Start::Later);
        }
        let sizes = routines::workspace(kernel, &session.solver, buffers[0])?;
        let workspace = match routines::room(&sizes) {
            0 => None,
            bytes => match session.pool.workspace(&session.context, bytes)? {
                Workspace::At(address) => Some(address),
                Workspace::Later => return Ok(Start::Later),
                Workspace::NoRoom => return Ok(Start::NoRoom),
            },
        };
        self.held_back.push((launch, (workspace, sizes)));
        self.release(session, self.held_back.len() - 1).map(|()| Start::Started)
    }

    /// Queues those of the kernels that are held back, from `first` on, that no longer need be.
    pub fn release(&mut self, session: &mut Session, first: usize) -> Result {
        let mut index = first;
        while let Some((Launch { after, .. }, _)) = self.held_back.get(index) {
            let earlier = self.held_back[..index].iter().map(|(launch, _)| launch.ticket);
            if earlier.chain(session.up.tickets()).any(|ticket| after.contains(&ticket)) {
                index += 1;
            } else {
                let (launch, room) = self.held_back.remove(index);
                self.issue(session, launch, room)?;
            }
        }
        Ok(())
    }

    /// Reports what has ended.
    pub fn collect(&mut self, session: &mut Session, report: &mut dyn FnMut(Report)) -> Result {
        for lane in 0..LANES {
            while self.queues[lane].front().map_or(Ok(false), |it| it.end.is_complete())? {
                let company = self.busy();
                let queued = self.queues[lane].pop_front().expect("it has just been seen");
                let elapsed =
                    queued.start.as_ref().map(|start| queued.end.since(start)).transpose()?;
                // Kernels that run side by side share the time.
                let share =
                    if lane < KERNEL_LANES { 2.0 / (queued.company + company) as f64 } else { 1.0 };
                let cost = elapsed.filter(|_| queued.is_warm).map(|it| it.mul_f64(share));
                let outcome = queued.status.as_ref().map_or(Ok(()), |(kernel, number)| {
                    // SAFETY: its copy has ended, and no later panel has that number yet.
                    routines::verdict(kernel, unsafe { status(session, *number).as_ref() })
                });
                let (ticket, elapsed) = (queued.ticket, elapsed.unwrap_or(Duration::ZERO));
                queued.recycle(session);
                report(Report::Complete(ticket, Completion { outcome, elapsed, cost, lane }));
            }
        }
        Ok(())
    }

    /// For when the streams have been waited for.
    pub fn clear(&mut self, session: &mut Session) {
        self.held_back.clear();
        self.queues.iter_mut().flat_map(|it| it.drain(..)).for_each(|it| it.recycle(session));
    }

    fn busy(&self) -> usize {
        self.queues[..KERNEL_LANES].iter().filter(|queue| !queue.is_empty()).count()
    }

    fn issue(&mut self, session: &mut Session, launch: Launch, (workspace, sizes): Room) -> Result {
        let Launch { ticket, kernel, buffers, after, urgency, is_traced } = launch;
        // Behind what it has to follow anyway, a kernel holds up nothing else.
        let delay = |&lane: &usize| match self.queues[lane].back() {
            Some(last) if after.contains(&last.ticket) => 0,
            _ => 1 + self.queues[lane].len(),
        };
        let usual = (URGENT + 1..KERNEL_LANES).min_by_key(delay);
        let lane =
            usual.filter(|_| urgency == Urgency::Normal && !kernel.is_panel()).unwrap_or(URGENT);
        // A stream runs in order, so the last operation to follow in each of the others is enough.
        for (_, queue) in self.queues.iter().enumerate().filter(|&(other, _)| other != lane) {
            if let Some(last) = queue.iter().rfind(|queued| after.contains(&queued.ticket)) {
                session.streams[lane].wait(&last.end)?;
            }
        }
        let runs = session.count_run(&kernel);
        let is_sample = runs > 0 && (runs <= TIMED || runs.is_multiple_of(SAMPLED));
        let timing = if is_traced || is_sample { Timing::Timed } else { Timing::Untimed };
        // Panels end in their order, since they have one stream.
        let number = kernel.is_panel().then_some(self.panels % STATUSES);
        self.panels += usize::from(kernel.is_panel());
        self.queue(session, (lane, ticket, timing), |session, queued| {
            (queued.workspace, queued.is_warm) = (workspace, runs > 0);
            queued.status = number.map(|number| (kernel.clone(), number));
            let workspace = (workspace.unwrap_or(0), &sizes[..]);
            let status = number.map(|number| status(session, number));
            // SAFETY: the promise made to `launch`, which checked the sizes. The workspace and the
            // status are this operation's until it is over.
            unsafe { routines::queue(session, lane, &kernel, &buffers, workspace, status) }
        })
    }
}

impl Queued {
    fn recycle(self, session: &mut Session) {
        let timing = if self.start.is_some() { Timing::Timed } else { Timing::Untimed };
        session.spare_events[timing as usize].extend(self.start.into_iter().chain([self.end]));
        self.workspace.into_iter().for_each(|block| session.pool.give_back(block));
    }
}
