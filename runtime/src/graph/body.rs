//! A task's closure, with its type erased and, if it is small, without an allocation.

use std::mem::{ManuallyDrop, MaybeUninit};

use super::{Accesses, ReplicaPool};
use crate::TaskError;

type Outcome = Result<(), TaskError>;
type Storage = MaybeUninit<[usize; 12]>;

/// Its lifetime is erased too: a branded task or a slot holds it, and both end with the flow.
pub(crate) struct Body {
    /// Moves the closure out of the storage, then runs it or, given no pool, drops it.
    consume: unsafe fn(*mut Storage, Option<&ReplicaPool>) -> Outcome,
    storage: Storage,
}

impl Body {
    #[inline]
    pub fn new<'flow, A: Accesses<'flow>>(
        accesses: A,
        body: impl for<'task> FnOnce(A::Values<'task>) -> Outcome + Send + 'flow,
    ) -> Self {
        // SAFETY: only `run` calls the closure, and its caller vouches for the accesses.
        let closure = move |pool: &ReplicaPool| body(unsafe { accesses.open(pool) });
        if fits(&closure) { Self::inline(closure) } else { Self::inline(Box::new(closure)) }
    }

    #[inline]
    pub(super) fn inline<F: FnOnce(&ReplicaPool) -> Outcome>(closure: F) -> Self {
        assert!(fits(&closure));
        let mut storage = Storage::uninit();
        // SAFETY: the storage is large and aligned enough.
        unsafe { storage.as_mut_ptr().cast::<F>().write(closure) };
        Self { consume: consume::<F>, storage }
    }

    /// # Safety
    /// Every access that the body was made with has been granted, and is not yet finished.
    #[inline]
    pub(super) unsafe fn run(self, pool: &ReplicaPool) -> Outcome {
        let mut this = ManuallyDrop::new(self);
        // SAFETY: the closure is still there, and `this` is not dropped afterwards.
        unsafe { (this.consume)(&raw mut this.storage, Some(pool)) }
    }
}

impl Drop for Body {
    fn drop(&mut self) {
        // SAFETY: the closure is still there, since `run` never drops a body.
        _ = unsafe { (self.consume)(&raw mut self.storage, None) };
    }
}

const fn fits<F>(_: &F) -> bool {
    size_of::<F>() <= size_of::<Storage>() && align_of::<F>() <= align_of::<Storage>()
}

/// # Safety
/// `storage` holds an `F` that is not used again.
unsafe fn consume<F: FnOnce(&ReplicaPool) -> Outcome>(
    storage: *mut Storage,
    pool: Option<&ReplicaPool>,
) -> Outcome {
    // SAFETY: the caller's promise.
    let closure = unsafe { storage.cast::<F>().read() };
    pool.map_or(Ok(()), closure)
}
