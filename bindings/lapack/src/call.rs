//! One call, from the interface that it came by to its `info`.

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tilework::{Element, Error};
use tilework_dense::fork;

use crate::arguments::{Conventions, Order, Outputs};
use crate::stop::{Outcome, Stop};
use crate::{Int, handlers};

/// The header names these two. The second is LAPACKE's.
const FAILURE: Int = -1000;
const OUT_OF_MEMORY: Int = -1010;

#[derive(Clone, Copy, PartialEq)]
pub enum Interface {
    Fortran,
    /// `LAPACKE_…`, with its layout argument.
    Lapacke(c_int),
    /// `LAPACKE_…_work`.
    Work(c_int),
}

/// What ends a symbol's name. It tells the size of the integers, and whose error handlers are called.
#[derive(Clone, Copy, PartialEq)]
pub enum Suffix {
    /// 32 bits: `dpotrf_`, `LAPACKE_dpotrf`.
    None,
    /// 64 bits, as the reference names them: `dpotrf_64_`, `LAPACKE_dpotrf_64`.
    Reference,
    /// 64 bits, as OpenBLAS does: `LAPACKE_dpotrf64_`. Its Fortran names are the reference's.
    OpenBlas,
}

/// Runs the routine of this name, such as `dpotrf`, and gives its `info`.
#[inline]
pub fn run<T: Element>(
    name: &str,
    (interface, suffix): (Interface, Suffix),
    routine: impl FnOnce(Conventions, &Outputs<T>) -> Outcome,
) -> Int {
    let order = match interface {
        Interface::Fortran | Interface::Lapacke(102) | Interface::Work(102) => Order::Columns,
        Interface::Lapacke(101) | Interface::Work(101) => Order::Rows,
        Interface::Lapacke(_) => return handlers::lapacke(suffix, name, "", -1),
        Interface::Work(_) => return handlers::lapacke(suffix, name, "_work", -1),
    };
    let refuses_nan =
        matches!(interface, Interface::Lapacke(_)) && handlers::lapacke_refuses_nan(suffix);
    let (conventions, outputs) = (Conventions { order, refuses_nan, suffix }, Outputs::new());
    let info = match catch_unwind(AssertUnwindSafe(|| routine(conventions, &outputs))) {
        Ok(Ok(())) => return 0,
        Ok(Err(Stop::NotFinite(info))) => {
            outputs.fill_with_nan();
            return info;
        }
        Ok(Err(stop)) => report(name, (interface, suffix), stop),
        // The panic has printed its message.
        Err(_) => FAILURE,
    };
    // LAPACK cannot fail in these ways, so few callers look. They must not find plausible numbers.
    if matches!(info, FAILURE | OUT_OF_MEMORY) {
        outputs.fill_with_nan();
    }
    info
}

/// A program's `xerbla` may throw or jump, so it is called here, outside `catch_unwind`.
#[cold]
fn report(name: &str, (interface, suffix): (Interface, Suffix), stop: Stop) -> Int {
    let info = |position: Int| -position - Int::from(interface != Interface::Fortran);
    match stop {
        Stop::Argument(position) => {
            handlers::fortran(suffix, name, position);
            info(position)
        }
        Stop::RowStride(position) => handlers::lapacke(suffix, name, "_work", info(position)),
        Stop::Nan(position) => info(position),
        Stop::NotFinite(info) => info,
        Stop::Info(index)
        | Stop::Failed(
            Error::NotPositiveDefinite { minor: index, .. } | Error::Singular { index, .. },
        ) => index as Int,
        Stop::Failed(error) => {
            fork::print_line(format_args!("tilework: {name} failed: {error}"));
            if matches!(error, Error::Allocation(_)) { OUT_OF_MEMORY } else { FAILURE }
        }
    }
}
