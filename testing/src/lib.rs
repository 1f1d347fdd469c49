//! Test matrices and LAPACK's scaled residuals, shared by tests, benchmarks and programs.
//!
//! Everything here is plain loops that share no code with the kernels they judge.

mod factors;
mod generate;
mod residual;
mod spectral;

pub use factors::{
    cholesky_times, difference, factor_residual, least_squares_residual,
    least_squares_residual_given, lu_probe, lu_residual, lu_times, orthogonality, qr_probe,
    qr_residual, qr_times,
};
pub use generate::{
    Stored, dominant, entry, min_index, positive_definite, random, sines, sines_squared,
};
pub use residual::{
    RESIDUAL_BOUND, adjoint, backward_error, backward_error_given, cholesky_probe,
    cholesky_residual, norm_1, probe_of_solution, product, residual_from_probe, same_bits,
    solve_residual,
};
pub use spectral::{eigenpairs_residual, eigh_residual, pivoted_qr_residual, svd_residual};
