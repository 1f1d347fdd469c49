//! One device's moves: taking tasks, fetching their data, launching them, writing results back.

use std::time::Duration;

use super::directory::{DeviceDirectory, Room, Source};
use crate::Description;
use crate::device::{
    Buffer, Completion, Device, DeviceKernel, Direction, Event, Fault, Movable, Need, Operation,
    Piece, Start, Ticket, Urgency,
};
use crate::graph::{Ready, Uses};
use crate::sync::{Mutex, MutexGuard, lock};

/// Tasks that are taken and wait for data, so that one's arrives while another runs.
const ADMITTED: usize = 2;
/// Kernels in flight. Only short ones are ever so many, since `AHEAD` limits the others.
const KERNELS: usize = 24;
/// Urgent ones are counted apart, or those that follow a long panel would starve the others.
const URGENT_KERNELS: usize = 32;
/// With this much work besides its longest task, a device takes no more. That hides a launch, and
/// leaves the policy its choices.
const AHEAD: Duration = Duration::from_micros(500);
/// Copies in flight each way. With more, an urgent one would wait behind them.
const COPIES: usize = 2;

/// A task that a device has taken.
pub(crate) struct DeviceTask {
    pub description: Description,
    pub serial: u64,
    pub uses: Uses,
    pub kernel: Box<DeviceKernel>,
    pub expected: Duration,
}

impl DeviceTask {
    /// # Safety
    /// The task's graph is alive.
    pub unsafe fn new(task: &mut Ready, time_of: impl FnOnce(&Description) -> Duration) -> Self {
        // SAFETY: the caller's promise.
        let (description, uses, kernel) =
            unsafe { (task.description(), task.uses(), task.take_kernel()) };
        Self {
            description,
            serial: task.serial(),
            uses,
            kernel: kernel.expect("the policy gets only tasks that have a kernel"),
            expected: time_of(&description),
        }
    }
}

/// The flow, as a driver sees it.
pub(crate) trait Client {
    fn now(&self) -> Duration;

    fn is_traced(&self) -> bool;

    fn pop(&self) -> Option<(Ready, DeviceTask)>;

    /// Releases the task's successors.
    fn launched(&self, task: Ready);

    /// Takes back a task for which the device will never have room.
    fn refused(&self, task: Ready);

    fn completed(&self, taken: DeviceTask, completion: Completion);

    fn copied(&self, bytes: usize, time: Duration);

    /// # Safety
    /// Nothing writes the host's copy while the result is used.
    unsafe fn value(&self, datum: usize) -> &dyn Movable;

    /// Has a piece filled from the host's copy, or emptied into it, without waiting for that.
    ///
    /// # Safety
    /// Until the piece is dropped, no access conflicts with that, but for other pieces of this copy.
    unsafe fn stage(&self, direction: Direction, datum: usize, piece: Piece);
}

struct Admitted {
    task: Ready,
    taken: DeviceTask,
    /// How many of its uses have a replica reserved.
    reserved: usize,
    search: Search,
}

/// How far the search for a task's memory has gone. Evictions may leave only scattered holes, so a
/// task is hopeless only if it does not fit in a memory that has been emptied for it.
#[derive(Clone, Copy, PartialEq)]
enum Search {
    Evicting,
    Emptying,
    Emptied,
}

enum InFlight {
    Fill(usize, Source),
    Download(usize),
    Kernel(DeviceTask),
}

enum Progress {
    Launched,
    /// It has its memory, and waits for data.
    Waiting,
    /// It waits for memory, which later tasks must not take.
    OutOfMemory,
    TooLarge,
}

pub(crate) struct Driver<'a, D: ?Sized, C> {
    device: &'a mut D,
    client: C,
    directory: &'a Mutex<DeviceDirectory>,
    /// Its place in the flow.
    place: usize,
    is_only_device: bool,
    admitted: Vec<Admitted>,
    in_flight: Vec<(Ticket, InFlight)>,
    /// How many of those are copies, each way.
    fills: usize,
    downloads: usize,
    /// Whether it holds all the tasks that it should.
    is_full: bool,
    next: Ticket,
    has_moved: bool,
}

fn kernels(in_flight: &[(Ticket, InFlight)]) -> impl Iterator<Item = &DeviceTask> {
    in_flight.iter().filter_map(|(_, operation)| match operation {
        InFlight::Kernel(taken) => Some(taken),
        _ => None,
    })
}

