//! Triangular solves and Cholesky on packed matrices, one micro-tile at a time.
//!
//! Both go along a strip from left to right. A micro-tile first loses its products with all that
//! lies to its left, then is solved in registers.
//!
//! A packed triangular matrix L is its lower triangle in micro-panels, then the reciprocals of its
//! diagonal. It solves X·L⁻ᴴ.

use num_traits::Float;
use tilework_dense::{MatrixMut, Real, Scalar};

use super::blocking::{HEIGHT, strips};
use super::columns::Columns;
use super::micro_kernel::{Rows, claim_column, micro_kernel, round_len};
use super::scalar;
use super::simd::{Factor, SimdOf};
use crate::kernels::{Breakdown, Conjugation};
use crate::prefetch::{claim_line, prefetch_far};
use crate::streaming::Fence;

/// The length of a packed triangular matrix.
pub fn triangular_len<S: SimdOf<T>, T: Scalar>(order: usize) -> usize {
    S::packed_len(order, order) + order
}

/// X ← X·L⁻ᴴ, on a packed strip. Given `unpacked`, whose columns are contiguous, reads X from there
/// instead, and writes it to both. The result also goes to `streamed`, which is as long as `x`.
pub fn solve<S: SimdOf<T>, T: Scalar>(
    s: S,
    (l, order): (&[T], usize),
    x: &mut [T],
    unpacked: Option<MatrixMut<'_, T>>,
    streamed: Option<&mut [T]>,
) {
    let height = x.len() / (S::ENTRIES * order);
    assert!(l.len() == triangular_len::<S, T>(order) && (1..=HEIGHT).contains(&height));
    let unpacked = unpacked.map(|mut x| {
        assert!(x.rows().div_ceil(S::ENTRIES) == height && x.cols() == order);
        Columns::of_mut(&mut x)
    });
    let _fence = streamed.as_ref().map(|streamed| {
        assert!(streamed.len() == x.len() && streamed.as_ptr().cast::<S::Vector>().is_aligned());
        Fence
    });
    let (l, streamed) = (l.as_ptr().cast_mut(), streamed.map(<[T]>::as_mut_ptr));
    let reciprocals = l.wrapping_add(S::packed_len(order, order));
    let strip = Strip { s, l, reciprocals, order, x: x.as_mut_ptr(), unpacked, streamed };
    run!(s, move || {
        if let Some(x) = unpacked {
            (0..S::WIDTH).for_each(|j| claim_column::<S, T>(x.at(0, j)));
        }
        for left in (0..order).step_by(S::WIDTH) {
            // SAFETY: the shapes were checked, and a solve does not write L.
            _ = unsafe { strip.advance::<false>(height, left) };
        }
    });
}

/// Replaces a packed lower triangle with its Cholesky factor, as a packed triangular matrix.
pub fn factor<S: SimdOf<T>, T: Scalar>(s: S, a: &mut [T], order: usize) -> Result<(), Breakdown> {
    assert_eq!(a.len(), triangular_len::<S, T>(order));
    let l = a.as_mut_ptr();
    let reciprocals = l.wrapping_add(S::packed_len(order, order));
    run!(s, move || {
        for rows in strips(0..order, S::ENTRIES) {
            for left in (0..rows.end).step_by(S::WIDTH) {
                // The micro-panels above the diagonal drop out.
                let top = rows.start.max(left / S::ENTRIES * S::ENTRIES);
                let (x, height) =
                    (l.wrapping_add(top * order), (rows.end - top).div_ceil(S::ENTRIES));
                let strip = Strip { s, l, reciprocals, order, x, unpacked: None, streamed: None };
                // SAFETY: the strip is part of the triangle, whose length was checked.
                unsafe {
                    if left < rows.start {
                        strip.advance::<false>(height, left)
                    } else {
                        strip.advance::<true>(height, left)
                    }
                }?;
            }
        }
        Ok(())
    })
}

