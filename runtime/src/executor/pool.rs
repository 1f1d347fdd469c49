//! The persistent threads, and what else flows share.

use std::sync::Arc;

use crossbeam_utils::CachePadded;
use once_cell::race::OnceBox;
use tilework_dense::memory;
use tilework_models::History;

use super::Execution;
use super::idle::Idle;
use super::pinning::Pinning;
use crate::Machine;
use crate::graph::{Region, set_domain};
use crate::machine::{affinity, signals};
use crate::policy::WorkerId;
use crate::sync::atomic::{AtomicBool, AtomicU64, Ordering, fence};
use crate::sync::thread::{self, JoinHandle};
use crate::sync::{FEW_WORKERS, Mutex, Spin, lock};

/// As much as a main thread usually has, since a user's recursion may continue on any worker.
const STACK_BYTES: usize = 8 << 20;
/// The address space that a thread takes: its stack, and its own heap in the GNU C library.
const THREAD_BYTES: usize = STACK_BYTES + (64 << 20);

/// The pool of each process in a line of forks.
///
/// A forked child inherits a pool with no threads, and maybe with locks that are held for ever. It
/// leaves that pool alone and adds its own, and finding it takes no lock.
#[derive(Default)]
pub(crate) struct Pools(OnceBox<Generation>);

struct Generation {
    process: u32,
    pool: Arc<Pool>,
    next: Pools,
}

impl Pools {
    /// This process's pool, made if there is none.
    pub fn current(&self, workers: usize) -> &Arc<Pool> {
        let process = std::process::id();
        let start =
            || Generation { process, pool: Pool::new(workers).into(), next: Self::default() };
        let mut generation = self.0.get_or_init(|| start().into());
        while generation.process != process || generation.next.0.get().is_some() {
            generation = generation.next.0.get_or_init(|| start().into());
        }
        &generation.pool
    }
}

impl Drop for Generation {
    fn drop(&mut self) {
        if self.process == std::process::id() {
            self.pool.stop();
        }
    }
}

pub(crate) struct Pool {
    pub(super) idle: Idle,
    flows: Mutex<Vec<Arc<Execution>>>,
    /// Changes with `flows`, so that threads can keep a copy.
    flows_version: CachePadded<AtomicU64>,
    threads: Mutex<Threads>,
    stopped: AtomicBool,
    pub(super) pinning: Pinning,
    pub(super) history: Mutex<History>,
    pub(super) spare_region: Arc<Mutex<Option<Region>>>,
}

#[derive(Default)]
struct Threads {
    /// From worker 1 on.
    handles: Vec<JoinHandle<()>>,
    /// The processor that they are kept off.
    avoided: Option<usize>,
}

impl Pool {
    fn new(workers: usize) -> Self {
        Self {
            idle: Idle::new(workers),
            flows: Mutex::default(),
            flows_version: CachePadded::default(),
            threads: Mutex::default(),
            stopped: AtomicBool::new(false),
            pinning: Pinning::new(&Machine::detect(), workers),
            history: Mutex::default(),
            spare_region: Arc::default(),
        }
    }

    /// Lets the threads work on a flow, and starts them the first time.
    pub(super) fn admit(self: &Arc<Self>, flow: &Arc<Execution>) {
        let is_alone = {
            let mut flows = lock(&self.flows);
            flows.push(Arc::clone(flow));
            flows.len() == 1
        };
        self.flows_version.fetch_add(1, Ordering::SeqCst);
        // While callers overlap there is no one processor to leave free.
        if is_alone {
            self.place_threads();
        }
    }

    pub(super) fn dismiss(&self, flow: &Execution) {
        lock(&self.flows).retain(|other| !std::ptr::eq(&**other, flow));
        self.flows_version.fetch_add(1, Ordering::SeqCst);
    }

    /// Starts the threads that are missing, as far as they can be had, and tells whether there were
    /// any. Callers do the work of the others.
    fn start_threads(self: &Arc<Self>, handles: &mut Vec<JoinHandle<()>>) -> bool {
        let before = handles.len();
        if before + 1 == self.idle.workers() {
            return false;
        }
        // A thread that finds no memory once it has started would abort the process. The first
        // share is left for the work.
        let shares =
            (before..self.idle.workers()).map_while(|_| memory::reserve(THREAD_BYTES).ok());
        let end = before + shares.collect::<Vec<_>>().len();
        handles.extend((before + 1..end).map_while(|worker| {
            let builder = thread::Builder::new().name(format!("tilework-{worker}"));
            let pool = Arc::clone(self);
            let work = move || pool.work(WorkerId(worker));
            signals::deaf(|| builder.stack_size(STACK_BYTES).spawn(work)).ok()
        }));
        handles.len() > before
    }

    /// Starts the threads, and keeps them off the caller's processor. The system often wakes a
    /// thread on its waker's, where it waits milliseconds while another is idle.
    fn place_threads(self: &Arc<Self>) {
        let threads = &mut *lock(&self.threads);
        let has_grown = self.start_threads(&mut threads.handles);
        let caller = affinity::current_cpu();
        if has_grown || caller != threads.avoided {
            threads.avoided = caller;
            for (worker, thread) in (1..).zip(&threads.handles) {
                affinity::bind_thread(thread, |permitted| {
                    self.pinning.cpus(worker, caller, permitted)
                });
            }
        }
    }

    fn stop(&self) {
        self.stopped.store(true, Ordering::SeqCst);
        fence(Ordering::SeqCst);
        self.idle.wake_all();
    }

    fn work(&self, worker: WorkerId) {
        set_domain(self.pinning.domain(worker.0));
        let mut known = (0, Vec::new());
        let mut visit_flows = |on_task: &dyn Fn()| {
            let version = self.flows_version.load(Ordering::SeqCst);
            if version != known.0 {
                let flows = lock(&self.flows).clone();
                known = (version, flows);
            }
            known.1.iter().any(|flow| flow.visit(worker, on_task))
        };
        // A few threads see work sooner by polling for it than by being told.
        let (polls, mut spin) = (self.idle.workers() <= FEW_WORKERS, Spin::default());
        let is_stopped = || self.stopped.load(Ordering::SeqCst);
        while !is_stopped() {
            if visit_flows(&|| ()) {
                spin = Spin::default();
            } else if !(polls && spin.wait()) {
                let finds_work = |on_task: &dyn Fn()| visit_flows(on_task) || is_stopped();
                self.idle.rest(worker, std::mem::take(&mut spin), finds_work);
            }
        }
    }
}
