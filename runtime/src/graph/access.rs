//! Handles to data, the accesses that tasks declare, and the references that they are given.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use bytemuck::Pod;

use super::cell::{Cell, Links, Mode};
use super::{PackedAs, ReplicaPool};
use crate::device::Movable;

/// Ties a value to one flow: the lifetime is invariant, and each flow has its own.
pub(crate) type Brand<'flow> = PhantomData<*mut &'flow ()>;

/// A handle to data that a flow's tasks share. It belongs to that flow alone:
///
/// ```compile_fail,E0521
/// # use tilework_runtime::{Runtime, Task};
/// let runtime = Runtime::new(1);
/// runtime.flow(|outer| {
///     let x = outer.own(1);
///     runtime.flow(|inner| inner.submit(Task::new("cheat", x.read(), |_| ())));
/// });
/// ```
///
/// It cannot outlive the flow,
///
/// ```compile_fail
/// # use tilework_runtime::Runtime;
/// let escaped = Runtime::new(1).flow(|flow| flow.own(1));
/// ```
///
/// and what it was lent stays out of reach until then, whatever becomes of the handle:
///
/// ```compile_fail,E0506
/// # use tilework_runtime::Runtime;
/// let mut x = 1;
/// Runtime::new(1).flow(|flow| {
///     std::mem::forget(flow.borrow(&mut x));
///     x = 2;
/// });
/// ```
pub struct Data<'flow, T: ?Sized> {
    cell: NonNull<Cell>,
    value: NonNull<T>,
    marker: PhantomData<(Brand<'flow>, *mut T)>,
}

/// The promise to only read some data.
pub struct Read<'flow, T: ?Sized>(Data<'flow, T>);

/// The right to read and write some data.
pub struct Write<'flow, T: ?Sized>(Data<'flow, T>);

/// Data that a running task reads. It dereferences to `T`.
pub struct Ref<'task, T: ?Sized> {
    cell: &'task Cell,
    pool: &'task ReplicaPool,
    value: NonNull<T>,
}

/// Data that a running task writes. It dereferences to `T`.
pub struct Mut<'task, T: ?Sized>(Ref<'task, T>, PhantomData<*mut T>);

// SAFETY: a `Ref` is a `&T`, beside a cell and a pool that do their own locking.
unsafe impl<T: ?Sized + Sync> Send for Ref<'_, T> {}
// SAFETY: as above.
unsafe impl<T: ?Sized + Sync> Sync for Ref<'_, T> {}
// SAFETY: a `Mut` is a `&mut T`, beside the same two.
unsafe impl<T: ?Sized + Send> Send for Mut<'_, T> {}
// SAFETY: as above.
unsafe impl<T: ?Sized + Sync> Sync for Mut<'_, T> {}

macro_rules! copyable {
    ($($handle:ident),+) => {$(
        impl<T: ?Sized> Copy for $handle<'_, T> {}
        impl<T: ?Sized> Clone for $handle<'_, T> {
            #[inline]
            fn clone(&self) -> Self {
                *self
            }
        }
    )+};
}
copyable!(Data, Read, Write, Ref);

impl<'flow, T: ?Sized> Data<'flow, T> {
    /// `value` is reachable through `cell`'s accesses alone, and both live as long as the flow.
    pub(super) fn new(cell: NonNull<Cell>, value: NonNull<T>) -> Self {
        Self { cell, value, marker: PhantomData }
    }

    /// Declares a read: the task follows the last write, and may run beside other readers.
    #[inline]
    pub fn read(self) -> Read<'flow, T> {
        Read(self)
    }

    /// Declares a write: the task follows every earlier access, and has the data to itself.
    #[inline]
    pub fn write(self) -> Write<'flow, T> {
        Write(self)
    }

    /// Its place among its flow's data, in the order in which that was made.
    #[inline]
    pub(crate) fn number(self) -> usize {
        // SAFETY: the cell lives as long as the flow.
        unsafe { self.cell.as_ref() }.id
    }

    pub(crate) fn pointer(self) -> NonNull<T> {
        self.value
    }

    pub(crate) fn link(self, mode: Mode, links: &mut Links) {
        links.push(self.cell, mode);
    }

    #[inline]
    fn open(self, pool: &ReplicaPool) -> Ref<'_, T> {
        // SAFETY: the cell lives as long as the flow, and `pool` is borrowed for one task of it.
        Ref { cell: unsafe { self.cell.as_ref() }, pool, value: self.value }
    }
}

impl<'flow, T: Movable + 'flow> Data<'flow, T> {
    pub(crate) fn movable(self) -> Data<'flow, dyn Movable + 'flow> {
        Data::new(self.cell, self.value)
    }
}

