//! The module `tilework._native`: LAPACK-like routines on stacks of NumPy matrices.
//!
//! The package in `python/` has the interfaces of SciPy and NumPy. It converts, copies and broadcasts
//! the arguments, and allocates the results. Here they have one type and one stack shape.

mod call;
mod errors;
mod factor;
mod passes;
mod solve;
mod stack;
mod tuning;
mod views;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::call::Context;
    #[pymodule_export]
    use crate::factor::{apply_q, fit, form_q, geqrf, getrf, modify_cholesky, potrf};
    #[pymodule_export]
    use crate::passes::{all_finite, clear_outside, copy, norm_1};
    #[pymodule_export]
    use crate::solve::{check_pivots, determinant, inverse_diagonal, invert, rcond, solve};
    #[pymodule_export]
    use crate::tuning::{tile_size, tune};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
