//! The reductions of a matrix of a few rows, in plain loops. A vector kernel would spend longer waiting for the
//! stores of the one before it.

use tilework_dense::{Matrix, MatrixRef, Real, Scalar};

use super::{Diagonals, Form, reflector};

/// The most rows.
pub(crate) const TINY: usize = 20;
/// So few rows get smaller arrays, which take less time to clear.
const FEW: usize = 8;

/// Whether a matrix of so many rows or columns is best reduced here.
#[inline]
pub(crate) fn suits<T: Scalar>(len: usize) -> bool {
    len <= if T::IS_COMPLEX { FEW + 2 } else { TINY }
}

/// Reduces a matrix with no fewer rows than columns, or the lower triangle of a Hermitian one. It lends the
/// diagonals to `solve`, which sets the top of the left vectors and the right ones, and takes those back.
#[inline]
pub(crate) fn reduce<T: Scalar, R>(
    (form, a): (Form, MatrixRef<'_, T>),
    sides: [&mut Matrix<T>; 2],
    solve: impl Fn(&Diagonals, [&mut Matrix<T>; 2]) -> R,
) -> R {
    #[inline(always)]
    fn within<T: Scalar, R, const N: usize>(
        (form, a): (Form, MatrixRef<'_, T>),
        [left, right]: [&mut Matrix<T>; 2],
        solve: &dyn Fn(&Diagonals, [&mut Matrix<T>; 2]) -> R,
    ) -> R {
        let mut reduced = Diagonals::zeros(form, a.cols());
        let mut q = Product::<T, N>::identity(a.rows(), 0);
        let mut p = Product::identity(a.cols(), 1);
        match form {
            Form::Tridiagonal => tridiagonalise(a, &mut reduced, (&mut q.vectors, &mut p)),
            Form::Bidiagonal => bidiagonalise(a, &mut reduced, [&mut q, &mut p]),
        }
        let found = solve(&reduced, [left, right]);
        q.apply(left);
        p.apply(right);
        found
    }
    if a.rows() <= FEW {
        within::<T, R, FEW>((form, a), sides, &solve)
    } else {
        within::<T, R, TINY>((form, a), sides, &solve)
    }
}

/// A product of reflectors. Number j has its vector in column j, from row j + `shift` on.
struct Product<T, const N: usize> {
    vectors: [[T; N]; N],
    tau: [T; N],
    rows: usize,
    shift: usize,
}

impl<T: Scalar, const N: usize> Product<T, N> {
    #[inline(always)]
    fn identity(rows: usize, shift: usize) -> Self {
        Self { vectors: [[T::zero(); N]; N], tau: [T::zero(); N], rows: rows.min(N), shift }
    }

    /// Makes reflector j of the entries in its place, and gives the β that it leaves of them.
    #[inline(always)]
    fn make(&mut self, j: usize) -> f64 {
        let v = &mut self.vectors[j][j + self.shift..self.rows];
        let (beta, tau, scale) = reflector::scalars(v[0], dot(&v[1..], &v[1..]).re());
        v[1..].iter_mut().for_each(|x| *x *= scale);
        (v[0], self.tau[j]) = (T::one(), tau);
        beta.widen()
    }

    /// Multiplies the top of each column by it.
    #[inline]
    fn apply(&self, z: &mut Matrix<T>) {
        let (len, is_wanted) = (z.rows(), z.cols() > 0);
        for j in (0..self.rows).rev().filter(|&j| is_wanted && !self.tau[j].is_zero()) {
            let rows = j + self.shift..self.rows;
            for x in z.as_mut_slice().chunks_exact_mut(len) {
                reflect(&self.vectors[j][rows.clone()], self.tau[j], &mut x[rows.clone()]);
            }
        }
    }
}

/// xᴴ·y.
#[inline(always)]
pub(crate) fn dot<T: Scalar>(x: &[T], y: &[T]) -> T {
    x.iter().zip(y).fold(T::zero(), |sum, (x, &y)| sum + x.conjugate() * y)
}

/// x ← (I − τ·v·vᴴ)·x.
#[inline(always)]
pub(crate) fn reflect<T: Scalar>(v: &[T], tau: T, x: &mut [T]) {
    add(v, -tau * dot(v, x), x);
}

/// y ← y + α·x.
#[inline(always)]
fn add<T: Scalar>(x: &[T], alpha: T, y: &mut [T]) {
    y.iter_mut().zip(x).for_each(|(y, &x)| *y += x * alpha);
}

/// A = Q·T·Qᴴ, from the lower triangle, with the room `a` for a copy.
fn tridiagonalise<T: Scalar, const N: usize>(
    given: MatrixRef<'_, T>,
    Diagonals { d, e, .. }: &mut Diagonals,
    (a, q): (&mut [[T; N]; N], &mut Product<T, N>),
) {
    let n = given.rows().min(N);
    for (i, j) in (0..n).flat_map(|j| (j..n).map(move |i| (i, j))) {
        (a[i][j], a[j][i]) = (given[(i, j)].conjugate(), given[(i, j)]);
    }
    for j in 0..n - 1 {
        q.vectors[j] = a[j];
        (d[j], e[j]) = (a[j][j].re().widen(), q.make(j));
        let (v, tau, mut w) = (&q.vectors[j][j + 1..n], q.tau[j], [T::zero(); N]);
        if tau.is_zero() {
            continue;
        }
        // Hᴴ·A·H = A − v·wᴴ − w·vᴴ
        let (w, rest) = (&mut w[j + 1..n], &mut a[j + 1..n]);
        rest.iter().zip(v).for_each(|(x, &v)| add(&x[j + 1..n], tau * v, w));
        let overlap = T::from_real((tau.conjugate() * dot(v, w)).re()) * T::from_f64(0.5);
        add(v, -overlap, w);
        for (x, (own_v, own_w)) in rest.iter_mut().zip(v.iter().zip(&*w)) {
            for (x, (&v, &w)) in x[j + 1..n].iter_mut().zip(v.iter().zip(&*w)) {
                *x -= v * own_w.conjugate() + w * own_v.conjugate();
            }
        }
    }
    d[n - 1] = a[n - 1][n - 1].re().widen();
}

/// A = Q·B·Pᴴ.
fn bidiagonalise<T: Scalar, const N: usize>(
    given: MatrixRef<'_, T>,
    Diagonals { d, e, .. }: &mut Diagonals,
    [q, p]: [&mut Product<T, N>; 2],
) {
    let (m, n) = (given.rows().min(N), given.cols().min(N));
    (0..n).for_each(|j| (0..m).for_each(|i| q.vectors[j][i] = given[(i, j)]));
    for j in 0..n {
        d[j] = q.make(j);
        if j + 1 == n {
            break;
        }
        let (done, rest) = q.vectors[..n].split_at_mut(j + 1);
        for (x, to) in rest.iter_mut().zip(&mut p.vectors[j][j + 1..n]) {
            reflect(&done[j][j..m], q.tau[j].conjugate(), &mut x[j..m]);
            *to = x[j].conjugate();
        }
        e[j] = p.make(j);
        let (v, tau) = (&p.vectors[j][j + 1..n], p.tau[j]);
        if tau.is_zero() {
            continue;
        }
        let (mut y, top) = ([T::zero(); N], j + 1);
        rest.iter().zip(v).for_each(|(x, &v)| add(&x[top..m], tau * v, &mut y[top..m]));
        rest.iter_mut().zip(v).for_each(|(x, v)| add(&y[top..m], -v.conjugate(), &mut x[top..m]));
    }
}
