//! Triangular solves and Cholesky on packed matrices, one micro-tile at a time.
//!
//! Both go along a panel of a few slivers from left to right. A micro-tile first loses its
//! products with all that lies to its left, then is solved in registers.
//!
//! A packed triangular matrix L is its lower triangle in slivers, then the reciprocals of its
//! diagonal. It solves X·L⁻ᴴ.

use num_traits::Float;
use tilework_dense::{MatrixMut, Real, Scalar};

use super::corner;
use super::simd::{Factor, Simd, columns, lanes, load_some, store_some, unrolled};
use super::slivers::packed_len;
use super::sums::{Conjugation, HEIGHT, NEITHER, Rows, Tile, next_height, round_len, sums};
use super::update::prefetch_column;
use crate::sharing::settle_streams;
use crate::{Breakdown, claim_line};

/// The length of a packed triangular matrix.
pub fn triangular_len<S: Simd, T: Scalar>(order: usize) -> usize {
    packed_len::<S, T>(order, order) + order
}

/// X ← X·L⁻ᴴ, on a packed panel of at most [`HEIGHT`] slivers. Given `unpacked`, whose columns are
/// contiguous, reads X from there instead, and writes it to both. The result is also streamed to
/// `shared`, which is as long as `x`.
pub fn solve<S: Simd, T: Scalar<Real = S::Real>>(
    s: S,
    (l, order): (&[T], usize),
    x: &mut [T],
    unpacked: Option<MatrixMut<'_, T>>,
    shared: Option<&mut [T]>,
) {
    let (height, width) = (lanes::<S, T>(), columns::<S, T>());
    let slivers = x.len() / (height * order);
    assert!(l.len() == triangular_len::<S, T>(order) && (1..=HEIGHT).contains(&slivers));
    let unpacked = unpacked.map(|mut x| {
        assert!(x.rows().div_ceil(height) == slivers && x.cols() == order);
        assert!(x.rows() == 1 || x.view().row_stride() == 1);
        (x.as_mut_ptr(), x.view().col_stride(), x.rows())
    });
    assert!(shared.as_ref().is_none_or(
        |shared| shared.len() == x.len() && shared.as_ptr().cast::<S::Vector>().is_aligned()
    ));
    let shared = shared.map(<[T]>::as_mut_ptr);
    let panel = Panel { l: l.as_ptr().cast_mut(), order, x: x.as_mut_ptr(), unpacked, shared };
    s.run(
        #[inline(always)]
        move || {
            if let Some((x, ldx, _)) = unpacked {
                (0..width)
                    .for_each(|j| prefetch_column::<S, T>(x.wrapping_offset(j as isize * ldx)));
            }
            for left in (0..order).step_by(width) {
                // SAFETY: the shapes were checked, and a solve does not write L.
                _ = unsafe { panel.advance::<S, false>(s, slivers, left) };
            }
        },
    );
    shared.inspect(|_| settle_streams());
}

/// Replaces a packed lower triangle with its Cholesky factor, as a packed triangular matrix.
pub fn factor<S: Simd, T: Scalar<Real = S::Real>>(
    s: S,
    a: &mut [T],
    order: usize,
) -> Result<(), Breakdown> {
    assert_eq!(a.len(), triangular_len::<S, T>(order));
    let (height, width, l) = (lanes::<S, T>(), columns::<S, T>(), a.as_mut_ptr());
    s.run(
        #[inline(always)]
        move || {
            let (mut first, count) = (0, order.div_ceil(height));
            while first < count {
                let end = first + next_height(count - first);
                for left in (0..order.min(end * height)).step_by(width) {
                    // The slivers above the diagonal drop out.
                    let top = first.max(left / height);
                    let x = l.wrapping_add(top * height * order);
                    let panel = Panel { l, order, x, unpacked: None, shared: None };
                    // SAFETY: the panel is part of the triangle, whose length was checked.
                    unsafe {
                        if left < first * height {
                            panel.advance::<S, false>(s, end - top, left)
                        } else {
                            panel.advance::<S, true>(s, end - top, left)
                        }
                    }?;
                }
                first = end;
            }
            Ok(())
        },
    )
}

/// Only a closure that is an argument may have attributes.
#[inline(always)]
fn inlined<F: Fn(usize)>(closure: F) -> F {
    closure
}

/// Some slivers of X, and the triangular matrix that solves them.
struct Panel<T> {
    l: *mut T,
    order: usize,
    x: *mut T,
    /// The first entry, the distance between columns, and the rows.
    unpacked: Option<(*mut T, isize, usize)>,
    /// Is laid out as `x`, and aligned.
    shared: Option<*mut T>,
}

impl<T: Scalar> Panel<T> {
    /// Finishes the micro-tile that starts at column `left`. With `FACTORS`, the panel is part of L
    /// and its first sliver holds the diagonal, so the micro-tile makes the entries that solve it.
    ///
    /// # Safety
    /// The panel has this many slivers of `order` columns, and L has that order.
    #[inline(always)]
    unsafe fn advance<S: Simd<Real = T::Real>, const FACTORS: bool>(
        &self,
        s: S,
        slivers: usize,
        left: usize,
    ) -> Result<(), Breakdown> {
        // SAFETY: the caller's promise.
        unsafe {
            match slivers {
                1 => self.micro_tile::<S, 1, FACTORS>(s, left),
                2 => self.micro_tile::<S, 2, FACTORS>(s, left),
                _ => self.micro_tile::<S, 3, FACTORS>(s, left),
            }
        }
    }

