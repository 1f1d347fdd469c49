//! A combination of columns. It reads the matrix once, so packing it would only cost.

use tilework_dense::{MatrixRef, Scalar};

use super::simd::{
    Factor, Simd, for_vectors, lanes, load_some, prefetch_far, store_some, unrolled,
};

/// Columns that are read side by side.
const GROUP: usize = 8;

/// y ← y + A·x, where the columns of A are contiguous.
pub fn add_columns<S: Simd, T: Scalar<Real = S::Real>>(
    s: S,
    a: MatrixRef<'_, T>,
    x: &[T],
    y: &mut [T],
) {
    assert_eq!((a.rows(), a.cols()), (y.len(), x.len()));
    s.run(
        #[inline(always)]
        || {
            let whole = x.len() - x.len() % GROUP;
            for left in (0..whole).step_by(GROUP) {
                add_group::<S, T, GROUP>(
                    s,
                    group(a, left),
                    &x[left..],
                    y,
                    GROUP as isize * a.col_stride(),
                );
            }
            let (a, x) = (a.block(0..a.rows(), whole..a.cols()), &x[whole..]);
            match x.len() {
                0 => {}
                1 => add_group::<S, T, 1>(s, group(a, 0), x, y, 0),
                2 => add_group::<S, T, 2>(s, group(a, 0), x, y, 0),
                3 => add_group::<S, T, 3>(s, group(a, 0), x, y, 0),
                4 => add_group::<S, T, 4>(s, group(a, 0), x, y, 0),
                5 => add_group::<S, T, 5>(s, group(a, 0), x, y, 0),
                6 => add_group::<S, T, 6>(s, group(a, 0), x, y, 0),
                _ => add_group::<S, T, 7>(s, group(a, 0), x, y, 0),
            }
        },
    );
}

#[inline(always)]
fn group<T: Scalar, const N: usize>(a: MatrixRef<'_, T>, left: usize) -> [&[T]; N] {
    std::array::from_fn(|j| a.column(left + j).expect("the columns are contiguous"))
}

#[inline(always)]
fn add_group<S: Simd, T: Scalar<Real = S::Real>, const N: usize>(
    s: S,
    a: [&[T]; N],
    x: &[T],
    y: &mut [T],
    to_next_group: isize,
) {
    assert!(a.iter().all(|column| column.len() == y.len()));
    let mut factors = [Factor::new(s, T::zero()); N];
    unrolled!(j < N => { factors[j] = Factor::new(s, x[j]) });
    for_vectors!(top, some in y.len(), lanes::<S, T>() => {
        // SAFETY: the lanes lie within `y`, and every column is as long.
        unsafe {
            let mut sum = load_some(s, y.as_ptr().add(top), some.clone());
            unrolled!(j < N => {
                prefetch_far(a[j].as_ptr().add(top).wrapping_offset(to_next_group));
                sum = factors[j].add_times(s, sum, load_some(s, a[j].as_ptr().add(top), some.clone()));
            });
            store_some(s, y.as_mut_ptr().add(top), some, sum);
        }
    });
}
