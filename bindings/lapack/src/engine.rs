//! The engines that calls run on, and the factorisations that they make or are given.

use std::borrow::Cow;

use once_cell::race::{OnceBox, OnceRef};
use tilework::{Context, Element, Error, MatrixMut, MatrixRef, Op, Routine, internal};
use tilework_dense::fork;
use tilework_linalg::{Engine, Factors, Form, Short};

use crate::stop::{Outcome, Stop};

/// The engine that `routine` has for this matrix.
#[inline(always)]
pub fn engine<T: Element>(
    routine: Routine,
    a: MatrixRef<'_, T>,
) -> Result<Cow<'static, Engine>, Error> {
    lent::<T>(routine, [a.rows(), a.cols()])
}

/// The same for any shape.
pub fn engine_for<T: Element>(routine: Routine, shape: [usize; 2]) -> Result<Engine, Error> {
    lent::<T>(routine, shape).map(Cow::into_owned)
}

#[inline(always)]
fn lent<T: Element>(routine: Routine, shape: [usize; 2]) -> Result<Cow<'static, Engine>, Error> {
    // Few programs look for a negative `info`, so a bad setting must not cost them their answers.
    static CONTEXT: OnceRef<'static, Context> = OnceRef::new();
    let context = CONTEXT.get_or_init(|| Context::shared().unwrap_or_else(without_settings));
    match internal::lent_engine(context, routine, T::PRECISION, shape) {
        // That a GPU is missing shows only when a call wants it.
        Err(error @ Error::Gpu { .. }) => {
            internal::engine(without_settings(error), routine, T::PRECISION, shape).map(Cow::Owned)
        }
        outcome => outcome,
    }
}

/// Factors `a` in place, and lends the factors to `work`.
#[inline]
pub fn factor<T: Element>(
    form: &'static Form,
    a: MatrixMut<'_, T>,
    work: impl FnOnce(Factors<'_, T>) -> Result<(), Error>,
) -> Outcome {
    Ok(form.with_factors(&*engine(form.routine, a.view())?, a, work)?)
}

/// B ← op(A)⁻¹·B, with the factors that an earlier call has left.
#[inline]
pub fn solve<T: Element>(
    form: &'static Form,
    (a, swaps): (MatrixRef<'_, T>, &[usize]),
    op: Op,
    b: MatrixMut<'_, T>,
) -> Outcome {
    Ok(form.with_given(&*engine(form.routine, a)?, (a, swaps), |factors| factors.solve(op, b))?)
}

#[cold]
fn without_settings(cause: Error) -> &'static Context {
    static CONTEXT: OnceBox<Context> = OnceBox::new();
    CONTEXT.get_or_init(|| {
        fork::print_line(format_args!("tilework: {cause}; going on with no settings"));
        internal::context_without_settings().into()
    })
}

/// Replaces factors with their inverse. The swaps are not asked for if a pivot is zero.
pub fn invert<T: Element>(
    form: &'static Form,
    a: MatrixMut<'_, T>,
    list_swaps: impl FnOnce(&mut Short<usize>) -> Outcome,
) -> Outcome {
    if let Some(index) = (0..a.rows()).find(|&i| a[(i, i)].is_zero()) {
        return Err(Stop::Info(index + 1));
    }
    let mut swaps = Short::new();
    list_swaps(&mut swaps)?;
    Ok(form.invert_in_place(&*engine(form.routine, a.view())?, a, &swaps)?)
}
