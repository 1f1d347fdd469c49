//! Fork-join on the workers of a flow.
//!
//! `join` offers its second closure on its worker's deque, runs the first, and takes the offer back
//! unless an idle worker has. So it waits only for work that is running, and needs no second core.

use std::cell::Cell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::NonNull;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::Execution;
use super::sleep::SleepState;
use crate::policy::WorkerId;
use crate::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering, fence};
use crate::sync::{Event, Mutex, Spin, WorkerSet, count, lock};

/// The innermost flow that a thread is attached to, and as which worker.
type Current = Option<(NonNull<Execution>, WorkerId)>;

#[cfg(not(loom))]
thread_local!(static CURRENT: Cell<Current> = const { Cell::new(None) });
#[cfg(loom)]
loom::thread_local!(static CURRENT: Cell<Current> = Cell::new(None));

/// Runs two closures, perhaps at once, and gives both results. They may borrow from the caller.
///
/// In a task, or in the body of a flow, a worker of that flow that has no task to run may take
/// `second`. Anywhere else the two run one after the other.
///
/// ```
/// use tilework_runtime::{Runtime, join};
///
/// fn sum(values: &[u64]) -> u64 {
///     if values.len() < 1000 {
///         return values.iter().sum();
///     }
///     let (left, right) = values.split_at(values.len() / 2);
///     let (left, right) = join(|| sum(left), || sum(right));
///     left + right
/// }
///
/// let values: Vec<u64> = (1..=100_000).collect();
/// assert_eq!(Runtime::default().flow(|_| sum(&values))?, 5_000_050_000);
/// # Ok::<(), tilework_runtime::FlowError>(())
/// ```
///
/// # Panics
/// If either closure does, once the other has ended or is sure not to start.
pub fn join<A: Send, B: Send>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    let Some((execution, worker)) = CURRENT.with(Cell::get) else { return (first(), second()) };
    // SAFETY: `as_worker` borrows the execution for as long as it is this thread's.
    let execution = unsafe { execution.as_ref() };
    let (mut closures, mut results) = ((Some(first), Some(second)), (None, None));
    execution.join(worker, &mut || results.0 = closures.0.take().map(|first| first()), &mut || {
        results.1 = closures.1.take().map(|second| second())
    });
    results.0.zip(results.1).expect("both closures have run")
}

/// Whether this thread's joins can be shared with other workers.
pub fn has_company() -> bool {
    CURRENT.with(Cell::get).is_some()
}

/// Whether it has company, and nothing on offer. An offer stays until a worker is short of work, so
/// a recursion that forks only then keeps every worker busy with few forks.
#[inline]
pub fn is_work_wanted() -> bool {
    CURRENT.with(Cell::get).is_some_and(|(execution, worker)| {
        // SAFETY: as in `join`.
        let offers = &unsafe { execution.as_ref() }.forks.workers[worker.0];
        !offers.occupied.load(Ordering::Relaxed)
    })
}

/// The second closure of a `join`, on the stack of the thread that waits for it.
struct Job<'a> {
    work: Mutex<(&'a mut (dyn FnMut() + Send), std::thread::Result<()>)>,
    is_done: AtomicBool,
}

/// The right to run a job, whose owner waits until it is done or has been taken back.
struct Offer {
    job: NonNull<Job<'static>>,
    /// The worker whose task it is a part of.
    root: WorkerId,
}

// SAFETY: a job is `Sync`, and outlives its offer.
unsafe impl Send for Offer {}

/// The offers of one flow.
pub(super) struct Forks {
    workers: Vec<CachePadded<Offers>>,
    /// Those that have offers.
    offering: WorkerSet,
    /// Those that sleep in a `join`.
    sleeping: WorkerSet,
}

#[derive(Default)]
struct Offers {
    deque: Mutex<VecDeque<Offer>>,
    occupied: AtomicBool,
    /// While the worker runs a part of another's task, one more than that other's number.
    helps: AtomicUsize,
    /// The nanoseconds that others have spent on its tasks, if the flow is traced.
    help: AtomicU64,
    /// Where the worker's thread waits for a thief.
    sleep_state: SleepState,
}

/// An offer that a thief has taken, and must run.
pub(super) struct Stolen<'a>(Offer, &'a SleepState);

impl Forks {
    pub fn new(workers: usize) -> Self {
        let (offering, sleeping) = (WorkerSet::of_hints(workers), WorkerSet::new(workers));
        Self { workers: (0..workers).map(|_| CachePadded::default()).collect(), offering, sleeping }
    }

    fn change<R>(&self, worker: usize, change: impl FnOnce(&mut VecDeque<Offer>) -> R) -> R {
        let Offers { deque, occupied, .. } = &*self.workers[worker];
        let mut deque = lock(deque);
        let (was_empty, result) = (deque.is_empty(), change(&mut deque));
        if was_empty != deque.is_empty() {
            occupied.store(was_empty, Ordering::Relaxed);
            if was_empty { self.offering.insert(worker) } else { _ = self.offering.remove(worker) }
        }
        result
    }

