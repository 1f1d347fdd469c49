//! One flow's running state, which its caller and the pool's threads share.
//!
//! Tasks point into the caller's graph. The caller keeps it alive until [`Execution::close`]
//! returns, and by then either every task has finished, or the flow is cancelled and no thread is
//! attached. So an attached thread that holds one of the flow's tasks may follow it. So may a rank's
//! progress thread, which ends within the flow's body.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crossbeam_utils::CachePadded;
use smallvec::SmallVec;

use super::Host;
use super::devices::Devices;
use super::forks::{Forks, Stolen};
use super::sleep::SleepState;
use crate::device::Name;
use crate::error::{discard, task_failure, task_panic};
use crate::flow::{Executor, Value};
use crate::graph::{ReplicaPool, Vacant};
use crate::interrupt::Flag;
use crate::machine::FloatMode;
use crate::policy::{Notify, PolicyChoice, Ready, WorkerId};
use crate::sync::atomic::{AtomicBool, AtomicU64, Ordering, fence};
use crate::sync::{Mutex, Spin, lock};
use crate::trace::Span;
use crate::view::{Hardware, Scheduler};
use crate::{DryRun, FlowError};

const CALLER: WorkerId = WorkerId(0);

/// A thread reports its finished tasks so many at a time, or when it finds no more.
const MOST_UNREPORTED: usize = 16;
/// The slots of those.
type Unreported = SmallVec<[Vacant; MOST_UNREPORTED]>;

/// One arrival or departure, in a count whose lower part is the number of attached threads.
const MOVE: u64 = 1 << 16;

/// What a worker finds to do. Tasks come first, since the owner of a fork can run it too.
enum Work<'a> {
    Task(Ready),
    Fork(Stolen<'a>),
}

pub(crate) struct Execution {
    pub host: Host,
    scheduler: Scheduler,
    workers: Vec<CachePadded<Worker>>,
    caller: CachePadded<SleepState>,
    moves: CachePadded<AtomicU64>,
    reported: CachePadded<Reported>,
    /// A small window cannot spare the slots of unreported tasks.
    most_unreported: usize,
    /// The caller's, in which pool threads compute too.
    float_mode: FloatMode,
    /// That of the caller's call, if it can be interrupted.
    interrupt: Option<Flag>,
    /// No task starts once this is set.
    closed: AtomicBool,
    /// With the serial number of the task that failed, if one did.
    failure: Mutex<Option<(Option<u64>, FlowError)>>,
    /// Whether the policy has bound a task to one worker.
    binds: AtomicBool,
    /// When each task ran, if the flow is traced.
    spans: Option<Vec<Mutex<Vec<Span>>>>,
    pub replicas: ReplicaPool,
    pub(super) forks: Forks,
}

/// Only the worker's own thread writes its counters.
#[derive(Default)]
struct Worker {
    is_attached: AtomicBool,
    finished: AtomicU64,
    /// How many of those were retirements.
    retired: AtomicU64,
}

#[derive(Default)]
struct Reported {
    /// It changes only under the lock.
    finished: AtomicU64,
    /// The slots of finished tasks, until the caller collects them.
    vacant: Mutex<Vec<Vacant>>,
}