/// A strip of X, and the triangular matrix that solves it.
struct Strip<S, T> {
    s: S,
    l: *mut T,
    reciprocals: *mut T,
    order: usize,
    x: *mut T,
    unpacked: Option<Columns<T>>,
    /// Is laid out as `x`, and aligned.
    streamed: Option<*mut T>,
}

impl<S: SimdOf<T>, T: Scalar> Strip<S, T> {
    /// Finishes the micro-tile that starts at column `left`. With `FACTORS`, the strip is part of L
    /// and its first vectors hold the diagonal, so the micro-tile makes the entries that solve it.
    ///
    /// # Safety
    /// The strip has `height` micro-panels of `order` columns, and L has that order.
    #[inline(always)]
    unsafe fn advance<const FACTORS: bool>(
        &self,
        height: usize,
        left: usize,
    ) -> Result<(), Breakdown> {
        const { assert!(HEIGHT == 3, "each height needs its arm") };
        // SAFETY: the caller's promise.
        unsafe {
            match height {
                1 => self.micro_tile::<1, FACTORS>(left),
                2 => self.micro_tile::<2, FACTORS>(left),
                _ => self.micro_tile::<3, FACTORS>(left),
            }
        }
    }

    #[inline(always)]
    #[allow(unused_assignments, reason = "in unrolled branches that are never taken")]
    unsafe fn micro_tile<const H: usize, const FACTORS: bool>(
        &self,
        left: usize,
    ) -> Result<(), Breakdown> {
        let Self { s, l, reciprocals, order, x, unpacked, streamed } = *self;
        let (height, width) = (S::ENTRIES, S::WIDTH);
        let (stride, cols) = (height * order, width.min(order - left));
        let l_rows = l.wrapping_add(left / height * height * order + left % height);
        let l_entry = |i: usize, j: usize| l_rows.wrapping_add((left + j) * height + i);
        let reciprocal = |j: usize| reciprocals.wrapping_add(left + j);
        let packed = |v: usize, j: usize| x.wrapping_add(v * stride + (left + j) * height);
        // Where X is read from: the step to its next vector, and the last one's rows.
        let (given, down, last) = match unpacked {
            Some(x) => (x, height, x.rows - (H - 1) * height),
            None => (Columns { first: x, stride: height as isize, rows: height }, stride, height),
        };
        let mask = |v: usize| S::mask(0..if v + 1 == H { last } else { height });
        // Stores that may miss the cache are spread over the sums of the next micro-tile.
        let deliver = inlined!(|j: usize| {
            unrolled!(v < H => {
                let at = v * stride + j * height;
                // SAFETY: the column is one of the strip's, and is finished.
                unsafe {
                    let solved = s.load(x.add(at).cast());
                    if let Some(streamed) = streamed {
                        s.stream(streamed.add(at).cast(), solved);
                    }
                    if unpacked.is_some() {
                        s.write(given.at(v * down, j), mask(v), solved);
                    }
                }
            });
        });
        let delivers = !FACTORS && (streamed.is_some() || unpacked.is_some());
        let meanwhile = inlined!(|round: usize| {
            if !FACTORS {
                // The next micro-panel of L may be far away.
                let next = l_rows.wrapping_add(height * order + round * round_len::<S>() * height);
                unrolled!(line < round_len::<S>() * size_of::<S::Vector>() / 64 => { prefetch_far(next.wrapping_byte_add(64 * line)) });
            }
            if delivers && round < width {
                if left > 0 {
                    deliver(left - width + round);
                }
                if left + width < order {
                    claim_column::<S, T>(given.at(0, left + width + round));
                    unrolled!(v < H => { claim_line(packed(v, width + round)) });
                }
            }
        });
        for round in left / round_len::<S>()..width {
            meanwhile(round);
        }

        // SAFETY: by the caller's promise, the columns before `left + cols` can be read and written
        // in every micro-panel, and so can the rows of L that these columns name.
        unsafe {
            let conjugation = Conjugation { a: false, b: true };
            let a = Rows { first: x.cast_const(), stride: stride as isize, count: H * height };
            let b = Rows { first: l_rows.cast_const(), stride: 0, count: width };
            let mut tile = micro_kernel::<S, T, H, false>(s, [a, b], left, conjugation, meanwhile);
            unrolled!(j < S::WIDTH => {
                if j < cols {
                    unrolled!(v < H => {
                        let entries = s.read(given.at(v * down, left + j), mask(v));
                        tile[j][v] = s.sub_product(entries, tile[j][v], s.constant(1.0));
                    });
                }
            });
            let mut is_factored = false;
            if const { FACTORS && S::HAS_FMA } && cols == width {
                unrolled!(j < S::WIDTH => { s.store(packed(0, j).cast(), tile[j][0]) });
                is_factored = factor_diagonal(s, l_entry(0, 0), reciprocal(0));
                if is_factored && H == 1 && left % height + width == height {
                    return Ok(());
                }
            }
            'columns: {
                unrolled!(j < S::WIDTH => {
                    if j == cols {
                        break 'columns;
                    }
                    let mut root = Real::narrow(0.0);
                    if FACTORS && !is_factored {
                        s.store(packed(0, j).cast(), tile[j][0]);
                        root = Breakdown::root(*l_entry(j, j), left + j)?;
                        *reciprocal(j) = T::from_real(root.recip());
                    }
                    let scale = Factor::new(s, (*reciprocal(j)).conjugate());
                    unrolled!(v < H => {
                        tile[j][v] = scale.times(s, tile[j][v]);
                        if !FACTORS || v > 0 || !is_factored {
                            s.store(packed(v, j).cast(), tile[j][v]);
                        } else if height > width {
                            s.write(packed(v, j), S::mask(left % height + width..height), tile[j][v]);
                        }
                    });
                    unrolled!(later < S::WIDTH => {
                        if later > j {
                            let entry = Factor::new(s, (*l_entry(later, j)).conjugate());
                            unrolled!(v < H => {
                                tile[later][v] = entry.sub_times(s, tile[later][v], tile[j][v]);
                            });
                        }
                    });
                    if FACTORS && !is_factored {
                        *l_entry(j, j) = T::from_real(root);
                    }
                });
            }
        }
        if delivers && left + width >= order {
            for j in left..order {
                deliver(j);
            }
        }
        Ok(())
    }
}