/// A copy of some data in another form, `len` elements long, which readers share until any of its
/// `sources` is written, or the algorithm is done with the first. The first task to ask makes it
/// with `fill`, which must set every element.
///
/// Gives `None` if the flow's pool is full or another task is making the copy. The copy cannot be
/// kept past the task:
///
/// ```compile_fail,E0521
/// # use tilework_runtime::{Runtime, Task, replica::{PackedAs, shared}};
/// let mut kept: Option<&[u8]> = None;
/// Runtime::new(1).flow(|flow| {
///     let x = flow.own(1).read();
///     flow.submit(Task::new("cheat", x, |x| kept = shared(&[x], PackedAs(0), 1, |_| ())));
/// });
/// ```
pub fn shared<'task, T: ?Sized, E: Pod>(
    sources: &[Ref<'task, T>],
    form: PackedAs,
    len: usize,
    fill: impl FnOnce(&mut [E]),
) -> Option<&'task [E]> {
    let (first, others) = sources.split_first()?;
    // Data of two flows could have the same number.
    assert!(others.iter().all(|other| std::ptr::eq(other.pool, first.pool)));
    let others = others.iter().map(|other| (other.cell.id, &other.cell.replicas));
    let key = (form, len.checked_mul(size_of::<E>())?);
    let fill = |buffer: &mut [u8]| fill(bytemuck::cast_slice_mut(buffer));
    // SAFETY: only a writer ends a replica, and none of any source starts before this task ends.
    let found = unsafe { first.cell.replicas.get_or_fill(first.pool, key, others, fill) };
    found.map(bytemuck::cast_slice)
}

/// Makes a task's last change to `data` and, in the same pass, the replica that later readers will
/// ask [`shared`] for. `write` gets no buffer if the flow's pool is full.
pub fn publish<T: ?Sized, E: Pod>(
    mut data: Mut<'_, T>,
    form: PackedAs,
    len: usize,
    write: impl FnOnce(&mut T, Option<&mut [E]>),
) {
    let Ref { cell, pool, .. } = data.0;
    let mut write = Some(write);
    let mut finish = |buffer: Option<&mut [E]>| write.take().map(|f| f(&mut data, buffer));
    if let Some(bytes) = len.checked_mul(size_of::<E>()) {
        let fill = |buffer: &mut [u8]| _ = finish(Some(bytemuck::cast_slice_mut(buffer)));
        // SAFETY: the replica is not used after this call.
        unsafe { cell.replicas.get_or_fill(pool, (form, bytes), std::iter::empty(), fill) };
    }
    finish(None);
}

impl<T: ?Sized> Deref for Ref<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the flow runs no writer of this data beside this task.
        unsafe { self.value.as_ref() }
    }
}

impl<T: ?Sized> Deref for Mut<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: ?Sized> DerefMut for Mut<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the flow runs no other task on this data while a writer holds it, and refuses
        // a task that lists it twice.
        unsafe { self.0.value.as_mut() }
    }
}

mod sealed {
    pub trait Sealed {
        fn link(&self, links: &mut super::Links);
    }
}

/// What a task reads and writes: a [`Read`], a [`Write`], or a tuple or `Vec` of accesses.
pub trait Accesses<'flow>: sealed::Sealed + 'flow {
    /// What the task's body is handed.
    type Values<'task>;

    /// # Safety
    /// The task that linked these accesses is running, and `pool` is borrowed for no longer.
    #[doc(hidden)]
    unsafe fn open(self, pool: &ReplicaPool) -> Self::Values<'_>;
}

impl<T: ?Sized> sealed::Sealed for Read<'_, T> {
    #[inline]
    fn link(&self, links: &mut Links) {
        self.0.link(Mode::Read, links);
    }
}

impl<'flow, T: ?Sized + Sync + 'flow> Accesses<'flow> for Read<'flow, T> {
    type Values<'task> = Ref<'task, T>;

    #[inline]
    unsafe fn open(self, pool: &ReplicaPool) -> Ref<'_, T> {
        self.0.open(pool)
    }
}

impl<T: ?Sized> sealed::Sealed for Write<'_, T> {
    #[inline]
    fn link(&self, links: &mut Links) {
        self.0.link(Mode::Write, links);
    }
}

impl<'flow, T: ?Sized + Send + 'flow> Accesses<'flow> for Write<'flow, T> {
    type Values<'task> = Mut<'task, T>;

    #[inline]
    unsafe fn open(self, pool: &ReplicaPool) -> Mut<'_, T> {
        Mut(self.0.open(pool), PhantomData)
    }
}

impl<A: sealed::Sealed> sealed::Sealed for Vec<A> {
    fn link(&self, links: &mut Links) {
        self.iter().for_each(|access| access.link(links));
    }
}

impl<'flow, A: Accesses<'flow>> Accesses<'flow> for Vec<A> {
    type Values<'task> = Vec<A::Values<'task>>;

    unsafe fn open(self, pool: &ReplicaPool) -> Self::Values<'_> {
        // SAFETY: the caller's promise covers every part.
        self.into_iter().map(|access| unsafe { access.open(pool) }).collect()
    }
}

macro_rules! tuple {
    ($($part:ident $index:tt),*) => {
        impl<$($part: sealed::Sealed),*> sealed::Sealed for ($($part,)*) {
            #[inline]
            fn link(&self, _links: &mut Links) {
                $(self.$index.link(_links);)*
            }
        }

        impl<'flow, $($part: Accesses<'flow>),*> Accesses<'flow> for ($($part,)*) {
            type Values<'task> = ($($part::Values<'task>,)*);

            #[inline]
            #[allow(clippy::unused_unit)]
            unsafe fn open(self, _pool: &ReplicaPool) -> Self::Values<'_> {
                ($(
                    // SAFETY: the caller's promise covers every part.
                    unsafe { self.$index.open(_pool) },
                )*)
            }
        }
    };
}

tuple!();
tuple!(A 0, B 1);
tuple!(A 0, B 1, C 2);
tuple!(A 0, B 1, C 2, D 3);
tuple!(A 0, B 1, C 2, D 3, E 4);
tuple!(A 0, B 1, C 2, D 3, E 4, F 5);