impl Execution {
    pub fn start(
        host: Host,
        (policy, dry_run): (&PolicyChoice, Option<&DryRun<'_>>),
        (replica_bytes, window): (usize, usize),
        traced: bool,
    ) -> Arc<Self> {
        let workers = 0..host.workers();
        let execution = Arc::new(Self {
            scheduler: Scheduler::new(policy, &host, dry_run),
            workers: workers.clone().map(|_| CachePadded::default()).collect(),
            caller: CachePadded::default(),
            moves: CachePadded::default(),
            reported: CachePadded::default(),
            most_unreported: MOST_UNREPORTED.min(window / 16 / host.workers()),
            float_mode: FloatMode::current(),
            interrupt: Flag::current(),
            closed: AtomicBool::new(false),
            failure: Mutex::default(),
            binds: AtomicBool::new(false),
            spans: traced.then(|| workers.map(|_| Mutex::default()).collect()),
            replicas: ReplicaPool::new(
                replica_bytes,
                host.pool.pinning.domains(),
                Arc::clone(&host.pool.spare_region),
            ),
            // Each device has two copiers, which fork too.
            forks: Forks::new(host.workers() + 2 * host.devices().len()),
            host,
        });
        if execution.host.cpu_workers > 1 {
            execution.host.pool.admit(&execution);
        }
        execution
    }

    /// Cancels the flow. The first failure is the one reported.
    #[cold]
    pub fn fail(&self, error: FlowError) {
        self.fail_at(None, error);
    }

    /// Of tasks that fail, the one submitted first is reported. A device tells late, when the
    /// successors of its task may have failed for that reason.
    #[cold]
    pub(super) fn fail_task(&self, serial: u64, error: FlowError) {
        self.fail_at(Some(serial), error);
    }

    fn fail_at(&self, serial: Option<u64>, error: FlowError) {
        let mut failure = lock(&self.failure);
        let comes_first =
            failure.as_ref().is_none_or(|(known, _)| serial.is_some() && serial < *known);
        let unused =
            if comes_first { failure.replace((serial, error)) } else { Some((serial, error)) };
        drop(failure);
        self.closed.store(true, Ordering::SeqCst);
        discard(unused);
    }

    #[inline]
    pub fn is_closed(&self) -> bool {
        self.closed.load(Ordering::SeqCst)
    }

    /// How many tasks have finished.
    pub fn finished(&self) -> u64 {
        self.reported.finished.load(Ordering::Acquire)
    }

    /// How many tasks ran, retirements apart, and how many of those on devices.
    pub fn counts(&self) -> (u64, u64) {
        let ran = |worker: &CachePadded<Worker>| {
            worker
                .finished
                .load(Ordering::Acquire)
                .saturating_sub(worker.retired.load(Ordering::Relaxed))
        };
        (
            self.workers.iter().map(ran).sum(),
            self.workers[self.host.cpu_workers..].iter().map(ran).sum(),
        )
    }

    /// Works, as the caller, until `count` tasks have finished or the flow is cancelled.
    fn work(&self, count: u64) {
        let mut spin = Spin::default();
        let done = || self.is_closed() || self.finished() >= count;
        while !done() {
            // Most policies give the caller whatever a detached worker would get; those that bind do not.
            let stand_in = !spin.has_started() && self.binds.load(Ordering::Relaxed);
            let mut work = self.find(CALLER, stand_in);
            if work.is_none() {
                if spin.wait() {
                    continue;
                }
                self.caller.announce();
                let before = self.moves();
                work = self.find(CALLER, self.must_stand_in(before));
                // Whoever emptied a queue that was just looked at is now seen to have attached.
                fence(Ordering::SeqCst);
                if work.is_none() && !done() && self.moves() == before {
                    self.rest(before);
                }
                self.caller.stay_awake();
            }
            if let Some(work) = work {
                self.perform_as_caller(work);
            }
            spin = Spin::default();
        }
    }

    /// Whether a task may be waiting for a worker that has no thread, with nobody left to tell the caller.
    fn must_stand_in(&self, moves: u64) -> bool {
        moves.is_multiple_of(MOVE)
            || self.host.devices.is_some()
            || self.binds.load(Ordering::Relaxed)
    }

    /// Sleeps, when nothing has moved since `moves` and the policy has nothing for the caller.
    fn rest(&self, moves: u64) {
        if moves.is_multiple_of(MOVE) {
            self.fail(Scheduler::stalled());
        } else {
            self.caller.sleep();
        }
    }

    /// Ends the flow of `submitted` tasks. Afterwards none runs, and none will.
    pub fn close(&self, submitted: u64) -> Result<(), FlowError> {
        self.closed.store(true, Ordering::SeqCst);
        if self.host.cpu_workers > 1 {
            self.host.pool.dismiss(self);
        }
        while self.finished() < submitted {
            self.caller.announce();
            if self.moves().is_multiple_of(MOVE) {
                break;
            }
            self.caller.sleep();
        }
        self.caller.stay_awake();
        lock(&self.failure).take().map_or(Ok(()), |(_, error)| Err(error))
    }

    pub fn take_spans(&self) -> Vec<Span> {
        self.spans.iter().flatten().flat_map(|spans| std::mem::take(&mut *lock(spans))).collect()
    }

    /// Runs tasks on a pool thread while the flow has any for it, calling `on_task` before each.
    /// Tells whether there was one.
    pub(super) fn visit(&self, worker: WorkerId, on_task: &dyn Fn()) -> bool {
        if worker.0 >= self.host.cpu_workers {
            return false;
        }
        self.attach(worker);
        let (mut worked, mut unreported) = (false, Unreported::new());
        while let Some(work) = self.find(worker, false) {
            on_task();
            if !std::mem::replace(&mut worked, true) {
                self.float_mode.adopt();
            }
            let perform = || self.as_worker(worker, || self.perform(work, worker, &mut unreported));
            match &self.interrupt {
                Some(flag) => flag.within(perform),
                None => perform(),
            }
            if unreported.len() >= self.most_unreported {
                self.report(&mut unreported);
                self.wake_caller();
            }
        }
        self.report(&mut unreported);
        self.detach(worker);
        worked
    }

    #[inline]
    pub(super) fn attach(&self, worker: WorkerId) {
        // A caller that leaves this worker's tasks to it must see it counted, or it would take the flow for stalled.
        self.moves.fetch_add(MOVE + 1, Ordering::SeqCst);
        self.workers[worker.0].is_attached.store(true, Ordering::Release);
        // It pairs with the caller's, in `work` and in `close`.
        fence(Ordering::SeqCst);
    }

    #[inline]
    pub(super) fn detach(&self, worker: WorkerId) {
        self.workers[worker.0].is_attached.store(false, Ordering::Relaxed);
        self.moves.fetch_add(MOVE - 1, Ordering::SeqCst);
        self.wake_caller();
    }

    /// Work for `worker` or, if it stands in, for any detached one.
    #[inline]
    fn find(&self, worker: WorkerId, stands_in: bool) -> Option<Work<'_>> {
        let host_only = self
            .host
            .devices
            .as_ref()
            .filter(|_| !self.is_closed())
            .and_then(|devices| devices.host_only.pop());
        let own = || (worker.0 < self.host.computing_cores()).then(|| self.pop(worker))?;
        let task = host_only.or_else(own).or_else(|| stands_in.then(|| self.pop_for_detached())?);
        task.map(Work::Task).or_else(|| self.forks.steal(worker).map(Work::Fork))
    }

