//! Working memory that each thread keeps between kernels.

use std::cell::RefCell;

use tilework_dense::{Scalar, memory};

/// A cache line.
const ALIGNMENT: usize = 64;
/// A larger buffer goes back to the system after its use.
const MOST_KEPT_BYTES: usize = 8 << 20;

thread_local! {
    static SPARE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// Lends `work` a buffer of `len` elements with any values, which starts on a cache line. If the
/// system has no room for it, this [gives up](memory::give_up).
#[inline]
pub fn with_scratch<T: Scalar, R>(len: usize, work: impl FnOnce(&mut [T]) -> R) -> R {
    if len == 0 {
        return work(&mut []);
    }
    let bytes = len * size_of::<T>();
    // The list is gone if this runs in another thread-local value's destructor.
    let spare = SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten();
    let spare = spare.filter(|buffer| buffer.len() >= bytes + ALIGNMENT);
    let mut buffer =
        spare.unwrap_or_else(|| memory::bytes(bytes + ALIGNMENT).unwrap_or_else(memory::give_up));
    let start = buffer.as_ptr().addr().wrapping_neg() % ALIGNMENT;
    let result = work(bytemuck::cast_slice_mut(&mut buffer[start..][..bytes]));
    if buffer.len() <= MOST_KEPT_BYTES {
        _ = SPARE.try_with(|spare| spare.borrow_mut().push(buffer));
    }
    result
}
