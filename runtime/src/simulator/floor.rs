//! A simulated flow's tasks, from when they are ready until they have finished.
//!
//! Every method that takes or gives a task needs the flow's graph to be alive. It is, since only
//! the timeline calls them, and only while the flow calls it.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::time::Duration;

use smallvec::SmallVec;

use super::bound::Bound;
use super::world::World;
use crate::coherence::{Client, Job};
use crate::device::{Completion, Lines, Movable};
use crate::graph::{ReplicaPool, Vacant};
use crate::policy::{Notify, PolicyChoice, PriorityQueue, Ready, WorkerId};
use crate::sync::lock;
use crate::trace::{Lane, Span};
use crate::view::{Ground, Rehearsal, Scheduler};
use crate::{Description, FlowError};

pub(super) struct Floor<'a> {
    pub world: &'a World<'a>,
    scheduler: Scheduler,
    is_urgent: fn(i64) -> bool,
    pub host_only: PriorityQueue,
    /// Who is to be told of tasks that have become ready.
    pub news: RefCell<Vec<Notify>>,
    pub finished: Cell<u64>,
    pub vacant: RefCell<Vec<Vacant>>,
    pub failure: RefCell<Option<FlowError>>,
    pub bound: RefCell<Bound>,
    counts: [Cell<u64>; 2],
    spans: Option<RefCell<Vec<Span>>>,
    pool: ReplicaPool,
}

impl<'a> Floor<'a> {
    pub fn new(
        world: &'a World<'a>,
        policy: &PolicyChoice,
        rehearsal: &Rehearsal<'_>,
        is_urgent: fn(i64) -> bool,
        is_traced: bool,
    ) -> Self {
        Self {
            world,
            scheduler: Scheduler::new(policy, world, Some(rehearsal)),
            is_urgent,
            host_only: PriorityQueue::default(),
            news: RefCell::default(),
            finished: Cell::default(),
            vacant: RefCell::default(),
            failure: RefCell::default(),
            bound: RefCell::default(),
            counts: Default::default(),
            spans: is_traced.then(RefCell::default),
            pool: ReplicaPool::new(0, Default::default()),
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
            let end = self.world.now();
            spans.borrow_mut().push(Span {
                serial,
                worker,
                lane,
                start: end - time,
                end,
                cost: Some(time),
            });
        }
    }

    pub fn description(&self, task: &Ready) -> Description {
        // SAFETY: see the module.
        unsafe { task.description() }
    }

    /// Whether a core can run the task now. If not, its data is sent for.
    pub fn bring_home(&self, task: &Ready) -> bool {
        self.world.directory().is_none_or(|directory| {
            let mut directory = lock(directory);
            directory.taken(task);
            // SAFETY: see the module.
            directory.acquire_on_host(&unsafe { task.uses() })
        })
    }

    pub fn pop(&self, worker: WorkerId) -> Option<Ready> {
        // SAFETY: see the module.
        unsafe { self.scheduler.pop(self.world, worker) }.map_err(|error| self.fail(error)).ok()?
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
        let (description, uses, has_kernel, retirement) =
            unsafe { (task.description(), task.uses(), task.has_kernel(), task.retirement()) };
        let directory = self.world.directory();
        if let Some(retirement) = retirement {
            directory
                .into_iter()
                .for_each(|directory| lock(directory).retire(uses[0].0, retirement));
            return Some(task);
        }
        let is_host_only =
            directory.is_some_and(|directory| !has_kernel || !lock(directory).can_hold(&uses));
        self.bound.borrow_mut().add(self.world, &description, &uses, is_host_only);
        if is_host_only {
            self.leave_to_cores(task);
            return None;
        }
        // SAFETY: see the module.
        match unsafe { self.scheduler.push(self.world, task, by) } {
            Ok(whom) => self.news.borrow_mut().push(whom),
            Err(error) => self.fail(error),
        }
        None
    }

    fn leave_to_cores(&self, task: Ready) {
        self.host_only.push(task);
        self.news.borrow_mut().push(Notify::Any);
    }
}

/// The floor, as the driver of one device sees it.
pub(super) struct Station<'a> {
    pub floor: &'a Floor<'a>,
    pub place: usize,
}

impl Station<'_> {
    fn worker(&self) -> WorkerId {
        WorkerId(self.floor.world.computing_cores() + self.place)
    }
}

impl Client for Station<'_> {
    fn now(&self) -> Duration {
        self.floor.world.now()
    }

    fn pop(&self) -> Option<(Ready, Job)> {
        let mut task = self.floor.pop(self.worker())?;
        // SAFETY: see the module.
        let job =
            unsafe { Job::new(&mut task, self.floor.world, self.place, self.floor.is_urgent) };
        Some((task, job))
    }

    fn launched(&self, task: Ready) {
        self.floor.finish(task, self.worker());
    }

    fn refused(&self, task: Ready) {
        self.floor.leave_to_cores(task);
    }

    fn completed(&self, job: Job, Completion { elapsed, lane, .. }: Completion) {
        let (world, place) = (self.floor.world, self.place);
        let lane = Lane { device: world.devices()[place].number, lane };
        self.floor.note(job.serial, WorkerId(world.threads + place), Some(lane), elapsed);
    }

    fn copied(&self, _: usize, _: Duration) {}

    unsafe fn value(&self, _: usize) -> &dyn Movable {
        &Nothing
    }

    unsafe fn scatter(&self, _: usize, _: Range<usize>, _: &[u8]) {}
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
