//! Asking for cache lines before they are needed. Any address will do.

use crate::scratch::LINE;

/// One instruction on an address, which changes nothing that a program can see.
#[allow(unused_macros, reason = "other processors get no hints")]
macro_rules! hint {
    ($instruction:literal, $address:ident $(, $offset:expr)?) => {
        // SAFETY: a prefetch never faults, and a 64-bit processor that lacks one does nothing.
        unsafe {
            std::arch::asm!($instruction, in(reg) $address.addr(), $(const $offset,)? options(nomem, nostack, preserves_flags))
        }
    };
}

/// Brings a line to the L1 cache.
#[inline(always)]
pub(crate) fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: as for the hints. Unlike those, it can take its address in parts.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    hint!("prfm pldl1keep, [{}]", _address);
}

/// The same, for the line that is a few `lines` further on. Where that is a constant, the address takes no
/// instruction of its own: on Arm the compiler cannot see into the hint to put it there.
#[inline(always)]
pub(crate) fn prefetch_ahead<T>(address: *const T, lines: usize) {
    #[cfg(target_arch = "aarch64")]
    {
        macro_rules! by_offset {
            ($($count:literal)+) => {$(
                if lines == $count {
                    return hint!("prfm pldl1keep, [{}, #{}]", address, $count * LINE);
                }
            )+};
        }
        by_offset!(1 2 3 4 5 6 7 8 9 10 11 12);
    }
    prefetch(address.wrapping_byte_add(lines * LINE));
}

/// Brings a line to the L2 cache. From main memory, Zen 4 fetches 1.7 times as fast this way.
#[inline(always)]
pub fn prefetch_far<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: as above.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    hint!("prfm pldl2keep, [{}]", _address);
}

/// Asks for a line in order to write it, which takes it from any other core that has it.
#[inline(always)]
pub fn claim_line<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    hint!("prefetchw [{}]", _address);
    #[cfg(target_arch = "aarch64")]
    hint!("prfm pstl1keep, [{}]", _address);
}
