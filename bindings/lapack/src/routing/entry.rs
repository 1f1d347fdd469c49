//! The first instructions of each symbol.
//!
//! They ask for the call's [destination](super::destination), and jump there with the registers and
//! the stack as they came. So integers of any size, the lengths of Fortran's strings and the return
//! address all arrive. No routine takes more than three floating-point numbers by value.

#[cfg(target_arch = "x86_64")]
macro_rules! jump {
    ($($operands:tt)+) => {
        std::arch::naked_asm!(
            // The room for the floating-point ones aligns the stack too.
            "push rdi; push rsi; push rdx; push rcx; push r8; push r9; sub rsp, 24",
            "movsd [rsp], xmm0; movsd [rsp + 8], xmm1; movsd [rsp + 16], xmm2",
            "mov rdi, [rip + {symbol}@GOTPCREL]",
            "mov rsi, [rip + {ours}@GOTPCREL]",
            "mov rdx, [rsp + 72]",
            "call [rip + {destination}@GOTPCREL]",
            "mov r11, rax",
            "movsd xmm0, [rsp]; movsd xmm1, [rsp + 8]; movsd xmm2, [rsp + 16]",
            "add rsp, 24; pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi",
            "jmp r11",
            $($operands)+
        )
    };
}

#[cfg(target_arch = "aarch64")]
macro_rules! jump {
    ($($operands:tt)+) => {
        std::arch::naked_asm!(
            "stp x29, x30, [sp, -112]!",
            "stp d0, d1, [sp, 80]; str d2, [sp, 96]",
            "stp x0, x1, [sp, 16]; stp x2, x3, [sp, 32]; stp x4, x5, [sp, 48]; stp x6, x7, [sp, 64]",
            "adrp x0, :got:{symbol}; ldr x0, [x0, :got_lo12:{symbol}]",
            "adrp x1, :got:{ours}; ldr x1, [x1, :got_lo12:{ours}]",
            "mov x2, x30",
            "bl {destination}",
            "mov x16, x0",
            "ldp x0, x1, [sp, 16]; ldp x2, x3, [sp, 32]; ldp x4, x5, [sp, 48]; ldp x6, x7, [sp, 64]",
            "ldp d0, d1, [sp, 80]; ldr d2, [sp, 96]",
            "ldp x29, x30, [sp], 112",
            "br x16",
            $($operands)+
        )
    };
}

/// Exports a name, whose calls with 32-bit integers go to this function.
macro_rules! exported {
    ($name:expr, fn $ours:ident $($rest:tt)+) => {
        unsafe extern "C-unwind" fn $ours $($rest)+

        const _: () = {
            use $crate::routing::{Symbol, destination};

            static SYMBOL: Symbol = Symbol::new(concat!($name, "\0"));

            // SAFETY: it leaves the arguments, the stack and the saved registers as they were.
            #[unsafe(naked)]
            #[unsafe(export_name = $name)]
            unsafe extern "C-unwind" fn entry() {
                jump!(symbol = sym SYMBOL, ours = sym $ours, destination = sym destination)
            }
        };
    };
}