/// Factors the square of one micro-tile's width that starts at `first`, in a micro-panel, unless that
/// needs more care.
///
/// # Safety
/// The square can be read and written, and so can as many reciprocals as it has columns.
#[inline(always)]
unsafe fn factor_diagonal<S: SimdOf<T>, T: Scalar>(
    s: S,
    first: *mut T,
    reciprocals: *mut T,
) -> bool {
    const { assert!(S::WIDTH <= scalar::ORDER) };
    let entry = move |i: usize, j: usize| first.wrapping_add(j * S::ENTRIES + i);
    // SAFETY: the caller's promise.
    run!(s, move || unsafe {
        let mut block = [[T::zero(); scalar::ORDER]; scalar::ORDER];
        unrolled!(j < S::WIDTH => {
            unrolled!(i < S::WIDTH => { if i >= j { block[j][i] = *entry(i, j) } });
        });
        let factored = match const { S::WIDTH } {
            2 => scalar::factor::<T, 2>(block),
            4 => scalar::factor::<T, 4>(block),
            _ => scalar::factor::<T, 8>(block),
        };
        let Some((block, inverses)) = factored else { return false };
        unrolled!(j < S::WIDTH => {
            *reciprocals.add(j) = T::from_real(inverses[j]);
            unrolled!(i < S::WIDTH => { if i >= j { *entry(i, j) = block[j][i] } });
        });
        true
    })
}
