//! Writing memory that another core has in its cache.
//!
//! Between the chiplets of an AMD processor, writing a line that both have read takes 64 ns, and
//! such writes do not overlap. Taking over a line that only the other has, or writing past the
//! caches, takes 3 ns. So what is to be changed is claimed before it is read, and what others are to
//! read is streamed.

use std::ops::Range;

use tilework_dense::{MatrixMut, Scalar};

use crate::with_scratch;

const LINE: usize = 64;

/// Asks for a cache line at any address, to write it.
#[inline(always)]
pub fn claim_line<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it never faults, and a 64-bit processor that lacks it does nothing.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) _address.addr(), options(nomem, nostack, preserves_flags));
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: it never faults.
    unsafe {
        std::arch::asm!("prfm pstl1keep, [{}]", in(reg) _address.addr(), options(nomem, nostack, preserves_flags));
    }
}

/// Whether writing past the caches pays on this processor.
#[inline]
pub(crate) fn streaming_pays() -> bool {
    // Only AMD's processors have these instructions.
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("sse4a");
    #[cfg(not(target_arch = "x86_64"))]
    return false;
}

/// Whether a packed form can be streamed to this place.
#[inline]
pub(crate) fn streams_to<T>(place: &[T]) -> bool {
    place.as_ptr().addr().is_multiple_of(LINE)
}

/// Makes what was streamed visible to other threads, as other stores are.
#[inline]
pub(crate) fn settle_streams() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_sfence();
    }
}

/// Copies some parts of a slice to memory that other cores may have read.
pub(crate) fn copy_over_shared<T: Scalar>(
    from: &[T],
    to: &mut [T],
    parts: impl Iterator<Item = Range<usize>>,
) {
    let _streams = Streams;
    for part in parts {
        // SAFETY: `to` is borrowed until the streams have settled, and the parts are only written.
        unsafe { stream(&from[part.clone()], &mut to[part]) };
    }
}

/// Replaces each of the contiguous columns of a matrix that other cores may have read. `change` is
/// given the old column, and makes the new one.
pub(crate) fn rewrite_shared<T: Scalar>(mut a: MatrixMut<'_, T>, change: impl Fn(&[T], &mut [T])) {
    let (rows, _streams) = (a.rows(), Streams);
    with_scratch(2 * rows, |both| {
        let (old, new) = both.split_at_mut(rows);
        for j in 0..a.cols() {
            let column = crate::column(&mut a, j);
            old.copy_from_slice(column);
            change(old, new);
            // SAFETY: no column is touched again before the streams have settled.
            unsafe { stream(new, column) };
        }
    });
}

/// Settles the streams when it is dropped.
struct Streams;

impl Drop for Streams {
    fn drop(&mut self) {
        settle_streams();
    }
}

/// # Safety
/// `to` is not touched before [`settle_streams`].
unsafe fn stream<T: Scalar>(from: &[T], to: &mut [T]) {
    #[cfg(target_arch = "x86_64")]
    {
        let (from, to): (&[u8], &mut [u8]) =
            (bytemuck::cast_slice(from), bytemuck::cast_slice_mut(to));
        assert_eq!(from.len(), to.len());
        let start = (to.as_ptr().addr().wrapping_neg() % LINE).min(to.len());
        let end = to.len() - (to.len() - start) % LINE;
        to[..start].copy_from_slice(&from[..start]);
        to[end..].copy_from_slice(&from[end..]);
        for (to, from) in to[start..end].chunks_exact_mut(16).zip(from[start..end].chunks_exact(16))
        {
            // SAFETY: the chunk is aligned, and the caller's promise.
            unsafe {
                std::arch::x86_64::_mm_stream_si128(
                    to.as_mut_ptr().cast(),
                    bytemuck::pod_read_unaligned(from),
                )
            };
        }
    }
    #[cfg(not(target_arch = "x86_64"))]
    to.copy_from_slice(from);
}
