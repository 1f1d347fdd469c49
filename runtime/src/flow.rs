//! The scope in which tasks are submitted.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::NonNull;

use crate::device::Movable;
use crate::executor::{Execution, Host, Value};
use crate::graph::{Brand, FlowId, Graph, Latch, Ready, Retirement, Vacant};
use crate::policy::WorkerId;
use crate::runtime::FlowBuilder;
use crate::trace::{Span, Submission};
use crate::view::Ground;
use crate::{Data, FlowError, Task, Trace};

pub(crate) fn default_window(workers: usize) -> usize {
    4096.max(256 * workers)
}

/// Runs, or pretends to run, the tasks of one flow.
///
/// # Safety
/// It follows no task and no data once the flow has been dropped, and `collect` gives only the
/// flow's own slots.
pub(crate) unsafe trait Executor {
    /// Is told of every submission, and given the task if it is ready.
    ///
    /// # Safety
    /// Here and below: the flow is the caller.
    unsafe fn submit(&self, ready: Option<Ready>);

    /// The value stays in place while the flow lasts, and no task has it yet.
    unsafe fn register(&self, datum: usize, value: Value);

    /// Works, as the caller, until `count` tasks have finished or the flow is cancelled.
    unsafe fn work_until(&self, count: u64);

    /// Runs one task or fork as the caller, if there is one now. Only real threads can.
    unsafe fn help(&self) -> bool {
        false
    }

    /// How many tasks are known to have finished.
    fn finished(&self) -> u64 {
        0
    }

    /// Moves the slots of finished tasks to `into`.
    fn collect(&self, into: &mut Vec<Vacant>);

    /// Cancels the flow.
    fn fail(&self, error: FlowError);

    fn is_closed(&self) -> bool;
}

/// A sequence of tasks that runs in parallel, with the result it would have run in order.
///
/// [`Runtime::flow`](crate::Runtime::flow) makes one. Like [`std::thread::scope`], it ends only
/// when its tasks have, so they may borrow anything that outlives it.
///
/// The thread that submits is also a worker, and perhaps the only one. It must not wait for a task
/// by any other means, such as a channel.
pub struct Flow<'flow, 'env: 'flow> {
    executor: &'flow dyn Executor,
    window: usize,
    state: RefCell<State>,
    _brands: (Brand<'flow>, Brand<'env>),
}

/// Holds a task back until something outside the flow has happened, such as a message's arrival.
#[doc(hidden)]
#[must_use = "its task never runs unless it is opened"]
pub struct Gate<'flow>(Latch, Brand<'flow>);

/// For a caller that has more to watch than its tasks. It must never leave the waiting to the flow,
/// by filling the window or by returning, while a gate is shut.
#[doc(hidden)]
impl<'flow> Flow<'flow, '_> {
    /// Adds a task that waits for its gate too. There is none if the flow is cancelled.
    pub fn submit_gated(&self, task: Task<'flow>) -> Option<Gate<'flow>> {
        let state = &mut *self.state.borrow_mut();
        let slot = self.vacant_slot(&mut state.graph)?;
        state.note(&task);
        // SAFETY: the task has this flow's brand, and the slot is its graph's.
        let latch = unsafe { state.graph.submit_latched(slot, task) };
        latch.map(|latch| Gate(latch, PhantomData)).map_err(|error| self.executor.fail(error)).ok()
    }

    pub fn open(&self, gate: Gate<'flow>) {
        // SAFETY: the gate has this flow's brand.
        self.schedule(Ok(unsafe { self.state.borrow().graph.lift(gate.0) }));
    }

    /// Runs one task, and tells whether there was one.
    pub fn help(&self) -> bool {
        // SAFETY: the flow is the caller.
        unsafe { self.executor.help() }
    }

    pub fn unfinished(&self) -> u64 {
        self.state.borrow().graph.submitted() - self.executor.finished()
    }
}

struct State {
    graph: Graph,
    /// What was submitted, if the flow is traced.
    log: Option<Vec<Submission>>,
}

impl State {
    /// Logs the task that is about to be submitted.
    #[inline]
    fn note(&mut self, task: &Task<'_>) {
        if let Some(log) = &mut self.log {
            let (serial, accesses) = (self.graph.submitted() + 1, task.links.describe());
            log.push(Submission { serial, description: task.description, accesses });
        }
    }
}

