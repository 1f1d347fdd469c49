//! Tasks in flight, and the graph that owns them and their data.

use std::cell::UnsafeCell;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;

use super::cell::{Cell, Links, Mode, Turn, Uses};
use super::{Body, Data, PackedAs, ReplicaPool};
use crate::device::DeviceKernel;
use crate::sync::atomic::{AtomicUsize, Ordering};
use crate::{Description, FlowError, Task, TaskError};

/// The place of one task from its submission to its end.
#[repr(align(64))]
pub(super) struct Slot {
    /// The accesses not yet granted, plus one while the task is being linked.
    waiting: AtomicUsize,
    serial: u64,
    description: Description,
    links: Links,
    /// Taken by the holder of the task's `Ready`.
    duty: UnsafeCell<Option<Duty>>,
    on_device: UnsafeCell<Option<Box<DeviceKernel>>>,
}

enum Duty {
    Run(Body),
    Retire,
}

/// Unique to a flow, for as long as the process lives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FlowId(u64);

impl FlowId {
    pub fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// A task that can run now. A policy takes it in `push` and must give it out again in `pop`.
#[derive(Debug)]
pub struct Ready {
    slot: NonNull<Slot>,
    flow: FlowId,
    serial: u64,
    priority: i64,
    home: Option<[u16; 2]>,
}

/// The last thing that a gated task waits for, besides its accesses.
pub(crate) struct Latch(NonNull<Slot>, FlowId);

impl Latch {
    /// # Safety
    /// The task's graph is alive.
    pub unsafe fn lift(self) -> Option<Ready> {
        // SAFETY: the task is waiting for this grant, and a latch is used once.
        unsafe { grant(self.0, 1, self.1) }
    }
}

/// A slot whose task has finished.
pub(crate) struct Vacant(NonNull<Slot>);

// SAFETY: both are the one token of their slot, whose body and data are `Send`.
unsafe impl Send for Ready {}
// SAFETY: a shared `Ready` reads only what no longer changes.
unsafe impl Sync for Ready {}
// SAFETY: as for `Ready`.
unsafe impl Send for Vacant {}
// SAFETY: it is the right to make one atomic count.
unsafe impl Send for Latch {}

impl Ready {
    /// The task's priority; higher is more urgent.
    #[inline]
    pub fn priority(&self) -> i64 {
        self.priority
    }

    /// The task's [home](crate::Task::home).
    #[inline]
    pub fn home(&self) -> Option<[u16; 2]> {
        self.home
    }

    /// A number that grows with the order of submission.
    #[inline]
    pub fn serial(&self) -> u64 {
        self.serial
    }

    /// A task of no flow.
    #[cfg(test)]
    pub(crate) fn detached(serial: u64, priority: i64) -> Self {
        Self { slot: NonNull::dangling(), flow: FlowId::fresh(), serial, priority, home: None }
    }

    #[cfg(test)]
    pub(crate) fn at_home(self, home: [u16; 2]) -> Self {
        Self { home: Some(home), ..self }
    }

    #[inline]
    pub(crate) fn flow(&self) -> FlowId {
        self.flow
    }

    /// # Safety
    /// The task's graph is alive.
    #[inline]
    pub(crate) unsafe fn description(&self) -> Description {
        // SAFETY: the caller's promise, and the slot is not reused while its token exists.
        unsafe { self.slot.as_ref() }.description
    }

    /// Runs the task's body.
    ///
    /// # Safety
    /// The task's graph is alive, and `pool` is its flow's.
    #[inline]
    pub(crate) unsafe fn run(&mut self, pool: &ReplicaPool) -> Result<(), TaskError> {
        // SAFETY: the caller's promise, and the task's accesses are granted.
        unsafe { self.take_body(pool).map_or(Ok(()), |body| body.run(pool)) }
    }

    /// Drops the body of a task that runs on a device.
    ///
    /// # Safety
    /// As for `run`.
    pub(crate) unsafe fn skip(&mut self, pool: &ReplicaPool) {
        // SAFETY: the caller's promise.
        drop(unsafe { self.take_body(pool) });
    }

    /// The same, and asks for a packed form of the first data that the task reads, as a product would.
    ///
    /// # Safety
    /// As for `run`.
    pub(crate) unsafe fn pretend(&mut self, pool: &ReplicaPool) {
        // SAFETY: the caller's promise, and the packed form is not used.
        unsafe {
            self.skip(pool);
            if let Some(read) = self.slot.as_ref().links.0.iter().find(|it| it.mode == Mode::Read) {
                read.cell().replicas.get_or_fill(
                    pool,
                    (PackedAs(0), 1),
                    std::iter::empty(),
                    |_| (),
                );
            }
        }
    }

    /// Also frees the replicas of what the task writes.
    ///
    /// # Safety
    /// As for `run`.
    #[inline]
    unsafe fn take_body(&mut self, pool: &ReplicaPool) -> Option<Body> {
        // SAFETY: the caller's promise.
        let slot = unsafe { self.slot.as_ref() };
        slot.links.clear_written(pool);
        // SAFETY: this is the slot's one token, so the body is ours.
        match unsafe { (*slot.duty.get()).take() } {
            Some(Duty::Run(body)) => Some(body),
            _ => None,
        }
    }