    #[inline]
    fn perform_as_caller(&self, work: Work<'_>) {
        let mut unreported = Unreported::new();
        self.perform(work, CALLER, &mut unreported);
        self.report(&mut unreported);
    }

    #[inline]
    fn perform(&self, work: Work<'_>, worker: WorkerId, unreported: &mut Unreported) {
        match work {
            Work::Task(task) => self.run(task, worker, unreported),
            Work::Fork(fork) => {
                self.forks.help(fork, worker, self.spans.as_ref().map(|_| || self.host.now()));
            }
        }
    }

    /// Tells the caller and one pool thread, if they sleep, of work that any worker can take.
    pub(super) fn wake_anyone(&self, by: WorkerId) {
        self.wake_caller();
        self.host.pool.idle.wake(Notify::Any, by, self.host.cpu_workers);
    }

    #[inline]
    pub(super) fn wake_caller(&self) {
        fence(Ordering::SeqCst);
        self.caller.wake();
    }

    fn moves(&self) -> u64 {
        self.moves.load(Ordering::SeqCst)
    }

    fn pop_for_detached(&self) -> Option<Ready> {
        let is_detached =
            |&worker: &usize| !self.workers[worker].is_attached.load(Ordering::Relaxed);
        (1..self.host.computing_cores())
            .filter(is_detached)
            .find_map(|worker| self.pop(WorkerId(worker)))
    }

    #[inline]
    pub(super) fn pop(&self, worker: WorkerId) -> Option<Ready> {
        if self.interrupt.as_ref().is_some_and(Flag::is_raised) {
            self.fail(FlowError::Cancelled);
        }
        if self.is_closed() {
            return None;
        }
        // SAFETY: the policy is asked only by an attached thread that found the flow open; see the module.
        unsafe { self.scheduler.pop(&self.host, worker) }.map_err(|error| self.fail(error)).ok()?
    }

    #[inline]
    fn push(&self, task: Ready, worker: WorkerId) {
        if let Some(devices) = &self.host.devices {
            // SAFETY: the task has just been made ready by this flow; see the module.
            if !unsafe { task.has_kernel() && lock(&devices.directory).can_hold(&task.uses()) } {
                devices.host_only.push(task);
                return self.wake_anyone(worker);
            }
        }
        // SAFETY: as above.
        let whom =
            match unsafe { self.scheduler.push(&self.host, task, self.host.policy_worker(worker)) }
            {
                Ok(whom) => whom,
                Err(error) => return self.fail(error),
            };
        if matches!(whom, Notify::Worker(_)) && !self.binds.load(Ordering::Relaxed) {
            self.binds.store(true, Ordering::Relaxed);
        }
        fence(Ordering::SeqCst);
        if !self.host.pool.idle.wake(whom, worker, self.host.computing_cores()) {
            self.caller.wake();
        }
        self.host.devices.iter().for_each(Devices::wake_drivers);
    }

