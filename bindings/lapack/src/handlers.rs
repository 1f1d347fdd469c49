//! The error handlers of the program or of its LAPACK, if it has them.
//!
//! Defining them here would replace them for every other routine too.

use std::ffi::{c_char, c_int};

use once_cell::race::OnceBool;
use tilework_dense::fork;

use crate::Int;
use crate::call::Suffix;

type Xerbla<I> = Option<unsafe extern "C-unwind" fn(*const u8, *const I, usize)>;
type LapackeXerbla<I> = Option<unsafe extern "C-unwind" fn(*const c_char, I)>;
type GetNancheck = Option<extern "C" fn() -> c_int>;

#[repr(C)]
#[derive(Clone, Copy, Default)]
struct Handlers {
    xerbla: Xerbla<i32>,
    xerbla_64: Xerbla<i64>,
    lapacke_xerbla: LapackeXerbla<i32>,
    lapacke_xerbla_reference: LapackeXerbla<i64>,
    lapacke_xerbla_openblas: LapackeXerbla<i64>,
    /// The reference has one for both sizes.
    get_nancheck: GetNancheck,
    get_nancheck_openblas: GetNancheck,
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
    ".weak xerbla_, xerbla_64_, LAPACKE_xerbla, LAPACKE_xerbla_64, LAPACKE_xerbla64_",
    ".weak LAPACKE_get_nancheck, LAPACKE_get_nancheck64_",
    ".pushsection .data.rel.ro.tilework_lapack_handlers, \"aw\"",
    ".balign 8",
    ".globl tilework_lapack_handlers",
    ".hidden tilework_lapack_handlers",
    "tilework_lapack_handlers:",
    ".quad xerbla_, xerbla_64_, LAPACKE_xerbla, LAPACKE_xerbla_64, LAPACKE_xerbla64_",
    ".quad LAPACKE_get_nancheck, LAPACKE_get_nancheck64_",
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
pub fn fortran(suffix: Suffix, name: &str, position: Int) {
    fn tell<I>(xerbla: Xerbla<I>, name: &str, position: I) -> Option<()> {
        let mut padded = joined(&[name, " "]);
        padded.make_ascii_uppercase();
        // SAFETY: LAPACK's names are six characters, padded with spaces, and Fortran passes the length last.
        xerbla.map(|xerbla| unsafe { xerbla(padded.as_ptr(), &position, 6) })
    }
    let told = match suffix {
        Suffix::None => tell(handlers().xerbla, name, position as i32),
        Suffix::Reference | Suffix::OpenBlas => tell(handlers().xerbla_64, name, position),
    };
    told.unwrap_or_else(|| complain(name, position));
}

/// Reports a bad argument as LAPACKE does, and gives `info` back.
pub fn lapacke(suffix: Suffix, name: &str, form: &str, info: Int) -> Int {
    fn tell<I>(xerbla: LapackeXerbla<I>, name: [u8; 32], info: I) -> Option<()> {
        // SAFETY: the name ends with a zero.
        xerbla.map(|xerbla| unsafe { xerbla(name.as_ptr().cast(), info) })
    }
    let whole = joined(&["LAPACKE_", name, form]);
    let told = match suffix {
        Suffix::None => tell(handlers().lapacke_xerbla, whole, info as i32),
        Suffix::Reference => tell(handlers().lapacke_xerbla_reference, whole, info),
        Suffix::OpenBlas => tell(handlers().lapacke_xerbla_openblas, whole, info),
    };
    told.unwrap_or_else(|| complain(&format!("LAPACKE_{name}{form}"), -info));
    info
}

fn complain(name: &str, position: Int) {
    fork::print_line(format_args!("tilework: argument {position} of {name} has an illegal value"));
}

/// Whether LAPACKE's plain forms search their input for NaN.
pub fn lapacke_refuses_nan(suffix: Suffix) -> bool {
    static IS_ON: OnceBool = OnceBool::new();
    let from_environment = || fork::variable("LAPACKE_NANCHECK").is_none_or(|value| value != "0");
    let get = match suffix {
        Suffix::None | Suffix::Reference => handlers().get_nancheck,
        Suffix::OpenBlas => handlers().get_nancheck_openblas,
    };
    get.map_or_else(|| IS_ON.get_or_init(from_environment), |get| get() != 0)
}