    /// The number of each piece of the task's data, and how it is used.
    ///
    /// # Safety
    /// Here and in the next two: the task's graph is alive.
    #[inline]
    pub(crate) unsafe fn uses(&self) -> Uses {
        // SAFETY: the caller's promise.
        unsafe { self.slot.as_ref() }.links.describe()
    }

    pub(crate) unsafe fn has_kernel(&self) -> bool {
        // SAFETY: the caller's promise, and only a holder of `&mut self` changes it.
        unsafe { (*self.slot.as_ref().on_device.get()).is_some() }
    }

    pub(crate) unsafe fn take_kernel(&mut self) -> Option<Box<DeviceKernel>> {
        // SAFETY: the caller's promise, and this is the slot's one token.
        unsafe { (*self.slot.as_ref().on_device.get()).take() }
    }

    /// Whether this only retires data, and so is no business of the policy's.
    ///
    /// # Safety
    /// The task's graph is alive, and the task has not run.
    #[inline]
    pub(crate) unsafe fn is_retirement(&self) -> bool {
        // SAFETY: the caller's promise, and this is the slot's one token.
        matches!(unsafe { &*self.slot.as_ref().duty.get() }, Some(Duty::Retire))
    }

    /// Whether the data that this retires has its last value, as far as has been submitted.
    ///
    /// # Safety
    /// The task's graph is alive.
    pub(crate) unsafe fn is_last_write(&self) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.slot.as_ref() }.links.0[0].is_last_write(self.serial)
    }

    /// Ends the task's accesses, and calls `release` with each task that waited only for them.
    ///
    /// # Safety
    /// The task's graph is alive, and the task has run.
    #[inline]
    pub(crate) unsafe fn finish(self, mut release: impl FnMut(Ready)) -> Vacant {
        // SAFETY: the caller's promise.
        for link in &unsafe { self.slot.as_ref() }.links.0 {
            // SAFETY: a waiting task keeps its slot, and each of its links is granted once.
            link.finish(|next| _ = unsafe { grant(next, 1, self.flow) }.map(&mut release));
        }
        Vacant(self.slot)
    }
}

/// Counts `grants` of a task's accesses, and gives the task if they were the last.
///
/// # Safety
/// The task in `slot` is still waiting for these grants.
#[inline]
unsafe fn grant(slot: NonNull<Slot>, grants: usize, flow: FlowId) -> Option<Ready> {
    // SAFETY: the task cannot end before this count. Only the counter is borrowed, because the
    // rest of the slot may be reused as soon as another thread makes the last one.
    let waiting = unsafe { &(*slot.as_ptr()).waiting };
    (waiting.fetch_sub(grants, Ordering::AcqRel) == grants).then(|| {
        // SAFETY: the last count is ours, so the task has no other token.
        let Slot { serial, description, .. } = unsafe { slot.as_ref() };
        Ready {
            slot,
            flow,
            serial: *serial,
            priority: description.priority,
            home: description.home,
        }
    })
}

/// An allocation that tasks point into, and how to free it.
struct Owned(NonNull<()>, unsafe fn(NonNull<()>));

impl Owned {
    fn new<T>(value: T) -> (Self, NonNull<T>) {
        let pointer = NonNull::from(Box::leak(Box::new(value)));
        // SAFETY: `Drop` calls this once, with the pointer to the box.
        let free =
            |pointer: NonNull<()>| drop(unsafe { Box::<T>::from_raw(pointer.as_ptr().cast()) });
        (Self(pointer.cast(), free), pointer)
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the function was made for this pointer.
        unsafe { (self.1)(self.0) };
    }
}

/// The submitting thread's side of a flow: it owns every slot and cell.
pub(crate) struct Arena {
    flow: FlowId,
    slots: Vec<Owned>,
    slot_count: usize,
    data: Vec<Owned>,
    pub vacant: Vec<Vacant>,
    submitted: u64,
}

impl Arena {
    const SLOTS_PER_ALLOCATION: usize = 32;

    pub fn new(flow: FlowId) -> Self {
        Self { flow, slots: vec![], slot_count: 0, data: vec![], vacant: vec![], submitted: 0 }
    }

    /// How many tasks have been submitted.
    pub fn submitted(&self) -> u64 {
        self.submitted
    }

