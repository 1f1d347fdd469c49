//! The scope in which tasks are submitted.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ptr::NonNull;

use crate::device::{Movable, Name};
use crate::graph::{Arena, Brand, FlowId, Latch, Mode, Ready, ReplicaPool, Vacant};
use crate::trace::{Span, Submission};
use crate::{Data, FlowError, Task, Trace};

pub(crate) fn default_window(workers: usize) -> usize {
    4096.max(256 * workers)
}

/// Movable data that the flow's graph owns.
#[derive(Clone, Copy)]
pub(crate) struct Value(pub NonNull<dyn Movable>);

// SAFETY: the data is `Send` and `Sync`, and the directory orders its uses.
unsafe impl Send for Value {}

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
    unsafe fn register(&self, datum: usize, value: Value, name: Option<Name>);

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

    /// Itself, if other threads than the caller may give it tasks.
    fn shared(&self) -> Option<&(dyn Executor + Sync)> {
        None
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
#[must_use = "its task never runs unless it is opened"]
pub(crate) struct Gate<'flow>(Latch, SharedBrand<'flow>);

/// A brand that other threads can hold.
type SharedBrand<'flow> = PhantomData<fn(&'flow ()) -> &'flow ()>;

/// What any thread may do to a flow while its body runs.
pub(crate) struct Remote<'flow>(&'flow (dyn Executor + Sync), SharedBrand<'flow>);

impl<'flow> Remote<'flow> {
    pub fn open(&self, gate: Gate<'flow>) {
        // SAFETY: the gate has this flow's brand, which ends with its graph. A gated task is no
        // retirement, so it only goes to the policy, which any thread may call.
        unsafe { self.0.submit(gate.0.lift()) };
    }

    pub fn cancel(&self) {
        self.0.fail(FlowError::Cancelled);
    }
}

/// For a caller that has more to watch than its tasks. It must never leave the waiting to the flow,
/// by filling the window or by returning, while a gate is shut.
impl<'flow> Flow<'flow, '_> {
    /// Adds a task that waits for its gate too. There is none if the flow is cancelled.
    pub(crate) fn submit_gated(&self, task: Task<'flow>) -> Option<Gate<'flow>> {
        let state = &mut *self.state.borrow_mut();
        let slot = self.vacant_slot(&mut state.arena)?;
        state.note(&task);
        // SAFETY: the task has this flow's brand, and the slot is its arena's.
        let latch = unsafe { state.arena.submit_latched(slot, task) };
        latch.map(|latch| Gate(latch, PhantomData)).map_err(|error| self.executor.fail(error)).ok()
    }

    pub(crate) fn remote(&self) -> Remote<'flow> {
        Remote(self.executor.shared().expect("a flow that has gates runs on threads"), PhantomData)
    }

    /// Runs one task, and tells whether there was one.
    pub(crate) fn help(&self) -> bool {
        // SAFETY: the flow is the caller.
        unsafe { self.executor.help() }
    }

    pub(crate) fn unfinished(&self) -> u64 {
        self.submitted() - self.executor.finished()
    }
}

struct State {
    arena: Arena,
    /// What was submitted, if the flow is traced.
    log: Option<Vec<Submission>>,
}

impl State {
    /// Logs the task that is about to be submitted.
    #[inline]
    fn note(&mut self, task: &Task<'_>) {
        if let Some(log) = &mut self.log {
            let (serial, accesses) = (self.arena.submitted() + 1, task.links.describe());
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
        let state = State { arena: Arena::new(id), log: is_traced.then(Vec::new) };
        Self { executor, window, state: state.into(), _brands: (PhantomData, PhantomData) }
    }

    /// Works until every task has finished, or the flow is cancelled.
    pub(crate) fn drain(&self) {
        // SAFETY: the flow is the caller.
        unsafe { self.executor.work_until(self.submitted()) };
    }

    pub(crate) fn submitted(&self) -> u64 {
        self.state.borrow().arena.submitted()
    }

    /// Drops its tasks and its data, and gives their replicas back.
    ///
    /// # Safety
    /// The executor is closed.
    pub(crate) unsafe fn clear(&self, replicas: &ReplicaPool) {
        // SAFETY: the caller's promise.
        unsafe { self.state.borrow_mut().arena.clear(replicas) };
    }

    pub(crate) fn trace(&self, spans: Vec<Span>) -> Trace {
        Trace::new(self.state.borrow().log.as_deref().unwrap_or_default(), spans)
    }

    /// Hands `value` to the flow, which drops it at its end.
    pub fn own<T: Send + 'flow>(&self, value: T) -> Data<'flow, T> {
        // SAFETY: `'flow` is this flow's brand.
        unsafe { self.state.borrow_mut().arena.own(value) }
    }

    /// [`Flow::own`], for data that tasks may use on a device.
    pub(crate) fn own_movable<T: Movable + 'flow>(
        &self,
        value: T,
        name: Option<Name>,
    ) -> Data<'flow, T> {
        let data = self.own(value);
        let value = data.movable().pointer();
        // SAFETY: the arena keeps the value in place for `'flow`, and the drivers end before it.
        unsafe {
            let value: NonNull<dyn Movable> = std::mem::transmute(value);
            self.executor.register(data.number(), Value(value), name);
        }
        data
    }

    /// Lends `value` to the flow. When the flow has ended, it holds what the tasks wrote.
    pub fn borrow<T: ?Sized + Send>(&self, value: &'flow mut T) -> Data<'flow, T> {
        // SAFETY: `'flow` is this flow's brand.
        unsafe { self.state.borrow_mut().arena.borrow(value) }
    }

    /// Adds a task, which starts after every earlier one whose accesses conflict with its own.
    ///
    /// While the window is full, this runs tasks. Once the flow is cancelled, it drops `task`.
    pub fn submit(&self, task: Task<'flow>) {
        let state = &mut *self.state.borrow_mut();
        let Some(slot) = self.vacant_slot(&mut state.arena) else { return };
        state.note(&task);
        // SAFETY: the task has this flow's brand, and the slot is its arena's.
        self.schedule(unsafe { state.arena.submit(slot, task) });
    }

    /// Links an access with no body. A write ends the replicas of `data`, for `Placement::done`, and a
    /// read only sends its value home, for `Placement::finished`.
    pub(crate) fn retire<T: ?Sized>(&self, data: Data<'flow, T>, mode: Mode) {
        let state = &mut *self.state.borrow_mut();
        let Some(slot) = self.vacant_slot(&mut state.arena) else { return };
        // SAFETY: the handle has this flow's brand, and the slot is its arena's.
        self.schedule(unsafe { state.arena.retire(slot, data, mode) });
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
    fn vacant_slot(&self, arena: &mut Arena) -> Option<Vacant> {
        if arena.vacant.is_empty() {
            self.make_room(arena);
        }
        if self.is_cancelled() { None } else { arena.vacant.pop() }
    }

    fn make_room(&self, arena: &mut Arena) {
        self.executor.collect(&mut arena.vacant);
        if arena.vacant.is_empty() {
            arena.grow(self.window);
        }
        if arena.vacant.is_empty() {
            // Free a good part of the window, so that working and submitting alternate in bursts.
            let may_remain = self.window - self.window.div_ceil(8);
            // SAFETY: the flow is the caller.
            unsafe { self.executor.work_until(arena.submitted() - may_remain as u64) };
            self.executor.collect(&mut arena.vacant);
        }
    }
}
