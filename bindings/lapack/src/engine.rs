//! The engines that calls run on, and the factorisations that they make or are given.

use crate::stop::{Outcome, Stop};
use once_cell::race::{OnceBox, OnceRef};
use tilework::{Context, Element, Error, MatrixMut, MatrixRef, Routine, internal};
use tilework_dense::fork;
use tilework_linalg::{Engine, Factorisation, Form};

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
    form: &'static Form,
    a: MatrixMut<'a, T>,
) -> Result<Factorisation<MatrixMut<'a, T>>, Error> {
    Factorisation::unchecked(engine(form.routine, a.view())?, form, a)
}

/// Takes the factors that an earlier call has left in `a`.
pub fn factored<'a, T: Element>(
    form: &'static Form,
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

/// Replaces factors with their inverse. The swaps are not asked for if a pivot is zero.
pub fn invert<T: Element>(
    form: &'static Form,
    a: MatrixMut<'_, T>,
    swaps: impl FnOnce() -> Result<Vec<usize>, Stop>,
) -> Outcome {
    if let Some(index) = (0..a.rows()).find(|&i| a[(i, i)].is_zero()) {
        return Err(Stop::ZeroPivot(index + 1));
    }
    Ok(form.invert_in_place(&engine(form.routine, a.view())?, a, &swaps()?)?)
}