    /// Keeps `value` until the graph is dropped.
    ///
    /// # Safety
    /// `'flow` is the brand of this graph's flow, here and in the methods below.
    pub unsafe fn own<'flow, T: 'flow>(&mut self, value: T) -> Data<'flow, T> {
        let (owned, pair) = Owned::new((Cell::new(self.data.len()), value));
        self.data.push(owned);
        // SAFETY: the pair was just allocated, and nothing else points to it.
        let (cell, value) = unsafe { &mut *pair.as_ptr() };
        Data::new(cell.into(), value.into())
    }

    /// # Safety
    /// As for `own`.
    pub unsafe fn borrow<'flow, T: ?Sized>(&mut self, value: &'flow mut T) -> Data<'flow, T> {
        let (owned, cell) = Owned::new(Cell::new(self.data.len()));
        self.data.push(owned);
        Data::new(cell, value.into())
    }

    /// Adds vacant slots, up to `window` slots in all.
    pub fn grow(&mut self, window: usize) {
        let count = Self::SLOTS_PER_ALLOCATION.min(window - self.slot_count);
        if count == 0 {
            return;
        }
        let (owned, slots) =
            Owned::new(std::array::from_fn::<_, { Self::SLOTS_PER_ALLOCATION }, _>(|_| {
                Slot::vacant()
            }));
        self.slots.push(owned);
        self.slot_count += count;
        // SAFETY: the index is within the array.
        let slot = |index| Vacant(unsafe { slots.cast::<Slot>().add(index) });
        self.vacant.extend((0..count).rev().map(slot));
    }

    /// Links a task after all earlier ones, and gives it back if it is ready.
    ///
    /// # Safety
    /// As for `own`, and the slot is this graph's.
    #[inline]
    pub unsafe fn submit(
        &mut self,
        slot: Vacant,
        task: Task<'_>,
    ) -> Result<Option<Ready>, FlowError> {
        self.link(slot, task.description, task.links, Duty::Run(task.body), task.on_device)
    }

    /// Links a task that also waits for its latch to be lifted.
    ///
    /// # Safety
    /// As for `submit`.
    pub unsafe fn submit_latched(
        &mut self,
        slot: Vacant,
        task: Task<'_>,
    ) -> Result<Latch, FlowError> {
        let filled =
            self.fill(slot, task.description, task.links, Duty::Run(task.body), task.on_device);
        let (slot, grants) = filled?;
        // SAFETY: these grants are counted here only. That of the linking is kept for `lift`, so
        // they are not the last.
        unsafe { grant(slot, grants, self.flow) };
        Ok(Latch(slot, self.flow))
    }

    /// Links a write with no body, which frees the replicas of `data`.
    ///
    /// # Safety
    /// As for `submit`.
    pub unsafe fn retire<T: ?Sized>(
        &mut self,
        slot: Vacant,
        data: Data<'_, T>,
        mode: Mode,
    ) -> Result<Option<Ready>, FlowError> {
        let mut links = Links::default();
        data.link(mode, &mut links);
        self.link(slot, Description::named("retire"), links, Duty::Retire, None)
    }

    #[inline(always)]
    fn link(
        &mut self,
        slot: Vacant,
        description: Description,
        links: Links,
        duty: Duty,
        on_device: Option<Box<DeviceKernel>>,
    ) -> Result<Option<Ready>, FlowError> {
        let (slot, grants) = self.fill(slot, description, links, duty, on_device)?;
        // SAFETY: these grants, and that of the linking, are counted here only.
        Ok(unsafe { grant(slot, grants + 1, self.flow) })
    }

    /// Puts a task in its slot, and tells how many of its accesses are granted at once.
    #[inline(always)]
    fn fill(
        &mut self,
        Vacant(slot): Vacant,
        description: Description,
        links: Links,
        duty: Duty,
        on_device: Option<Box<DeviceKernel>>,
    ) -> Result<(NonNull<Slot>, usize), FlowError> {
        self.submitted += 1;
        let is_retirement = matches!(duty, Duty::Retire);
        // SAFETY: nothing else points to a vacant slot.
        let filled = unsafe {
            // Field by field, since a whole slot would be built on the stack and copied.
            let empty = &mut *slot.as_ptr();
            (empty.serial, empty.description) = (self.submitted, description);
            empty.waiting = AtomicUsize::new(links.0.len() + 1);
            empty.links = links;
            *empty.duty.get_mut() = Some(duty);
            *empty.on_device.get_mut() = on_device;
            slot.as_ref()
        };
        let mut grants = 0;
        for link in &filled.links.0 {
            // SAFETY: the slot keeps its links until the task has finished.
            match unsafe { link.join(slot, self.submitted, is_retirement) } {
                Turn::Now => grants += 1,
                Turn::Later => {}
                // The task keeps waiting, so it never runs.
                Turn::Aliased => {
                    return Err(FlowError::AliasedAccess { kernel: description.kernel });
                }
            }
        }
        Ok((slot, grants))
    }

    /// Drops the tasks that did not run, the data and the replicas.
    ///
    /// # Safety
    /// No task of the flow runs, or will. `pool` is the flow's.
    pub unsafe fn clear(&mut self, pool: &ReplicaPool) {
        // SAFETY: the caller's promise.
        unsafe { pool.release() };
        self.vacant.clear();
        self.slots.clear();
        self.data.clear();
    }
}

impl Slot {
    fn vacant() -> Self {
        let (links, duty, on_device) = Default::default();
        let (waiting, description) = (AtomicUsize::new(0), Description::named(""));
        Self { waiting, serial: 0, description, links, duty, on_device }
    }
}
