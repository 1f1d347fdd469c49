//! A simulated flow's tasks, from when they are ready until they have finished.
//!
//! Every method that takes or gives a task needs the flow's graph to be alive. It is, since only
//! the timeline calls them, and only while the flow calls it.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::time::Duration;

use smallvec::SmallVec;

use super::bound::Bound;
use super::machine::SimulatedMachine;
use crate::coherence::devices::{Client, DeviceTask};
use crate::device::{Completion, Direction, Lines, Movable, Piece};
use crate::graph::{ReplicaPool, Uses, Vacant};
use crate::policy::{Notify, PolicyChoice, PriorityQueue, Ready, WorkerId};
use crate::sync::lock;
use crate::trace::{Lane, Span};
use crate::view::{Hardware, Scheduler};
use crate::{Description, DryRun, FlowError};

pub(super) struct Queues<'a> {
    pub machine: &'a SimulatedMachine<'a>,
    /// One for each node.
    schedulers: Vec<Scheduler>,
    pub host_only: PriorityQueue,
    /// Who is to be told of tasks that have become ready, and on which node.
    pub notifications: RefCell<Vec<(usize, Notify)>>,
    /// The messages between nodes that can start.
    pub outbox: RefCell<Vec<Ready>>,
    pub finished: Cell<u64>,
    pub vacant: RefCell<Vec<Vacant>>,
    pub failure: RefCell<Option<FlowError>>,
    pub bound: RefCell<Bound>,
    counts: [Cell<u64>; 2],
    spans: Option<RefCell<Vec<Span>>>,
    pool: ReplicaPool,
}

impl<'a> Queues<'a> {
    pub fn new(
        machine: &'a SimulatedMachine<'a>,
        policy: &PolicyChoice,
        dry_run: Option<&DryRun<'_>>,
        is_traced: bool,
    ) -> Self {
        Self {
            machine,
            schedulers: (0..machine.nodes)
                .map(|_| Scheduler::new(policy, machine, dry_run))
                .collect(),
            outbox: RefCell::default(),
            host_only: PriorityQueue::default(),
            notifications: RefCell::default(),
            finished: Cell::default(),
            vacant: RefCell::default(),
            failure: RefCell::default(),
            bound: RefCell::default(),
            counts: Default::default(),
            spans: is_traced.then(RefCell::default),
            pool: ReplicaPool::empty(),
        }
    }

    pub fn fail(&self, error: FlowError) {
        self.failure.borrow_mut().get_or_insert(error);
    }

    /// How many tasks ran on cores, and on devices.
    pub fn counts(&self) -> [u64; 2] {
        self.counts.each_ref().map(Cell::get)
    }

    pub fn take_spans(&self) -> Vec<Span> {
        self.spans.iter().flat_map(RefCell::take).collect()
    }

    /// Counts a task that has just ended after `time`.
    pub fn note(&self, serial: u64, worker: WorkerId, lane: Option<Lane>, time: Duration) {
        self.counts[usize::from(lane.is_some())].update(|count| count + 1);
        if let Some(spans) = &self.spans {
            let end = self.machine.now();
            spans.borrow_mut().push(Span {
                serial,
                worker,
                lane,
                start: end - time,
                end,
                cost: Some(time),
                help: Duration::ZERO,
            });
        }
    }

    pub fn description(&self, task: &Ready) -> Description {
        // SAFETY: see the module.
        unsafe { task.description() }
    }

    pub fn uses(&self, task: &Ready) -> Uses {
        // SAFETY: see the module.
        unsafe { task.uses() }
    }

    /// Whether a core can run the task now. If not, its data is sent for.
    pub fn fetch_to_host(&self, task: &Ready) -> bool {
        self.machine.directory().is_none_or(|directory| {
            let mut directory = lock(directory);
            directory.taken(task);
            directory.acquire_on_host(&self.uses(task))
        })
    }

    pub fn pop(&self, node: usize, worker: WorkerId) -> Option<Ready> {
        // SAFETY: see the module.
        unsafe { self.schedulers[node].pop(self.machine, worker) }
            .map_err(|error| self.fail(error))
            .ok()?
    }

