//! A few reflectors, applied to each pair of columns while it is in the L1 cache.

use tilework_dense::{MatrixMut, MatrixRef, Scalar};

use crate::kernels::{Conjugation, NARROW};
use crate::vector::columns::Columns;
use crate::vector::dots::DotProducts;
use crate::vector::simd::{Factor, MOST_LANES, Mask, SimdOf};

/// Whether V is small enough for the L1 cache.
pub fn stays_in_cache<T: Scalar>(v: MatrixRef<'_, T>) -> bool {
    v.rows() * NARROW * size_of::<T>() <= 20 << 10
}

/// C ← C − V·Tᴴ·Vᴴ·C.
pub fn reflect<S: SimdOf<T>, T: Scalar>(s: S, [v, t]: [MatrixRef<'_, T>; 2], mut c: MatrixMut<T>) {
    assert_eq!((v.rows(), v.cols()), (c.rows(), NARROW));
    let (n, v, c) = (c.cols(), Columns::of(v), Columns::of_mut(&mut c));
    // SAFETY: the shapes were checked.
    run!(s, move || unsafe {
        let mut adjoint = [[T::zero(); NARROW]; NARROW];
        (0..NARROW).for_each(|i| (0..=i).for_each(|p| adjoint[p][i] = t[(p, i)].conjugate()));
        let mut j = 0;
        // Two columns of real numbers fill 16 registers with their sums.
        while const { S::WIDTH == 8 } && j + 2 <= n {
            apply::<S, T, 2>(s, v, &adjoint, c.block(0, j));
            j += 2;
        }
        for j in j..n {
            apply::<S, T, 1>(s, v, &adjoint, c.block(0, j));
        }
    });
}

/// # Safety
/// V has [`NARROW`] columns and C has `N`, of the same length. Nothing else refers to those of C.
#[inline(always)]
unsafe fn apply<S: SimdOf<T>, T: Scalar, const N: usize>(
    s: S,
    v: Columns<T>,
    adjoint: &[[T; NARROW]; NARROW],
    c: Columns<T>,
) {
    let (mut sums, mut x) = ([DotProducts::new(s); N], [s.zero(); N]);
    let mut w = [[Factor::new(s, T::zero()); NARROW]; N];
    // SAFETY: the entries lie within the columns, or within the arrays.
    unsafe {
        // Vᴴ·C
        for_vectors!(top, mask in 0..v.rows => {
            unrolled!(j < N => { x[j] = s.read(c.at(top, j), mask) });
            unrolled!(p < NARROW => {
                let v = s.read(v.at(top, p), mask);
                unrolled!(j < N => { sums[j].add(p, v, x[j]) });
            });
        });
        // W ← Tᴴ·Vᴴ·C
        unrolled!(j < N => {
            let dots = sums[j].totals::<NARROW, 1>(Conjugation { a: true, b: false });
            let mut product = [T::zero(); MOST_LANES];
            unrolled!(part < NARROW.div_ceil(S::ENTRIES) => {
                let (top, mut sum) = (part * S::ENTRIES, s.zero());
                unrolled!(p < NARROW => {
                    let column = s.read(adjoint[p].as_ptr().add(top), S::mask(0..NARROW.min(S::ENTRIES)));
                    sum = Factor::new(s, dots[p]).add_times(s, sum, column);
                });
                s.copy_to(&mut product[top..], sum);
            });
            unrolled!(p < NARROW => { w[j][p] = Factor::new(s, product[p]) });
        });
        // C ← C − V·W
        for_vectors!(top, mask in 0..v.rows => {
            unrolled!(j < N => { x[j] = s.read(c.at(top, j), mask) });
            unrolled!(p < NARROW => {
                let v = s.read(v.at(top, p), mask);
                unrolled!(j < N => { x[j] = w[j][p].sub_times(s, x[j], v) });
            });
            unrolled!(j < N => { s.write(c.at(top, j), mask, x[j]) });
        });
    }
}