    /// The oldest offer, which is the largest, of the next worker that has any.
    #[inline]
    pub fn steal(&self, thief: WorkerId) -> Option<Stolen<'_>> {
        self.offering.find(thief.0 + 1, None, |victim| {
            let offers = &self.workers[victim];
            (victim != thief.0).then(|| count(Event::Probe))?;
            let offer = offers
                .occupied
                .load(Ordering::Relaxed)
                .then(|| self.change(victim, VecDeque::pop_front));
            Some(Stolen(offer??, &offers.sleep_state))
        })
    }

    /// Runs an offer on a worker that has no task. With a `clock`, the time counts as help.
    pub fn help(&self, stolen: Stolen<'_>, thief: WorkerId, clock: Option<impl Fn() -> Duration>) {
        let Some(clock) = clock else { return stolen.run(|| ()) };
        let (root, helps, start) = (stolen.0.root, &self.workers[thief.0].helps, clock());
        helps.store(root.0 + 1, Ordering::Relaxed);
        stolen.run(|| {
            let nanoseconds = clock().saturating_sub(start).as_nanos() as u64;
            self.workers[root.0].help.fetch_add(nanoseconds, Ordering::Relaxed);
        });
        helps.store(0, Ordering::Relaxed);
    }

    /// The help that a worker has had since it last asked.
    pub fn take_help(&self, worker: WorkerId) -> Duration {
        Duration::from_nanos(self.workers[worker.0].help.swap(0, Ordering::Relaxed))
    }

    /// Helps with other offers until the thief of `job` is done.
    fn wait(&self, worker: WorkerId, job: &Job<'_>) {
        let (sleep_state, mut spin) = (&self.workers[worker.0].sleep_state, Spin::default());
        while !job.is_done.load(Ordering::SeqCst) {
            if let Some(stolen) = self.steal(worker) {
                stolen.run(|| ());
            } else if spin.wait() {
                continue;
            } else {
                self.sleeping.insert(worker.0);
                sleep_state.announce();
                if !job.is_done.load(Ordering::SeqCst) {
                    sleep_state.sleep();
                }
                sleep_state.stay_awake();
                self.sleeping.remove(worker.0);
            }
            spin = Spin::default();
        }
    }
}

impl Stolen<'_> {
    /// Calls `before_end` while the owner still waits.
    pub fn run(self, before_end: impl FnOnce()) {
        let job = self.0.job.as_ptr();
        // SAFETY: the owner keeps the job until it sees the flag, which is the last thing touched.
        unsafe {
            {
                let (work, outcome) = &mut *lock(&(*job).work);
                *outcome = catch_unwind(AssertUnwindSafe(work));
            }
            before_end();
            (*job).is_done.store(true, Ordering::SeqCst);
        }
        fence(Ordering::SeqCst);
        self.1.wake();
    }
}

impl Execution {
    /// Runs `work` as `worker`, so that its joins use that worker's deque.
    pub fn as_worker<R>(&self, worker: WorkerId, work: impl FnOnce() -> R) -> R {
        struct Restore(Current);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.with(|worker| worker.set(self.0));
            }
        }
        let has_company = self.forks.workers.len() > 1;
        let _outer =
            Restore(CURRENT.with(|own| own.replace(has_company.then_some((self.into(), worker)))));
        work()
    }

    fn join(&self, worker: WorkerId, first: &mut dyn FnMut(), second: &mut (dyn FnMut() + Send)) {
        let (forks, offers) = (&self.forks, &self.forks.workers[worker.0]);
        let job = Job { work: Mutex::new((second, Ok(()))), is_done: false.into() };
        let root = offers.helps.load(Ordering::Relaxed).checked_sub(1).map_or(worker, WorkerId);
        // Nothing unwinds from here until the offer is back or the job is done.
        forks.change(worker.0, |deque| {
            deque.push_back(Offer { job: NonNull::from(&job).cast(), root })
        });
        self.wake_anyone(worker);
        forks
            .sleeping
            .find(worker.0, None, |other| forks.workers[other].sleep_state.wake().then_some(()));
        let first = catch_unwind(AssertUnwindSafe(first));
        // Joins nest, and thieves take the oldest offer, so the last one is ours if any is left.
        let is_ours = forks.change(worker.0, VecDeque::pop_back).is_some();
        if !is_ours {
            forks.wait(worker, &job);
        }
        let (second, stolen) =
            job.work.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner);
        first.and(stolen).unwrap_or_else(|panic| resume_unwind(panic));
        if is_ours {
            second();
        }
    }
}