impl<'a, D: Device + ?Sized, C: Client> Driver<'a, D, C> {
    pub fn new(
        device: &'a mut D,
        client: C,
        directory: &'a Mutex<DeviceDirectory>,
        place: usize,
    ) -> Self {
        let is_only_device = lock(directory).memories.len() == 1;
        let (admitted, in_flight, next) = (Vec::new(), Vec::new(), Ticket(0));
        Self {
            device,
            client,
            directory,
            place,
            is_only_device,
            admitted,
            in_flight,
            fills: 0,
            downloads: 0,
            is_full: false,
            next,
            has_moved: false,
        }
    }

    pub fn device(&mut self) -> &mut D {
        self.device
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
    }

    /// The task that was launched as `ticket`, until it is complete.
    pub fn kernel(&self, ticket: Ticket) -> Option<&Description> {
        match self.in_flight.iter().find(|operation| operation.0 == ticket)? {
            (_, InFlight::Kernel(taken)) => Some(&taken.description),
            _ => None,
        }
    }

    /// Whether it would take another task.
    pub fn is_hungry(&self) -> bool {
        self.admitted.len() < ADMITTED && !self.is_full
    }

    /// Whether a task of its own waits for data or memory.
    pub fn is_waiting(&self) -> bool {
        !self.admitted.is_empty()
    }

    /// Whether copies are wanted of it, and it has room for them.
    pub fn has_transfers(&self, directory: &DeviceDirectory) -> bool {
        let memory = &directory.memories[self.place];
        (self.downloads < COPIES && memory.downloads.iter().any(|queue| !queue.is_empty()))
            || (self.fills < COPIES && !memory.prefetches.is_empty())
    }

    /// Does what can be done without waiting, and tells whether that was anything.
    pub fn step(&mut self) -> Result<bool, Fault> {
        self.has_moved = false;
        self.collect()?;
        self.download()?;
        self.admit();
        self.advance()?;
        self.prefetch()?;
        Ok(self.has_moved)
    }

    /// Only takes note of what has ended.
    pub fn collect(&mut self) -> Result<(), Fault> {
        let Self {
            device,
            client,
            directory,
            place,
            in_flight,
            fills,
            downloads,
            is_full,
            has_moved,
            ..
        } = self;
        device.poll(&mut |event| {
            *has_moved = true;
            let (Event::Complete(ticket, _) | Event::Staging(Piece { ticket, .. })) = event;
            let index = in_flight.iter().position(|operation| operation.0 == ticket);
            let index = index.expect("a device reports what it was told to do");
            let completion = match event {
                Event::Complete(_, completion) => completion,
                Event::Staging(piece) => {
                    let (direction, id) = match in_flight[index].1 {
                        InFlight::Download(id) => (Direction::Down, id),
                        InFlight::Fill(id, _) => (Direction::Up, id),
                        InFlight::Kernel(_) => unreachable!("only copies have pieces"),
                    };
                    // SAFETY: until a copy is complete, the directory keeps the host's copy from
                    // writers, and after a download from readers too.
                    return unsafe { client.stage(direction, id, piece) };
                }
            };
            let mut directory = lock(directory);
            match in_flight.swap_remove(index).1 {
                InFlight::Kernel(taken) => {
                    taken.uses.iter().for_each(|&(id, _)| directory.complete(*place, id, ticket));
                    let left: Duration = kernels(in_flight).map(|taken| taken.expected).sum();
                    (directory.memory(*place).busy_until, *is_full) = (client.now() + left, false);
                    drop(directory);
                    client.completed(taken, completion);
                }
                InFlight::Download(id) => {
                    *downloads -= 1;
                    directory.end_download(*place, id);
                }
                InFlight::Fill(id, source) => {
                    *fills -= 1;
                    directory.complete(*place, id, ticket);
                    directory.end_fill(id, source);
                    let bytes = directory.bytes(id).filter(|_| matches!(source, Source::Host));
                    drop(directory);
                    bytes
                        .zip(completion.cost)
                        .into_iter()
                        .for_each(|(bytes, time)| client.copied(bytes, time));
                }
            }
        })
    }

