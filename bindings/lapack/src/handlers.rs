//! The error handlers of the program or of its LAPACK, if it has them.
//!
//! Defining them here would replace them for every other routine too.

use std::ffi::{c_char, c_int};

use once_cell::race::OnceBool;
use tilework_dense::fork;

use crate::Int;

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Handlers {
    xerbla: Option<unsafe extern "C-unwind" fn(*const u8, *const Int, usize)>,
    lapacke_xerbla: Option<unsafe extern "C-unwind" fn(*const c_char, Int)>,
    lapacke_get_nancheck: Option<extern "C" fn() -> c_int>,
}

/// Weak references are null where nothing defines the symbol. Unlike `dlsym`, they make the linker
/// export a program's own handler, and work in a static program.
#[cfg(target_os = "linux")]
fn handlers() -> Handlers {
    unsafe extern "C" {
        safe static tilework_lapack_handlers: Handlers;
    }
    tilework_lapack_handlers
}

#[cfg(target_os = "linux")]
std::arch::global_asm!(
    ".weak xerbla_, LAPACKE_xerbla, LAPACKE_get_nancheck",
    ".pushsection .data.rel.ro.tilework_lapack_handlers, \"aw\"",
    ".balign 8",
    ".globl tilework_lapack_handlers",
    ".hidden tilework_lapack_handlers",
    "tilework_lapack_handlers: .quad xerbla_, LAPACKE_xerbla, LAPACKE_get_nancheck",
    ".popsection",
);

#[cfg(not(target_os = "linux"))]
fn handlers() -> Handlers {
    Handlers::default()
}

/// The parts, joined and ended with zeros. It is on the stack, since a handler may jump away.
fn joined(parts: &[&str]) -> [u8; 32] {
    let mut text = [0; 32];
    text.iter_mut()
        .zip(parts.iter().flat_map(|part| part.bytes()))
        .for_each(|(to, from)| *to = from);
    text
}

/// Reports a bad argument as a Fortran routine does.
pub fn fortran(name: &str, position: Int) {
    let Some(xerbla) = handlers().xerbla else { return complain(name, position) };
    let mut padded = joined(&[name, " "]);
    padded.make_ascii_uppercase();
    // SAFETY: LAPACK's names are six characters, padded with spaces, and Fortran passes the length last.
    unsafe { xerbla(padded.as_ptr(), &position, 6) }
}

/// Reports a bad argument as LAPACKE does, and gives `info` back.
pub fn lapacke(name: &str, suffix: &str, info: Int) -> Int {
    match handlers().lapacke_xerbla {
        // SAFETY: the name ends with a zero.
        Some(xerbla) => unsafe {
            xerbla(joined(&["LAPACKE_", name, suffix]).as_ptr().cast(), info)
        },
        None => complain(&format!("LAPACKE_{name}{suffix}"), -info),
    }
    info
}

fn complain(name: &str, position: Int) {
    fork::print_line(format_args!("tilework: argument {position} of {name} has an illegal value"));
}

/// Whether LAPACKE's plain forms search their input for NaN.
pub fn lapacke_refuses_nan() -> bool {
    static IS_ON: OnceBool = OnceBool::new();
    let from_environment = || fork::variable("LAPACKE_NANCHECK").is_none_or(|value| value != "0");
    handlers()
        .lapacke_get_nancheck
        .map_or_else(|| IS_ON.get_or_init(from_environment), |get| get() != 0)
}
