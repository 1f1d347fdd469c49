//! Eigenvalues, singular values and pivoted QR.

mod cases;
mod eigh;
mod families;
mod pivoted;
mod svd;

use num_traits::Float;
use tilework::{Context, Element, Matrix, MatrixRef, Op, Real, Scalar};
use tilework_testing::{RESIDUAL_BOUND, eigh_residual, random, svd_residual};

fn epsilon<T: Scalar>() -> f64 {
    T::Real::epsilon().widen()
}

/// One with the default plans, and one whose tiles are so small that any matrix has two stages.
fn both_paths() -> [Context; 2] {
    [Context::builder().threads(2), crate::tiled(12, 2)].map(|builder| builder.build().unwrap())
}

fn hermitian<T: Scalar>(n: usize, seed: u64) -> Matrix<T> {
    let a = random::<T>(n, n, seed);
    Matrix::from_fn(n, n, |i, j| a[(i, j)] + a[(j, i)].conjugate())
}

/// Q·diag(values)·Pᴴ, for random orthonormal columns that depend on their seeds.
fn with_values<T: Element>([m, n]: [usize; 2], values: &[f64], seeds: [u64; 2]) -> Matrix<T> {
    let columns =
        |rows, seed| tilework::qr(random::<T>(rows, values.len(), seed)).unwrap().thin_q().unwrap();
    let (mut q, p, mut a) = (columns(m, seeds[0]), columns(n, seeds[1]), Matrix::zeros(m, n));
    q.view_mut().update(|_, j, x| x * T::from_f64(values[j]));
    tilework::gemm(T::one(), (&q, Op::NONE), (&p, Op::ADJOINT), T::zero(), &mut a).unwrap();
    if seeds[0] == seeds[1] {
        a = Matrix::from_fn(n, n, |i, j| (a[(i, j)] + a[(j, i)].conjugate()) * T::from_f64(0.5));
    }
    a
}

/// Each is within 50·max(n, 10)·ε of the largest expected, of which there are n at most.
#[track_caller]
fn assert_values<R: Real>(found: &[R], expected: &[f64], (n, norm): (usize, f64)) {
    assert_eq!(found.len(), expected.len());
    for (index, (found, expected)) in found.iter().zip(expected).enumerate() {
        let tolerance = 50.0 * n.max(10) as f64 * epsilon::<R>() * norm;
        assert!(
            (found.widen() - expected).abs() <= tolerance,
            "value {index} of {n} is {found}, not {expected}"
        );
    }
}

/// The eigenvalues, once the residuals are seen to be small and the values alone to be the same.
#[track_caller]
fn checked_eigh<T: Element>(context: &Context, a: MatrixRef<'_, T>, name: &str) -> Vec<T::Real> {
    let found = context.eigh(a.to_matrix()).expect(name);
    let residual = eigh_residual(a, found.values(), found.vectors().view());
    assert!(
        residual < RESIDUAL_BOUND,
        "eigh of {name}, {} in {}: {residual}",
        a.rows(),
        T::PRECISION
    );
    assert_eq!(context.eigenvalues(a.to_matrix()).unwrap(), found.values(), "{name}");
    found.into_parts().0
}

/// The same for the singular values.
#[track_caller]
fn checked_svd<T: Element>(context: &Context, a: MatrixRef<'_, T>, name: &str) -> Vec<T::Real> {
    let found = context.svd(a.to_matrix()).expect(name);
    let residual = svd_residual(a, found.values(), [found.u().view(), found.v().view()]);
    assert!(
        residual < RESIDUAL_BOUND,
        "svd of {name}, {} × {} in {}: {residual}",
        a.rows(),
        a.cols(),
        T::PRECISION
    );
    assert_eq!(context.singular_values(a.to_matrix()).unwrap(), found.values(), "{name}");
    found.into_parts().1
}
