//! How a thread rounds, and whether it flushes subnormal numbers to zero.
//!
//! A C, Fortran or Python host may have changed that, and a thread inherits it from its parent. A
//! pool thread that kept its first caller's mode would make results depend on the schedule.

/// Such a mode, with no exception trapped.
#[derive(Clone, Copy)]
pub(crate) struct FloatMode(u64);

impl FloatMode {
    #[inline]
    pub fn current() -> Self {
        Self(register::read() & register::ARITHMETIC | register::NO_TRAPS)
    }

    /// Makes it that of this thread, which must be one of the pool's.
    #[inline]
    pub fn adopt(self) {
        if register::read() & !register::STATUS != self.0 {
            register::write(self.0);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;

    /// In MXCSR: flush to zero, the rounding, and subnormals as zeros.
    pub const ARITHMETIC: u64 = 0xe040;
    pub const NO_TRAPS: u64 = 0x1f80;
    pub const STATUS: u64 = 0x3f;

    #[inline]
    pub fn read() -> u64 {
        let mut bits = 0u32;
        // SAFETY: it writes those four bytes.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut bits, options(nostack, preserves_flags)) };
        bits.into()
    }

    pub fn write(bits: u64) {
        // SAFETY: the bits are those of a thread that runs the same tasks, so no code meets a mode
        // that it would not have met there.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &(bits as u32), options(nostack, readonly)) };
    }
}

#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    /// In FPCR: all but the traps.
    pub const ARITHMETIC: u64 = !0x9f00;
    pub const NO_TRAPS: u64 = 0;
    pub const STATUS: u64 = 0;

    #[inline]
    pub fn read() -> u64 {
        let bits;
        // SAFETY: it changes nothing.
        unsafe { asm!("mrs {}, fpcr", out(reg) bits, options(nomem, nostack, preserves_flags)) };
        bits
    }

    pub fn write(bits: u64) {
        // SAFETY: the bits are those of a thread that runs the same tasks, so no code meets a mode
        // that it would not have met there.
        unsafe { asm!("msr fpcr, {}", in(reg) bits, options(nostack)) };
    }
}

/// Elsewhere a thread keeps the mode that it started with.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod register {
    pub const ARITHMETIC: u64 = 0;
    pub const NO_TRAPS: u64 = 0;
    pub const STATUS: u64 = 0;

    pub fn read() -> u64 {
        0
    }

    pub fn write(_: u64) {}
}