impl<'flow> Flow<'flow, '_> {
    /// `id` is the executor's, which serves no other flow.
    pub(crate) fn new(
        executor: &'flow dyn Executor,
        id: FlowId,
        window: usize,
        is_traced: bool,
    ) -> Self {
        let state = State { graph: Graph::new(id), log: is_traced.then(Vec::new) };
        Self { executor, window, state: state.into(), _brands: (PhantomData, PhantomData) }
    }

    /// Works until every task has finished, or the flow is cancelled.
    pub(crate) fn drain(&self) {
        // SAFETY: the flow is the caller.
        unsafe { self.executor.work_until(self.state.borrow().graph.submitted()) };
    }

    pub(crate) fn trace(&self, spans: Vec<Span>) -> Trace {
        Trace::new(self.state.borrow().log.as_deref().unwrap_or_default(), spans)
    }

    /// Hands `value` to the flow, which drops it at its end.
    pub fn own<T: Send + 'flow>(&self, value: T) -> Data<'flow, T> {
        // SAFETY: `'flow` is this flow's brand.
        unsafe { self.state.borrow_mut().graph.own(value) }
    }

    /// [`Flow::own`], for data that tasks may use on a [device](crate::device).
    #[doc(hidden)]
    pub fn own_movable<T: Movable + 'flow>(&self, value: T) -> Data<'flow, T> {
        let datum = self.state.borrow().graph.next_datum();
        let data = self.own(value);
        let value: NonNull<dyn Movable + 'flow> = data.pointer();
        // SAFETY: the graph keeps the value in place for `'flow`, and the drivers end before it.
        unsafe {
            self.executor.register(
                datum,
                Value(std::mem::transmute::<NonNull<dyn Movable + 'flow>, NonNull<dyn Movable>>(
                    value,
                )),
            )
        };
        data
    }

    /// Lends `value` to the flow. When the flow has ended, it holds what the tasks wrote.
    pub fn borrow<T: ?Sized + Send>(&self, value: &'flow mut T) -> Data<'flow, T> {
        // SAFETY: `'flow` is this flow's brand.
        unsafe { self.state.borrow_mut().graph.borrow(value) }
    }

    /// Adds a task, which starts after every earlier one whose accesses conflict with its own.
    ///
    /// While the window is full, this runs tasks. Once the flow is cancelled, it drops `task`.
    pub fn submit(&self, task: Task<'flow>) {
        let state = &mut *self.state.borrow_mut();
        let Some(slot) = self.vacant_slot(&mut state.graph) else { return };
        state.note(&task);
        // SAFETY: the task has this flow's brand, and the slot is its graph's.
        self.schedule(unsafe { state.graph.submit(slot, task) });
    }

    /// Says that the tasks so far give `data` its last value. Once they have run, its replicas are
    /// freed and a GPU that has it sends it home. Later tasks may still use it, but like tasks after
    /// a write they wait for those. Traces do not show that wait.
    #[doc(hidden)]
    pub fn retire<T: ?Sized>(&self, data: Data<'flow, T>) {
        self.put_away(data, Retirement::Final);
    }

    /// [`Flow::retire`], for data that will be written again, so that a GPU does not send it home.
    #[doc(hidden)]
    pub fn set_aside<T: ?Sized>(&self, data: Data<'flow, T>) {
        self.put_away(data, Retirement::ForNow);
    }

    fn put_away<T: ?Sized>(&self, data: Data<'flow, T>, retirement: Retirement) {
        let state = &mut *self.state.borrow_mut();
        let Some(slot) = self.vacant_slot(&mut state.graph) else { return };
        // SAFETY: the handle has this flow's brand, and the slot is its graph's.
        self.schedule(unsafe { state.graph.retire(slot, data, retirement) });
    }

    /// Drops the tasks that have not started. The flow ends with [`FlowError::Cancelled`].
    pub fn cancel(&self) {
        self.executor.fail(FlowError::Cancelled);
    }

    /// Whether the flow has failed or been cancelled, so that a long loop can stop submitting.
    pub fn is_cancelled(&self) -> bool {
        self.executor.is_closed()
    }

    #[inline]
    fn schedule(&self, linked: Result<Option<Ready>, FlowError>) {
        match linked {
            // SAFETY: the flow is the caller.
            Ok(ready) => unsafe { self.executor.submit(ready) },
            Err(error) => self.executor.fail(error),
        }
    }

    /// A slot for one more task, unless the flow is cancelled.
    #[inline]
    fn vacant_slot(&self, graph: &mut Graph) -> Option<Vacant> {
        if graph.vacant.is_empty() {
            self.make_room(graph);
        }
        if self.is_cancelled() { None } else { graph.vacant.pop() }
    }

    fn make_room(&self, graph: &mut Graph) {
        self.executor.collect(&mut graph.vacant);
        if graph.vacant.is_empty() {
            graph.grow(self.window);
        }
        if graph.vacant.is_empty() {
            // Free a good part of the window, so that working and submitting alternate in bursts.
            let may_remain = self.window - self.window.div_ceil(8);
            // SAFETY: the flow is the caller.
            unsafe { self.executor.work_until(graph.submitted() - may_remain as u64) };
            self.executor.collect(&mut graph.vacant);
        }
    }
}

/// Runs `body` in a new flow, then the flow to its end.
pub(crate) fn run<'env, R>(
    mut options: FlowBuilder<'_>,
    body: impl for<'flow> FnOnce(&'flow Flow<'flow, 'env>) -> R,
) -> Result<R, FlowError> {
    let (is_traced, mut leased) = (options.trace.is_some(), options.leased.take());
    leased.iter_mut().for_each(|leased| leased.cores = leased.cores.min(options.workers));
    let host = Host::new(options.runtime.pool(), options.workers, leased.as_ref(), options.models);
    let policy = (&options.policy, options.rehearsal.as_deref());
    let execution = Execution::start(host, policy, options.replica_bytes, is_traced);
    let drivers = execution.start_drivers(leased.map_or_else(Vec::new, |leased| leased.devices));
    let flow = Flow::new(&*execution, execution.host.flow(), options.window, is_traced);
    let (submitted, outcome) = execution.seated(WorkerId(0), || {
        // The flow must be closed whatever happens, since its tasks borrow from the caller.
        let submitted = catch_unwind(AssertUnwindSafe(|| body(&flow)));
        if submitted.is_err() || catch_unwind(AssertUnwindSafe(|| flow.drain())).is_err() {
            flow.cancel();
        }
        execution.stop_drivers(drivers);
        let graph = &mut flow.state.borrow_mut().graph;
        let outcome = execution.close(graph.submitted());
        // SAFETY: the execution is closed.
        unsafe { graph.clear(&execution.replicas) };
        (submitted, outcome)
    });
    options.runtime.count_tasks(execution.counts());
    if let Some(trace) = options.trace {
        *trace = flow.trace(execution.take_spans());
    }
    let value = submitted.unwrap_or_else(|panic| resume_unwind(panic));
    outcome.map(|()| value)
}
