//! One flow's running state, which its caller and the pool's threads share.
//!
//! Tasks point into the caller's graph. The caller keeps it alive until [`Execution::close`]
//! returns, and by then either every task has finished, or the flow is cancelled and no thread is
//! attached. So an attached thread that holds one of the flow's tasks may follow it.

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
    /// Counts arrivals and departures, so it is odd while a thread is attached.
    moves: AtomicU64,
    finished: AtomicU64,
    /// How many of those were retirements.
    retired: AtomicU64,
    /// The slots of the tasks that finished here, until the caller collects them.
    vacant: Mutex<Vec<Vacant>>,
}

impl Execution {
    pub fn start(
        host: Host,
        (policy, dry_run): (&PolicyChoice, Option<&DryRun<'_>>),
        replica_bytes: usize,
        traced: bool,
    ) -> Arc<Self> {
        let workers = 0..host.workers();
        let execution = Arc::new(Self {
            scheduler: Scheduler::new(policy, &host, dry_run),
            workers: workers.clone().map(|_| CachePadded::default()).collect(),
            caller: CachePadded::default(),
            float_mode: FloatMode::current(),
            interrupt: Flag::current(),
            closed: AtomicBool::new(false),
            failure: Mutex::default(),
            binds: AtomicBool::new(false),
            spans: traced.then(|| workers.map(|_| Mutex::default()).collect()),
            replicas: ReplicaPool::new(replica_bytes, Arc::clone(&host.pool.spare_region)),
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
        self.workers.iter().map(|worker| worker.finished.load(Ordering::Acquire)).sum()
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
                work = self.find(CALLER, true);
                // Whoever emptied a queue that was just looked at is now seen to have attached.
                fence(Ordering::SeqCst);
                if work.is_none() && !done() && self.moves() == before {
                    self.rest(&before);
                }
                self.caller.stay_awake();
            }
            if let Some(work) = work {
                self.perform(work, CALLER);
            }
            spin = Spin::default();
        }
    }

    /// Sleeps, when nothing has moved since `moves` and the policy has nothing for the caller.
    fn rest(&self, moves: &[u64]) {
        if moves.iter().any(|count| count % 2 == 1) {
            self.caller.sleep();
        } else {
            self.fail(Scheduler::stalled());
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
            if self.moves().iter().all(|count| count % 2 == 0) {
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
    pub(super) fn visit(&self, worker: WorkerId, on_task: impl Fn()) -> bool {
        if worker.0 >= self.host.cpu_workers {
            return false;
        }
        self.attach(worker);
        let mut worked = false;
        while let Some(work) = self.find(worker, false) {
            on_task();
            if !std::mem::replace(&mut worked, true) {
                self.float_mode.adopt();
            }
            let perform = || self.as_worker(worker, || self.perform(work, worker));
            match &self.interrupt {
                Some(flag) => flag.within(perform),
                None => perform(),
            }
            self.wake_caller();
        }
        self.detach(worker);
        worked
    }

    #[inline]
    pub(super) fn attach(&self, worker: WorkerId) {
        self.workers[worker.0].moves.fetch_add(1, Ordering::SeqCst);
        // It pairs with the caller's, in `work` and in `close`.
        fence(Ordering::SeqCst);
    }

    #[inline]
    pub(super) fn detach(&self, worker: WorkerId) {
        self.workers[worker.0].moves.fetch_add(1, Ordering::SeqCst);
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
    fn perform(&self, work: Work<'_>, worker: WorkerId) {
        match work {
            Work::Task(task) => self.run(task, worker),
            Work::Fork(fork) => {
                self.forks.help(fork, worker, self.spans.as_ref().map(|_| || self.host.now()));
            }
        }
    }

    /// Tells the caller and one pool thread, if they sleep, of a fork.
    pub(super) fn wake_anyone(&self) {
        self.wake_caller();
        self.host.pool.wake(Notify::Any, self.host.cpu_workers);
    }

    #[inline]
    pub(super) fn wake_caller(&self) {
        fence(Ordering::SeqCst);
        self.caller.wake();
    }

    fn moves(&self) -> Vec<u64> {
        self.workers.iter().map(|worker| worker.moves.load(Ordering::SeqCst)).collect()
    }

    fn pop_for_detached(&self) -> Option<Ready> {
        let is_detached =
            |&worker: &usize| self.workers[worker].moves.load(Ordering::SeqCst).is_multiple_of(2);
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
                return self.wake_anyone();
            }
        }
        // SAFETY: as above.
        let whom =
            match unsafe { self.scheduler.push(&self.host, task, self.host.policy_worker(worker)) }
            {
                Ok(whom) => whom,
                Err(error) => return self.fail(error),
            };
        if whom != Notify::Any && !self.binds.load(Ordering::Relaxed) {
            self.binds.store(true, Ordering::Relaxed);
        }
        fence(Ordering::SeqCst);
        self.host.pool.wake(whom, self.host.computing_cores());
        self.host.devices.iter().for_each(Devices::wake_drivers);
    }

    /// Runs a task that `pop` gave.
    #[inline]
    fn run(&self, mut task: Ready, worker: WorkerId) {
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
            Ok(Ok(())) => unsafe { self.finish(task, worker) },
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

    /// Releases what waited for a task. Retirements among those run here, unseen by the policy.
    ///
    /// # Safety
    /// The task is this flow's, and `worker` has run it.
    pub(super) unsafe fn finish(&self, task: Ready, worker: WorkerId) {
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
            lock(&state.vacant).push(slot);
            // Once the last task is counted the graph may be gone.
            state.finished.store(state.finished.load(Ordering::Relaxed) + 1, Ordering::Release);
            next = retired.pop();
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
        let work = self.find(CALLER, false).or_else(|| self.find(CALLER, true));
        work.map(|work| self.perform(work, CALLER)).is_some()
    }

    fn finished(&self) -> u64 {
        self.finished()
    }

    fn shared(&self) -> Option<&(dyn Executor + Sync)> {
        Some(self)
    }

    fn collect(&self, into: &mut Vec<Vacant>) {
        self.workers.iter().for_each(|worker| into.append(&mut lock(&worker.vacant)));
    }

    unsafe fn work_until(&self, count: u64) {
        self.work(count);
    }
}