    /// Takes a task that `by` has made ready.
    pub fn release(&self, task: Ready, by: WorkerId) {
        self.route(task, by).into_iter().for_each(|retired| self.finish(retired, by));
    }

    /// Releases what waited for a task, which counts as run.
    pub fn finish(&self, task: Ready, by: WorkerId) {
        let (mut next, mut retired) = (Some(task), SmallVec::<[Ready; 4]>::new());
        while let Some(mut task) = next {
            // SAFETY: see the module.
            let slot = unsafe {
                task.skip(&self.pool);
                task.finish(|released| retired.extend(self.route(released, by)))
            };
            self.vacant.borrow_mut().push(slot);
            self.finished.update(|count| count + 1);
            next = retired.pop();
        }
    }

    /// Queues a task, or gives it back if it was a retirement and so is done.
    fn route(&self, task: Ready, by: WorkerId) -> Option<Ready> {
        // SAFETY: see the module.
        let (description, uses, has_kernel, is_retirement) =
            unsafe { (task.description(), task.uses(), task.has_kernel(), task.is_retirement()) };
        let directory = self.machine.directory();
        if is_retirement {
            if let Some(directory) = directory {
                // SAFETY: see the module.
                lock(directory).retire(uses[0], unsafe { task.is_last_write() });
            }
            return Some(task);
        }
        let Some(node) = self.machine.network.as_ref().map_or(Some(0), |it| it.node_of(&uses))
        else {
            self.outbox.borrow_mut().push(task);
            return None;
        };
        let is_host_only =
            directory.is_some_and(|directory| !has_kernel || !lock(directory).can_hold(&uses));
        self.bound.borrow_mut().add(self.machine, &description, &uses, is_host_only);
        if is_host_only {
            self.leave_to_cores(task);
            return None;
        }
        // SAFETY: see the module.
        match unsafe { self.schedulers[node].push(self.machine, task, by) } {
            Ok(whom) => self.notifications.borrow_mut().push((node, whom)),
            Err(error) => self.fail(error),
        }
        None
    }

    fn leave_to_cores(&self, task: Ready) {
        self.host_only.push(task);
        self.notifications.borrow_mut().push((0, Notify::Any));
    }
}

/// The queues, as the driver of one device sees them.
pub(super) struct SimulatedWorker<'a> {
    pub queues: &'a Queues<'a>,
    pub place: usize,
}

impl SimulatedWorker<'_> {
    fn worker(&self) -> WorkerId {
        WorkerId(self.queues.machine.computing_cores() + self.place)
    }
}

impl Client for SimulatedWorker<'_> {
    fn now(&self) -> Duration {
        self.queues.machine.now()
    }

    fn is_traced(&self) -> bool {
        self.queues.spans.is_some()
    }

    fn pop(&self) -> Option<(Ready, DeviceTask)> {
        let mut task = self.queues.pop(0, self.worker())?;
        let time_of = |task: &_| self.queues.machine.kernel_time(task, Some(self.place));
        // SAFETY: see the module.
        let taken = unsafe { DeviceTask::new(&mut task, time_of) };
        Some((task, taken))
    }

    fn launched(&self, task: Ready) {
        self.queues.finish(task, self.worker());
    }

    fn refused(&self, task: Ready) {
        self.queues.leave_to_cores(task);
    }

    fn completed(&self, taken: DeviceTask, Completion { elapsed, lane, .. }: Completion) {
        let (machine, place) = (self.queues.machine, self.place);
        let lane = Lane { device: machine.devices()[place].number, lane };
        self.queues.note(taken.serial, WorkerId(machine.threads + place), Some(lane), elapsed);
    }

    fn copied(&self, _: usize, _: Duration) {}

    unsafe fn value(&self, _: usize) -> &dyn Movable {
        &Nothing
    }

    unsafe fn stage(&self, _: Direction, _: usize, _: Piece) {}
}

/// Stands for the host's copy of any data.
struct Nothing;

// SAFETY: it always has no lines.
unsafe impl Movable for Nothing {
    fn lines(&self) -> Lines {
        Lines { count: 0, len: 0 }
    }

    fn gather(&self, _: Range<usize>, _: &mut [u8]) {}

    fn scatter(&mut self, _: Range<usize>, _: &[u8]) {}
}