    fn directory(&self) -> MutexGuard<'a, DeviceDirectory> {
        lock(self.directory)
    }

    fn started(&mut self, operation: InFlight) {
        self.in_flight.push((self.next, operation));
        (self.next.0, self.has_moved) = (self.next.0 + 1, true);
    }

    fn download(&mut self) -> Result<(), Fault> {
        while self.downloads < COPIES {
            let Some((id, from)) = self.directory().begin_download(self.place) else { break };
            // SAFETY: the directory keeps the replica from writers and from eviction, and the
            // host's copy from everyone, until it is told of the end.
            unsafe {
                self.device.start(self.next, Operation::Download(from, self.client.value(id)))
            }?;
            self.started(InFlight::Download(id));
            self.downloads += 1;
        }
        Ok(())
    }

    fn admit(&mut self) {
        while self.is_hungry() {
            // Beside other devices, one must not take all the tasks that follow its panel.
            let urgent_ahead = if self.is_only_device { Duration::MAX } else { AHEAD };
            self.is_full = self.holds(Urgency::Normal, KERNELS, AHEAD)
                || self.holds(Urgency::Critical, URGENT_KERNELS, urgent_ahead);
            let Some((task, taken)) = (!self.is_full).then(|| self.client.pop()).flatten() else {
                break;
            };
            let mut directory = self.directory();
            directory.taken(&task);
            directory.memory(self.place).admitted += taken.expected;
            self.admitted.push(Admitted { task, taken, reserved: 0, search: Search::Evicting });
            self.has_moved = true;
        }
    }

    /// Whether it has so many tasks of one urgency, or so much time in them besides the longest.
    fn holds(&self, urgency: Urgency, most: usize, ahead: Duration) -> bool {
        let jobs =
            kernels(&self.in_flight).chain(self.admitted.iter().map(|admitted| &admitted.taken));
        let (mut count, mut sum, mut longest) = (0, Duration::ZERO, Duration::ZERO);
        for taken in jobs.filter(|taken| taken.kernel.urgency == urgency) {
            (count, sum, longest) = (count + 1, sum + taken.expected, longest.max(taken.expected));
        }
        count >= most || sum - longest >= ahead
    }

    /// The first task always gets the memory first, so it is launched or found hopeless.
    fn advance(&mut self) -> Result<(), Fault> {
        let mut index = 0;
        while index < self.admitted.len() {
            let is_last_holder = self.admitted[index + 1..].iter().all(|later| later.reserved == 0);
            match self.try_launch(index)? {
                Progress::Waiting => index += 1,
                Progress::Launched => {
                    let Admitted { task, taken, .. } = self.admitted.remove(index);
                    self.started(InFlight::Kernel(taken));
                    self.client.launched(task);
                }
                Progress::TooLarge if index == 0 && is_last_holder => {
                    self.release(0);
                    if self.admitted[0].search == Search::Evicting {
                        self.admitted[0].search = Search::Emptying;
                        continue;
                    }
                    let Admitted { task, taken, .. } = self.admitted.remove(0);
                    self.directory().memory(self.place).admitted -= taken.expected;
                    self.client.refused(task);
                    (self.is_full, self.has_moved) = (false, true);
                }
                Progress::OutOfMemory | Progress::TooLarge => {
                    (index + 1..self.admitted.len()).for_each(|later| self.release(later));
                    break;
                }
            }
        }
        Ok(())
    }

    fn release(&mut self, index: usize) {
        let (mut directory, Admitted { taken, reserved, .. }) =
            (self.directory(), &mut self.admitted[index]);
        for &(id, _) in &taken.uses[..std::mem::take(reserved)] {
            directory.memory(self.place).held(id).reservations -= 1;
        }
    }

    fn try_launch(&mut self, index: usize) -> Result<Progress, Fault> {
        while self.admitted[index].search == Search::Emptying {
            match self.evict() {
                Some(Progress::TooLarge) => self.admitted[index].search = Search::Emptied,
                Some(progress) => return Ok(progress),
                None => {}
            }
        }
        let is_emptied = self.admitted[index].search == Search::Emptied;
        let need = if is_emptied { Need::Pressing } else { Need::Usual };
        let mut directory = self.directory();
        while let Some(&(id, _)) =
            self.admitted[index].taken.uses.get(self.admitted[index].reserved)
        {
            if let Some(replica) = directory.memory(self.place).get_mut(id) {
                replica.reservations += 1;
                self.admitted[index].reserved += 1;
                continue;
            }
            drop(directory);
            if !self.place_replica(id, need)?
                && let Some(progress) = self.evict()
            {
                return Ok(progress);
            }
            directory = self.directory();
        }
        let mut is_complete = true;
        for at in 0..self.admitted[index].reserved {
            let id = self.admitted[index].taken.uses[at].0;
            if directory.is_on(self.place, id) {
                continue;
            }
            let Some((source, to)) = directory.begin_fill(self.place, id, self.next) else {
                is_complete = false;
                continue;
            };
            drop(directory);
            self.start_fill(id, source, to)?;
            directory = self.directory();
        }
        if !is_complete {
            return Ok(Progress::Waiting);
        }
        loop {
            let taken = &self.admitted[index].taken;
            let Some((buffers, after)) = directory.launchable(self.place, &taken.uses) else {
                return Ok(Progress::Waiting);
            };
            directory.set_changing(&taken.uses, true);
            drop(directory);
            let launch = Operation::Launch {
                kernel: &taken.kernel.kernel,
                buffers: &buffers,
                after: &after,
                urgency: taken.kernel.urgency,
                is_traced: self.client.is_traced(),
            };
            // SAFETY: the replicas are reserved. The graph has ordered the task after conflicting
            // ones, and the directory has named what is left of those, or waited for it.
            let start = unsafe { self.device.start(self.next, launch) }?;
            directory = lock(self.directory);
            directory.set_changing(&taken.uses, false);
            if start == Start::Started {
                let memory = directory.memory(self.place);
                memory.admitted -= taken.expected;
                memory.busy_until = memory.busy_until.max(self.client.now()) + taken.expected;
                directory.launched(self.place, &taken.uses, self.next);
                return Ok(Progress::Launched);
            } else if start == Start::Later {
                return Ok(Progress::OutOfMemory);
            }
            drop(directory);
            if let Some(progress) = self.evict() {
                return Ok(progress);
            }
            directory = self.directory();
        }
    }

    /// Whether the data has a replica here, valid or not, now that one has been tried for.
    fn place_replica(&mut self, id: usize, need: Need) -> Result<bool, Fault> {
        let mut directory = self.directory();
        if directory.memory(self.place).get(id).is_some() {
            return Ok(true);
        }
        let bytes = directory.bytes(id).expect("only movable data comes here");
        let demand = directory.new_demand(self.place);
        drop(directory);
        demand.into_iter().try_for_each(|demand| self.device.reserve(demand))?;
        let buffer = self.device.allocate(bytes, need)?;
        Ok(buffer.map(|buffer| self.directory().memory(self.place).insert(id, buffer)).is_some())
    }

    /// Frees a replica, or tells what it means that none can be.
    fn evict(&mut self) -> Option<Progress> {
        let room = self.directory().make_room(self.place);
        match room {
            // SAFETY: the directory evicts only what is idle, and has forgotten it.
            Room::Evicted(buffer) => unsafe { self.device.free(buffer) },
            Room::Never if self.is_idle() => return Some(Progress::TooLarge),
            Room::Never | Room::Later => return Some(Progress::OutOfMemory),
        }
        None
    }

    fn start_fill(&mut self, id: usize, source: Source, to: Buffer) -> Result<(), Fault> {
        // SAFETY: the directory keeps the source from writers, and both ends from eviction, until
        // it is told of the end. Kernels on the target are told to follow.
        unsafe {
            let operation = match source {
                Source::Host => Operation::Upload(self.client.value(id), to),
                Source::Peer(peer, from) => {
                    Operation::Fetch { device: self.directory().memory(peer).number, from, to }
                }
            };
            self.device.start(self.next, operation)?;
        }
        self.started(InFlight::Fill(id, source));
        self.fills += 1;
        Ok(())
    }

    /// Starts one copy for a task that is bound here. It evicts nothing, which tasks that are
    /// nearer their turn might want.
    fn prefetch(&mut self) -> Result<(), Fault> {
        let is_pressed = self.admitted.first().is_some_and(|it| it.search != Search::Evicting);
        if self.fills >= COPIES || is_pressed {
            return Ok(());
        }
        let Some(id) = self.directory().next_prefetch(self.place) else { return Ok(()) };
        if !self.place_replica(id, Need::Usual)? {
            return Ok(());
        }
        let mut directory = self.directory();
        // Meanwhile a core may have taken the task, and be writing the data.
        if !directory.memory(self.place).withdraw_prefetch(id) {
            return Ok(());
        }
        let begun = directory.begin_fill(self.place, id, self.next);
        drop(directory);
        self.has_moved = true;
        begun.map_or(Ok(()), |(source, to)| self.start_fill(id, source, to))
    }
}
