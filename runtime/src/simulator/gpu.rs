//! A simulated GPU: a memory of some size, which runs one kernel at a time. It keeps no clock, and
//! the timeline ends what it starts.

use std::time::Duration;

use smallvec::SmallVec;

use crate::coherence::devices::Route;
use crate::device::{
    About, Buffer, Completion, Device, Event, Fault, Need, Operation, Start, Ticket, Urgency,
};

pub(super) struct SimulatedGpu {
    about: About,
    free_bytes: usize,
    /// Copies that the timeline has not seen yet.
    pub requests: Vec<Request>,
    incomplete: Vec<Ticket>,
    launched: Vec<Kernel>,
    /// How many of those, at the end, the timeline has not seen yet.
    unseen: usize,
    /// When its driver will have made all the launches.
    driver_free_at: Duration,
    running: Option<Ticket>,
    ended: Vec<(Ticket, Duration)>,
}

#[derive(Clone, Copy)]
pub(super) struct Request {
    pub ticket: Ticket,
    pub route: Route,
    /// The number of the device at the other end.
    pub peer: Option<usize>,
    pub bytes: usize,
}

struct Kernel {
    ticket: Ticket,
    after: SmallVec<[Ticket; 4]>,
    urgency: Urgency,
    launched_at: Duration,
}

impl SimulatedGpu {
    pub fn new(about: About) -> Self {
        let free_bytes = about.capacity;
        Self {
            about,
            free_bytes,
            requests: vec![],
            incomplete: vec![],
            launched: vec![],
            unseen: 0,
            driver_free_at: Duration::ZERO,
            running: None,
            ended: vec![],
        }
    }

    /// Starts the first kernel that can run, or the first urgent one, unless one is running. Also
    /// gives the time of its start, since the driver spends `launch` on each kernel in turn.
    pub fn run_next(&mut self, now: Duration, launch: Duration) -> Option<(Ticket, Duration)> {
        let first = self.launched.len() - std::mem::take(&mut self.unseen);
        for kernel in &mut self.launched[first..] {
            self.driver_free_at = self.driver_free_at.max(now) + launch;
            kernel.launched_at = self.driver_free_at;
        }
        if self.running.is_some() {
            return None;
        }
        let can_run = |(_, kernel): &(usize, &Kernel)| {
            kernel.after.iter().all(|ticket| !self.incomplete.contains(ticket))
        };
        let (next, _) = self
            .launched
            .iter()
            .enumerate()
            .filter(can_run)
            .min_by_key(|(_, kernel)| (kernel.launched_at.max(now), kernel.urgency))?;
        let Kernel { ticket, launched_at, .. } = self.launched.remove(next);
        self.running = Some(ticket);
        Some((ticket, launched_at.max(now)))
    }

    pub fn is_running(&self, ticket: Ticket) -> bool {
        self.running == Some(ticket)
    }

    pub fn end(&mut self, ticket: Ticket, elapsed: Duration) {
        self.running.take_if(|running| *running == ticket);
        self.incomplete.retain(|other| *other != ticket);
        self.ended.push((ticket, elapsed));
    }
}

impl Device for SimulatedGpu {
    fn about(&self) -> About {
        self.about.clone()
    }

    fn allocate(&mut self, bytes: usize, _: Need) -> Result<Option<Buffer>, Fault> {
        Ok(self.free_bytes.checked_sub(bytes).map(|left| {
            self.free_bytes = left;
            Buffer::new(0, bytes)
        }))
    }

    unsafe fn free(&mut self, buffer: Buffer) {
        self.free_bytes += buffer.bytes;
    }

    unsafe fn start(&mut self, ticket: Ticket, operation: Operation<'_>) -> Result<Start, Fault> {
        self.incomplete.push(ticket);
        let (route, peer, Buffer { bytes, .. }) = match operation {
            Operation::Upload(_, to) => (Route::Up, None, to),
            Operation::Download(from, _) => (Route::Down, None, from),
            Operation::Fetch { device, to, .. } => (Route::Peer, Some(device), to),
            Operation::Launch { after, urgency, .. } => {
                let (after, launched_at) = (SmallVec::from_slice(after), Duration::ZERO);
                self.launched.push(Kernel { ticket, after, urgency, launched_at });
                self.unseen += 1;
                return Ok(Start::Started);
            }
        };
        self.requests.push(Request { ticket, route, peer, bytes });
        Ok(Start::Started)
    }

    fn poll(&mut self, report: &mut dyn FnMut(Event)) -> Result<(), Fault> {
        while let Some((ticket, elapsed)) = self.ended.pop() {
            report(Event::Complete(
                ticket,
                Completion { outcome: Ok(()), elapsed, cost: Some(elapsed), lane: 0 },
            ));
        }
        Ok(())
    }

    fn drain(&mut self) -> Result<(), Fault> {
        Ok(())
    }
}
