//! The module `tilework._native`: LAPACK-like routines on stacks of NumPy matrices.
//!
//! The package in `python/` has the interfaces of SciPy and NumPy. It converts, copies and broadcasts
//! the arguments, and allocates the results. Here they have one type and one stack shape.

mod call;
mod errors;
mod factor;
mod least_squares;
mod passes;
mod records;
mod signals;
mod spectral;
mod stack;
mod system;
mod tuning;
mod views;

#[pyo3::pymodule]
mod _native {
    use numpy::{IntoPyArray, PyArrayDescrMethods, PyUntypedArrayMethods};
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::call::Context;
    #[pymodule_export]
    use crate::factor::{
        apply_q, check_pivots, check_solution, determinant_of_factors, factor, inertia,
        inverse_diagonal, invert, judge, modify_cholesky, permutation, rcond, solve,
    };
    #[pymodule_export]
    use crate::least_squares::{fit, least_squares};
    #[pymodule_export]
    use crate::passes::{all_finite, clear_outside, copy};
    #[pymodule_export]
    use crate::spectral::{eigh, pseudo_inverse, qr_pivoted, svd};
    #[pymodule_export]
    use crate::system::{determinant, invert_system, solve_system};
    #[pymodule_export]
    use crate::tuning::{tile_size, tune};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// PyO3 and `numpy` look things up at their first use, under locks that they hold while other
    /// threads run. A child that one of those forks would wait for ever, so that use is here.
    #[pymodule_init]
    fn look_up(module: &Bound<'_, PyModule>) -> PyResult<()> {
        let py = module.py();
        py.import("numpy")?;
        vec![0.0].into_pyarray(py).dtype().itemsize();
        crate::errors::look_up(py);
        Ok(())
    }
}
