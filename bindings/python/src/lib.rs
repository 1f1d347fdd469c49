//! The module `tilework._native`: LAPACK-like routines on stacks of NumPy matrices.
//!
//! The package in `python/` has the interfaces of SciPy and NumPy. It converts, copies and broadcasts
//! the arguments, and allocates the results. Here they have one type and one stack shape. Only `direct`
//! takes a call as it comes.

mod call;
mod direct;
mod errors;
mod factor;
#[allow(unsafe_code)]
mod gpu;
mod least_squares;
mod passes;
mod records;
mod signals;
mod spectral;
mod stack;
mod system;
mod tuning;
mod views;

/// `threadpoolctl` knows a library by a symbol.
// SAFETY: no other library has this name.
#[allow(unsafe_code)]
#[unsafe(no_mangle)]
static TILEWORK_PYTHON: u8 = 0;

#[pyo3::pymodule]
mod _native {
    use numpy::{IntoPyArray, PyArrayDescrMethods, PyUntypedArrayMethods};
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::call::Context;
    #[pymodule_export]
    use crate::factor::{
        Kept, apply_q, check_pivots, check_solution, determinant_of_factors, factor, inertia,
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
    use crate::direct::Manner;

    /// Calls on arrays that live on a GPU.
    #[pymodule]
    mod gpu {
        #[pymodule_export]
        use crate::gpu::{
            Array, borrow, clear_outside, copy, factor, integers, judge, release, solve,
        };
    }

    /// Whole calls, for the common case.
    #[pymodule]
    mod direct {
        #[pymodule_export]
        use crate::direct::factors::{cholesky, lu, lu_factor, qr, substitute};
        #[pymodule_export]
        use crate::direct::spectra::{eigh, gelsd, svd};
        #[pymodule_export]
        use crate::direct::systems::{det, inv, solve};
    }

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// PyO3 and `numpy` look things up at their first use, under locks that they hold while other
    /// threads run. A child that one of those forks would wait for ever, so that use is here.
    #[pymodule_init]
    fn look_up(module: &Bound<'_, PyModule>) -> PyResult<()> {
        let py = module.py();
        py.import("numpy")?;
        let folders = py.import("sys")?.getattr("path")?.try_iter()?;
        let folders = folders.filter_map(|folder| folder.ok()?.extract().ok());
        tilework_kernels_gpu::use_python_path(folders.collect());
        vec![0.0].into_pyarray(py).dtype().itemsize();
        crate::errors::look_up(py);
        crate::direct::as_array(py)?;
        Ok(())
    }
}
