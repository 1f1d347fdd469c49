//! Working memory that each thread keeps between kernels.

use std::cell::RefCell;

use tilework_dense::{Layout, MatrixMut, Scalar, memory};

/// The bytes in a cache line.
pub const LINE: usize = 64;
/// A larger buffer goes back to the system after its use.
const MOST_KEPT_BYTES: usize = 8 << 20;

thread_local! {
    static SPARE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// Lends `work` a buffer of `len` elements with any values, which starts on a cache line. If the
/// system has no room for it, this [gives up](memory::give_up).
#[inline]
pub fn with_scratch<T: Scalar, R>(len: usize, work: impl FnOnce(&mut [T]) -> R) -> R {
    let bytes = len * size_of::<T>();
    let mut buffer = (len > 0).then(|| take(bytes + LINE));
    let result = work(buffer.as_mut().map_or(&mut [], |buffer| {
        let start = buffer.as_ptr().addr().wrapping_neg() % LINE;
        bytemuck::cast_slice_mut(&mut buffer[start..][..bytes])
    }));
    if let Some(buffer) = buffer.filter(|buffer| buffer.len() <= MOST_KEPT_BYTES) {
        _ = SPARE.try_with(|spare| spare.borrow_mut().push(buffer));
    }
    result
}

#[inline]
fn take(bytes: usize) -> Vec<u8> {
    // The list is gone if this runs in another thread-local value's destructor.
    let spare = SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten();
    let spare = spare.filter(|buffer| buffer.len() >= bytes);
    spare.unwrap_or_else(|| memory::bytes(bytes).unwrap_or_else(memory::give_up))
}

/// Lends `work` a column-major matrix with any values, from the same memory.
pub fn with_matrix<T: Scalar, R>(m: usize, n: usize, work: impl FnOnce(MatrixMut<T>) -> R) -> R {
    with_scratch(m * n, |scratch| {
        work(MatrixMut::new(scratch, Layout::column_major(m, n)).expect("the lengths agree"))
    })
}