    #[inline(always)]
    #[allow(unused_assignments, reason = "in unrolled branches that are never taken")]
    unsafe fn micro_tile<S: Simd<Real = T::Real>, const H: usize, const FACTORS: bool>(
        &self,
        s: S,
        left: usize,
    ) -> Result<(), Breakdown> {
        let Self { l, order, x, unpacked, shared } = *self;
        let (height, width) = (lanes::<S, T>(), columns::<S, T>());
        let (stride, cols) = (height * order, width.min(order - left));
        let l_rows = l.wrapping_add(left / height * stride + left % height);
        let l_entry = |i: usize, j: usize| l_rows.wrapping_add((left + j) * height + i);
        let reciprocal = |j: usize| l.wrapping_add(packed_len::<S, T>(order, order) + left + j);
        let packed = |v: usize, j: usize| x.wrapping_add(v * stride + (left + j) * height);
        // Where X is read from: the steps to the next sliver and column, and the last one's rows.
        let (origin, down, across, last) = match unpacked {
            Some((x, ldx, rows)) => (x, height, ldx, rows - (H - 1) * height),
            None => (x, stride, height as isize, height),
        };
        let source = |v: usize, j: usize| {
            origin.wrapping_add(v * down).wrapping_offset((left + j) as isize * across)
        };
        let some = |v: usize| 0..if v + 1 == H { last } else { height };
        // Stores that may miss the cache are spread over the sums of the next micro-tile.
        let deliver = inlined(
            #[inline(always)]
            |j: usize| {
                unrolled!(v < H => {
                    let at = v * stride + j * height;
                    // SAFETY: the column is one of the panel's, and is finished.
                    unsafe {
                        let solved = s.load(x.add(at).cast());
                        if let Some(shared) = shared {
                            s.stream(shared.add(at).cast(), solved);
                        }
                        if unpacked.is_some() {
                            store_some(s, origin.wrapping_add(v * down).wrapping_offset(j as isize * across), some(v), solved);
                        }
                    }
                });
            },
        );
        let delivers = !FACTORS && (shared.is_some() || unpacked.is_some());
        let meanwhile = inlined(
            #[inline(always)]
            |round: usize| {
                if delivers && round < width {
                    if left > 0 {
                        deliver(left - width + round);
                    }
                    prefetch_column::<S, T>(source(0, width + round));
                    unrolled!(v < H => { claim_line(packed(v, width + round)) });
                }
            },
        );
        for round in left / round_len::<S>()..width {
            meanwhile(round);
        }

        // SAFETY: by the caller's promise, the columns before `left + cols` can be read and written
        // in every sliver, and so can the rows of L that these columns name.
        unsafe {
            let conjugation = Conjugation { a: false, b: true };
            let a = Rows { first: x.cast_const(), stride: stride as isize, count: H * height };
            let b = Rows { first: l_rows.cast_const(), stride: 0, count: width };
            let mut tile: Tile<S, H> =
                sums::<S, T, H, NEITHER>(s, a, b, left, conjugation, meanwhile);
            let one = s.splat(Real::narrow(1.0));
            unrolled!(j < columns::<S, T>() => {
                if j < cols {
                    unrolled!(v < H => {
                        let given = load_some(s, source(v, j), some(v));
                        tile[j][v] = s.sub_product(given, tile[j][v], one);
                    });
                }
            });
            let mut is_factored = false;
            if const { FACTORS && S::HAS_FMA } && cols == width {
                unrolled!(j < columns::<S, T>() => { s.store(packed(0, j).cast(), tile[j][0]) });
                is_factored = factor_corner(s, l_entry(0, 0), reciprocal(0));
                if is_factored && H == 1 && left % height + width == height {
                    return Ok(());
                }
            }
            'columns: {
                unrolled!(j < columns::<S, T>() => {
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
                            store_some(s, packed(v, j), left % height + width..height, tile[j][v]);
                        }
                    });
                    unrolled!(later < columns::<S, T>() => {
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

/// Factors the square of one micro-tile's width that starts at `corner`, in a sliver, unless that
/// needs more care.
///
/// # Safety
/// The square can be read and written, and so can as many reciprocals as it has columns.
#[inline(always)]
unsafe fn factor_corner<S: Simd, T: Scalar<Real = S::Real>>(
    s: S,
    corner: *mut T,
    reciprocals: *mut T,
) -> bool {
    let entry = move |i: usize, j: usize| corner.wrapping_add(j * lanes::<S, T>() + i);
    s.run(
        #[inline(always)]
        // SAFETY: the caller's promise.
        move || unsafe {
            let mut block = [[T::zero(); corner::ORDER]; corner::ORDER];
            unrolled!(j < columns::<S, T>() => {
                unrolled!(i < columns::<S, T>() => { if i >= j { block[j][i] = *entry(i, j) } });
            });
            let factored = match const { columns::<S, T>() } {
                2 => corner::factor::<T, 2>(block),
                4 => corner::factor::<T, 4>(block),
                _ => corner::factor::<T, 8>(block),
            };
            let Some((block, inverses)) = factored else { return false };
            unrolled!(j < columns::<S, T>() => {
                *reciprocals.add(j) = T::from_real(inverses[j]);
                unrolled!(i < columns::<S, T>() => { if i >= j { *entry(i, j) = block[j][i] } });
            });
            true
        },
    )
}
