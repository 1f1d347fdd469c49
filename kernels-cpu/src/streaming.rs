//! Writing past the caches, to memory that another core may have read.
//!
//! Between the chiplets of an AMD processor, writing a line that both have read takes 64 ns, and
//! such writes do not overlap. Taking over a line that only the other has, or writing past the
//! caches, takes 3 ns. So what is to be changed is claimed before it is read, and what others are to
//! read is streamed.

use std::ops::Range;

use tilework_dense::{MatrixMut, Scalar};

use crate::scratch::{LINE, with_scratch};
use crate::strides::column;

/// How a kernel writes what other cores will read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stores {
    /// In the usual way.
    Cached,
    /// Past the caches.
    Streamed,
}

impl Stores {
    /// Whether a packed form is streamed to this place, which needs it to start on a line.
    #[inline]
    pub(crate) fn stream_to<T>(self, place: &[T]) -> bool {
        self == Self::Streamed && place.as_ptr().addr().is_multiple_of(LINE)
    }
}

/// When it is dropped, what was streamed becomes visible to other threads, as other stores are.
pub struct Fence;

impl Drop for Fence {
    #[inline]
    fn drop(&mut self) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: every x86-64 processor has it.
        unsafe {
            std::arch::x86_64::_mm_sfence();
        }
    }
}

/// Streams some parts of a slice to the same places in another.
pub fn stream_parts<T: Scalar>(
    from: &[T],
    to: &mut [T],
    parts: impl Iterator<Item = Range<usize>>,
) {
    let _fence = Fence;
    for part in parts {
        // SAFETY: `to` is borrowed until the fence, and the parts are only written.
        unsafe { stream(&from[part.clone()], &mut to[part]) };
    }
}

/// Replaces each contiguous column. `change` is given the old one, and makes the new one.
pub fn rewrite<T: Scalar>(
    mut a: MatrixMut<'_, T>,
    stores: Stores,
    change: impl Fn(&[T], &mut [T]),
) {
    let (rows, fence) = (a.rows(), (stores == Stores::Streamed).then(|| Fence));
    with_scratch(2 * rows, |both| {
        let (old, new) = both.split_at_mut(rows);
        for j in 0..a.cols() {
            let column = column(&mut a, j);
            old.copy_from_slice(column);
            if fence.is_none() {
                change(old, column);
            } else {
                change(old, new);
                // SAFETY: no column is touched again before the fence.
                unsafe { stream(new, column) };
            }
        }
    });
}

/// Streams the whole cache lines of a slice, and copies its ends.
///
/// # Safety
/// `to` is not touched before a [`Fence`].
unsafe fn stream<T: Scalar>(from: &[T], to: &mut [T]) {
    let (from, to): (&[u8], &mut [u8]) = (bytemuck::cast_slice(from), bytemuck::cast_slice_mut(to));
    let start = (to.as_ptr().addr().wrapping_neg() % LINE).min(to.len());
    let end = to.len() - (to.len() - start) % LINE;
    to[..start].copy_from_slice(&from[..start]);
    to[end..].copy_from_slice(&from[end..]);
    for (to, from) in to[start..end].chunks_exact_mut(16).zip(from[start..end].chunks_exact(16)) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: the chunk is aligned, and the caller's promise.
        unsafe {
            let value = bytemuck::pod_read_unaligned(from);
            std::arch::x86_64::_mm_stream_si128(to.as_mut_ptr().cast(), value);
        }
        #[cfg(not(target_arch = "x86_64"))]
        to.copy_from_slice(from);
    }
}
