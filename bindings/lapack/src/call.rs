//! One call, from the interface that it came by to its `info`.

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};

use once_cell::race::{OnceBox, OnceRef};
use tilework::{Context, Element, Error, MatrixMut, MatrixRef, Routine, internal};
use tilework_dense::fork;
use tilework_linalg::{Engine, Factorisation};

use crate::arguments::Outputs;
use crate::{Int, handlers};

/// The header names these two. The second is LAPACKE's.
const FAILURE: Int = -1000;
const OUT_OF_MEMORY: Int = -1010;

#[derive(Clone, Copy)]
pub enum Order {
    Columns,
    Rows,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Interface {
    Fortran,
    /// `LAPACKE_…`, with its layout argument.
    Lapacke(c_int),
    /// `LAPACKE_…_work`.
    Work(c_int),
}

/// What the interface means for the arrays.
pub struct Call {
    pub order: Order,
    pub refuses_nan: bool,
    pub outputs: Outputs,
}

/// Why a routine ends early. The numbers are positions in the Fortran routine's list.
pub enum Stop {
    Argument(Int),
    /// LAPACKE checks a row-major leading dimension itself.
    RowStride(Int),
    Nan(Int),
    /// Its row, counted from 1.
    ZeroPivot(usize),
    Failed(Error),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<tilework::AllocationError> for Stop {
    fn from(error: tilework::AllocationError) -> Self {
        Self::Failed(error.into())
    }
}

/// Runs the routine of this name, such as `dpotrf`, and gives its `info`.
#[inline]
pub fn run(
    name: &str,
    interface: Interface,
    routine: impl FnOnce(&Call) -> Result<(), Stop>,
) -> Int {
    let order = match interface {
        Interface::Fortran | Interface::Lapacke(102) | Interface::Work(102) => Order::Columns,
        Interface::Lapacke(101) | Interface::Work(101) => Order::Rows,
        Interface::Lapacke(_) => return handlers::lapacke(name, "", -1),
        Interface::Work(_) => return handlers::lapacke(name, "_work", -1),
    };
    let refuses_nan = matches!(interface, Interface::Lapacke(_)) && handlers::lapacke_refuses_nan();
    let call = Call { order, refuses_nan, outputs: Outputs::default() };
    let info = match catch_unwind(AssertUnwindSafe(|| routine(&call))) {
        Ok(Ok(())) => return 0,
        Ok(Err(stop)) => report(name, interface, stop),
        // The panic has printed its message.
        Err(_) => FAILURE,
    };
    // LAPACK cannot fail in these ways, so few callers look. They must not find plausible numbers.
    if matches!(info, FAILURE | OUT_OF_MEMORY) {
        call.outputs.fill_with_nan();
    }
    info
}

/// A program's `xerbla` may throw or jump, so it is called here, outside `catch_unwind`.
#[cold]
fn report(name: &str, interface: Interface, stop: Stop) -> Int {
    let info = |position: Int| -position - Int::from(interface != Interface::Fortran);
    match stop {
        Stop::Argument(position) => {
            handlers::fortran(name, position);
            info(position)
        }
        Stop::RowStride(position) => handlers::lapacke(name, "_work", info(position)),
        Stop::Nan(position) => info(position),
        Stop::ZeroPivot(index)
        | Stop::Failed(
            Error::NotPositiveDefinite { minor: index, .. } | Error::Singular { index, .. },
        ) => index as Int,
        Stop::Failed(error) => {
            fork::print_line(format_args!("tilework: {name} failed: {error}"));
            if matches!(error, Error::Allocation(_)) { OUT_OF_MEMORY } else { FAILURE }
        }
    }
}

/// The engine that `routine` has for this matrix.
pub fn engine<T: Element>(routine: Routine, a: MatrixRef<'_, T>) -> Result<Engine, Error> {
    // Few programs look for a negative `info`, so a bad setting must not cost them their answers.
    static CONTEXT: OnceRef<'static, Context> = OnceRef::new();
    let context = CONTEXT.get_or_init(|| Context::shared().unwrap_or_else(without_settings));
    let engine = |context| internal::engine(context, routine, T::PRECISION, [a.rows(), a.cols()]);
    engine(context).or_else(|error| match error {
        // That a GPU is missing shows only when a call wants it.
        Error::Gpu { .. } => engine(without_settings(error)),
        error => Err(error),
    })
}

/// Factors `a` in place.
pub fn factor<'a, T: Element>(
    form: &'static tilework_linalg::Form,
    a: MatrixMut<'a, T>,
) -> Result<Factorisation<MatrixMut<'a, T>>, Error> {
    Factorisation::unchecked(engine(form.routine, a.view())?, form, a)
}

/// Takes the factors that an earlier call has left in `a`.
pub fn factored<'a, T: Element>(
    form: &'static tilework_linalg::Form,
    a: MatrixRef<'a, T>,
    swaps: Vec<usize>,
) -> Result<Factorisation<MatrixRef<'a, T>>, Error> {
    Factorisation::from_parts(engine(form.routine, a)?, form, a, swaps, &[])
}

#[cold]
fn without_settings(cause: Error) -> &'static Context {
    static CONTEXT: OnceBox<Context> = OnceBox::new();
    CONTEXT.get_or_init(|| {
        fork::print_line(format_args!("tilework: {cause}; going on with no settings"));
        internal::context_without_settings().into()
    })
}
