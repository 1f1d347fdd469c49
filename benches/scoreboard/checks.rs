//! Judging a call's result in plain loops, by LAPACK's scaled residuals. A result of many columns is
//! seen through a random combination of them.

use num_traits::Float;
use tilework::{Matrix, MatrixRef, Real, Scalar, Triangle};
use tilework_testing::{
    adjoint, cholesky_times, eigh_residual, factor_residual, least_squares_residual, lu_times,
    norm_1, pivoted_qr_residual, product, qr_times, random, svd_residual,
};

/// What a routine makes.
#[derive(Clone, Copy, PartialEq)]
pub enum Product {
    Cholesky(Triangle),
    Pivoted,
    Lu,
    Qr,
    PivotedQr,
    /// Any vectors are in A, unless the call has a C.
    Eigh {
        has_vectors: bool,
    },
    /// U is C, and Vᴴ is D.
    Svd {
        has_vectors: bool,
    },
    Solution,
    Fit,
    /// All of it, or one triangle.
    Inverse(Option<Triangle>),
    Q,
    /// Qᴴ·B.
    Reflection,
    Gemm,
    Gram,
    /// With the lower triangle of A.
    Substitution,
}

/// The arrays of a call, before or after it.
#[derive(Clone, Copy)]
pub struct Arrays<'a, T: Scalar> {
    pub a: MatrixRef<'a, T>,
    pub b: MatrixRef<'a, T>,
    pub c: MatrixRef<'a, T>,
    pub d: MatrixRef<'a, T>,
    pub values: &'a [T::Real],
    pub pivots: &'a [i32],
    pub tau: &'a [T],
}

impl Product {
    /// `given` has the problem, and `factors` what an earlier call has made of its A.
    pub fn residual<T: Scalar>(
        self,
        given: &Arrays<T>,
        factors: MatrixRef<T>,
        made: &Arrays<T>,
    ) -> f64 {
        let (a, [m, n]) = (given.a, [given.a.rows(), given.a.cols()]);
        let values = &made.values[..m.min(n)];
        match self {
            Self::PivotedQr => {
                let order =
                    Vec::from_iter(made.pivots[..n].iter().map(|&column| column as usize - 1));
                return pivoted_qr_residual(a, (made.a, &made.tau[..m.min(n)]), &order);
            }
            Self::Eigh { has_vectors: true } => {
                return eigh_residual(a, values, if made.c.cols() > 0 { made.c } else { made.a });
            }
            Self::Svd { has_vectors: true } => {
                return svd_residual(a, values, [made.c, adjoint(made.d).view()]);
            }
            // The squares of the values add up to those of the entries.
            Self::Eigh { .. } | Self::Svd { .. } => {
                let of_column =
                    |j| (0..m).map(|i| a[(i, j)].modulus_squared().widen()).sum::<f64>();
                let share = values.iter().map(|value| value.widen().powi(2)).sum::<f64>()
                    / (0..n).map(of_column).sum::<f64>();
                return (share - 1.0).abs() / m.max(n) as f64 / T::Real::epsilon().widen();
            }
            _ => {}
        }
        let combined = |x: MatrixRef<T>| product(x, random(x.cols(), 1, 3).view());
        let (b, x) = (combined(top(given.b, m)), combined(made.b));
        let lower = |a: MatrixRef<T>, mirror: &dyn Fn(T) -> T| {
            Matrix::from_fn(m, m, |i, j| if i >= j { a[(i, j)] } else { mirror(a[(j, i)]) })
        };
        let hermitian = |a| lower(a, &T::conjugate);
        let v = random::<T>(n, 1, 3);
        match self {
            Self::Cholesky(triangle) => factor_residual(a, |x| cholesky_times(made.a, triangle, x)),
            Self::Pivoted => {
                let row = |i: usize| made.pivots[i] as usize - 1;
                let permuted = Matrix::from_fn(n, n, |i, j| a[(row(i), row(j))]);
                factor_residual(permuted.view(), |x| cholesky_times(made.a, Triangle::Lower, x))
            }
            Self::Lu => {
                let mut rows = Vec::from_iter(0..m);
                (0..m.min(n)).for_each(|i| rows.swap(i, made.pivots[i] as usize - 1));
                factor_residual(a, |x| lu_times(made.a, &rows, x))
            }
            Self::Qr => factor_residual(a, |x| qr_times(made.a, &made.tau[..m.min(n)], x)),
            Self::Fit if m > n => least_squares_residual(a, top(x.view(), n), b.view()),
            Self::Solution | Self::Fit => equation(a, top(x.view(), n), b.view()),
            Self::Substitution => equation(lower(a, &|_| T::zero()).view(), x.view(), b.view()),
            Self::Inverse(None) => inverse(made.a, a, v.view()),
            Self::Inverse(Some(_)) => inverse(hermitian(made.a).view(), a, v.view()),
            Self::Q => factor_residual(a, |x| {
                let by_r = |i: usize, _| (i..n).map(|j| factors[(i, j)] * x[j]).sum();
                product(made.a, Matrix::from_fn(n, 1, by_r).view()).into_vec()
            }),
            // Rᴴ·(Qᴴ·b) = Aᴴ·b
            Self::Reflection => {
                let r = Matrix::from_fn(n, m, |i, j| {
                    if j <= i { factors[(j, i)].conjugate() } else { T::zero() }
                });
                equation(r.view(), x.view(), adjoint_times(a, b.view()).view())
            }
            Self::PivotedQr | Self::Eigh { .. } | Self::Svd { .. } => {
                unreachable!("they have been judged")
            }
            Self::Gemm => equation(a, b.view(), combined(made.c).view()),
            Self::Gram => equation(
                a,
                adjoint_times(a, v.view()).view(),
                combined(hermitian(made.c).view()).view(),
            ),
        }
    }
}

fn top<T: Scalar>(a: MatrixRef<'_, T>, rows: usize) -> MatrixRef<'_, T> {
    a.block(0..rows, 0..a.cols())
}

fn adjoint_times<T: Scalar>(a: MatrixRef<T>, x: MatrixRef<T>) -> Matrix<T> {
    Matrix::from_fn(a.cols(), 1, |j, _| {
        (0..a.rows()).map(|i| a[(i, j)].conjugate() * x[(i, 0)]).sum()
    })
}

/// That of A·x = b. The bound is for the orders of LAPACK's tests, and errors grow as √n.
fn equation<T: Scalar>(a: MatrixRef<T>, x: MatrixRef<T>, b: MatrixRef<T>) -> f64 {
    tilework_testing::solve_residual(a, x, b) / (a.cols() as f64).sqrt()
}

/// ‖X·A·v − v‖₁ / (‖X‖₁·‖A‖₁·‖v‖₁·ε), after `xGET03`.
fn inverse<T: Scalar>(x: MatrixRef<T>, a: MatrixRef<T>, v: MatrixRef<T>) -> f64 {
    let mut error = product(x, product(a, v).view());
    error.view_mut().update(|i, j, entry| entry - v[(i, j)]);
    norm_1(error.view()) / (norm_1(x) * norm_1(a) * norm_1(v) * T::Real::epsilon().widen() / 2.0)
}
