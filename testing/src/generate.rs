//! Seeded test matrices.

use tilework_dense::{Layout, Matrix, MatrixMut, MatrixRef, Real, Scalar};

use crate::{adjoint, product};

/// Real and imaginary parts uniform in (−1, 1).
pub fn random<T: Scalar>(rows: usize, cols: usize, seed: u64) -> Matrix<T> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut part = || Real::narrow(2.0 * rng.f64() - 1.0);
    Matrix::from_fn(rows, cols, |_, _| T::from_parts(part(), part()))
}

/// The matrix of min(i, j), counted from 1. Its Cholesky factor is exactly a triangle of ones.
pub fn min_index<T: Scalar>(n: usize) -> Matrix<T> {
    Matrix::from_fn(n, n, |i, j| T::from_f64((i.min(j) + 1) as f64))
}

/// The matrix of sin(i² + 3·i·j), counted from 1.
pub fn sines(rows: usize, cols: usize) -> Matrix<f64> {
    Matrix::from_fn(rows, cols, |i, j| (((i + 1) * (i + 3 * j + 4)) as f64).sin())
}

/// S·Sᵀ + n·I for the square S of [`sines`].
pub fn sines_squared(n: usize) -> Matrix<f64> {
    let s = sines(n, n);
    let shift = |i, j| if i == j { n as f64 } else { 0.0 };
    Matrix::from_fn(n, n, |i, j| (0..n).map(|k| s[(i, k)] * s[(j, k)]).sum::<f64>() + shift(i, j))
}

/// S·Sᴴ + I for a random S: positive definite, with a diagonal that does not hide errors off it.
pub fn positive_definite<T: Scalar>(n: usize, seed: u64) -> Matrix<T> {
    let s = random::<T>(n, n, seed);
    let mut a = product(s.view(), adjoint(s.view()).view());
    (0..n).for_each(|i| a[(i, i)] = T::from_real(a[(i, i)].re()) + T::one());
    a
}

/// A random Hermitian matrix with a dominant diagonal: positive definite, and made in O(n²).
pub fn dominant<T: Scalar>(n: usize, seed: u64) -> Matrix<T> {
    let mut a = random::<T>(n, n, seed);
    for j in 0..n {
        a[(j, j)] = T::from_f64(1.5 * n as f64);
        (0..j).for_each(|i| a[(i, j)] = a[(j, i)].conjugate());
    }
    a
}

/// One entry of a random matrix, for those who hold only some.
pub fn entry<T: Scalar>(i: usize, j: usize) -> T {
    // Neighbouring seeds give related first numbers, so one seeds another.
    let mut rng =
        fastrand::Rng::with_seed(fastrand::Rng::with_seed((i as u64) << 32 | j as u64).u64(..));
    let mut part = || Real::narrow(2.0 * rng.f64() - 1.0);
    T::from_parts(part(), part())
}

/// A matrix stored with some layout, with NaN in the gaps between its entries.
pub struct Stored<T> {
    elements: Vec<T>,
    layout: Layout,
}

impl<T: Scalar> Stored<T> {
    /// How many layouts [`Stored::new`] has.
    pub const LAYOUTS: usize = 6;

    /// Stores `a` in one of the layouts: column-major, row-major, each of those padded, with
    /// gaps both ways, or reversed.
    pub fn new(a: MatrixRef<'_, T>, layout: usize) -> Self {
        let (m, n) = (a.rows() as isize, a.cols() as isize);
        let strides = [(1, m), (n, 1), (1, m + 3), (n + 5, 1), (2, 6 * m), (-1, -m - 1)];
        let (down, across) = strides[layout % Self::LAYOUTS];
        let len = a.rows() * down.unsigned_abs() + a.cols() * across.unsigned_abs();
        let layout = Layout::strided(a.rows(), a.cols(), down, across);
        let mut stored = Self { elements: vec![T::from_f64(f64::NAN); len], layout };
        stored.view_mut().copy_from(a);
        stored
    }

    /// The matrix.
    pub fn view(&self) -> MatrixRef<'_, T> {
        MatrixRef::new(&self.elements, self.layout).expect("the vector is sized for the layout")
    }

    /// The matrix.
    pub fn view_mut(&mut self) -> MatrixMut<'_, T> {
        MatrixMut::new(&mut self.elements, self.layout).expect("the vector is sized for the layout")
    }

    /// Whether every gap still holds its NaN.
    pub fn gaps_are_intact(mut self) -> bool {
        self.view_mut().update(|_, _, _| T::from_f64(f64::NAN));
        self.elements.iter().all(|x| !x.all_finite())
    }
}