    /// Runs a task that `pop` gave.
    #[inline]
    fn run(&self, mut task: Ready, worker: WorkerId, unreported: &mut Unreported) {
        // SAFETY: the task is this flow's; see the module.
        let is_away = |devices| !unsafe { self.fetch_to_host(devices, &task, worker) };
        if self.host.devices.as_ref().is_some_and(is_away) {
            return;
        }
        let start = (self.spans.is_some() || self.host.wants_times()).then(|| self.host.now());
        // SAFETY: `pop` has checked that the task is this flow's; see the module.
        let outcome = catch_unwind(AssertUnwindSafe(|| unsafe {
            let Some(waits) = &self.host.waits else { return task.run(&self.replicas) };
            task.pretend(&self.replicas);
            waits.wait(&task.description(), worker);
            Ok(())
        }));
        // SAFETY: as above.
        let description = || unsafe { task.description() };
        if let Some(start) = start {
            let (end, help) = (self.host.now(), self.forks.take_help(worker));
            if self.host.wants_times() {
                self.host.record(&description(), None, end - start);
            }
            self.note(
                worker,
                Span {
                    serial: task.serial(),
                    worker,
                    lane: None,
                    start,
                    end,
                    cost: Some(end - start),
                    help,
                },
            );
        }
        match outcome {
            // SAFETY: as above, and the task has run.
            Ok(Ok(())) => unsafe { self.release(task, worker, unreported) },
            Ok(Err(source)) => {
                self.fail_task(task.serial(), task_failure(description().kernel, source))
            }
            Err(panic) => self.fail_task(task.serial(), task_panic(description().kernel, panic)),
        }
    }

    pub(super) fn is_traced(&self) -> bool {
        self.spans.is_some()
    }

    pub(super) fn note(&self, worker: WorkerId, span: Span) {
        if let Some(spans) = &self.spans {
            lock(&spans[worker.0]).push(span);
        }
    }

    /// # Safety
    /// The task is a retirement of this flow, which `worker` has just made ready.
    unsafe fn retire(&self, task: &mut Ready, worker: WorkerId) {
        let retired = &self.workers[worker.0].retired;
        retired.store(retired.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
        // SAFETY: the caller's promise.
        unsafe {
            task.skip(&self.replicas);
            if let Some(devices) = &self.host.devices {
                lock(&devices.directory).retire(task.uses()[0], task.is_last_write());
            }
        }
    }

    /// Releases what waited for a task, and reports it at once.
    ///
    /// # Safety
    /// Here and in the next: the task is this flow's, and `worker` has run it.
    pub(super) unsafe fn finish(&self, task: Ready, worker: WorkerId) {
        let mut unreported = Unreported::new();
        // SAFETY: the caller's promise.
        unsafe { self.release(task, worker, &mut unreported) };
        self.report(&mut unreported);
    }

    /// Retirements among those that waited run here, unseen by the policy.
    unsafe fn release(&self, task: Ready, worker: WorkerId, unreported: &mut Unreported) {
        let (state, mut retired) = (&self.workers[worker.0], SmallVec::<[Ready; 4]>::new());
        let mut next = Some(task);
        while let Some(task) = next {
            // SAFETY: the caller's promise, and what it releases is this flow's too.
            let slot = unsafe {
                task.finish(|mut released| {
                    if released.is_retirement() {
                        self.retire(&mut released, worker);
                        retired.push(released);
                    } else {
                        self.push(released, worker);
                    }
                })
            };
            unreported.push(slot);
            state.finished.store(state.finished.load(Ordering::Relaxed) + 1, Ordering::Release);
            next = retired.pop();
        }
    }

    /// Once the last task is reported the graph may be gone.
    #[inline]
    fn report(&self, unreported: &mut Unreported) {
        if !unreported.is_empty() {
            let (Reported { finished, vacant }, count) = (&*self.reported, unreported.len() as u64);
            let mut vacant = lock(vacant);
            vacant.extend(unreported.drain(..));
            finished.store(finished.load(Ordering::Relaxed) + count, Ordering::Release);
        }
    }
}

// SAFETY: see the module.
unsafe impl Executor for Execution {
    unsafe fn submit(&self, ready: Option<Ready>) {
        let Some(mut task) = ready else { return };
        // SAFETY: the task has just been made ready by this flow; see the module.
        unsafe {
            if !task.is_retirement() {
                return self.push(task, CALLER);
            }
            self.retire(&mut task, CALLER);
            self.finish(task, CALLER);
        }
    }

    unsafe fn register(&self, datum: usize, value: Value, name: Option<Name>) {
        if let Some(devices) = &self.host.devices {
            // SAFETY: the caller's promise.
            unsafe { devices.register(datum, value, name) };
        }
    }

    fn fail(&self, error: FlowError) {
        self.fail(error);
    }

    fn is_closed(&self) -> bool {
        self.is_closed()
    }

    unsafe fn help(&self) -> bool {
        let stand_in = || self.must_stand_in(self.moves()).then(|| self.find(CALLER, true))?;
        self.find(CALLER, false)
            .or_else(stand_in)
            .map(|work| self.perform_as_caller(work))
            .is_some()
    }

    fn finished(&self) -> u64 {
        self.finished()
    }

    fn shared(&self) -> Option<&(dyn Executor + Sync)> {
        Some(self)
    }

    fn collect(&self, into: &mut Vec<Vacant>) {
        into.append(&mut lock(&self.reported.vacant));
    }

    unsafe fn work_until(&self, count: u64) {
        self.work(count);
    }
}
