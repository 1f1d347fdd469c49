//! Reflectors applied one at a time, which needs no T.
//!
//! A few columns of C stay in cache while the reflectors pass. One pass over them subtracts a
//! reflector's multiples and takes their products with the next, so each entry that is loaded and stored
//! takes two multiply-adds.

use num_traits::{One, Zero};
use tilework_dense::{MatrixMut, MatrixRef, Op, Scalar};

use super::columns::Columns;
use super::dots::DotProducts;
use super::packing::copy;
use super::simd::{Factor, MOST_COLUMNS, MOST_LANES, Mask, SimdOf};
use crate::kernels::Conjugation;
use crate::prefetch::prefetch_far;
use crate::scratch::{with_matrix, with_scratch};

/// Fewer columns than this are taken one by one.
const FEW: usize = 3;
/// Columns up to this long are too short to be summed along, if there are enough to sum across.
const SHORT: usize = 128;
/// The vectors that a row of such columns has.
const ACROSS: usize = 4;

/// As [`Kernels::reflect_each`](crate::Kernels::reflect_each).
pub fn reflect_each<S: SimdOf<T>, T: Scalar>(
    s: S,
    v: MatrixRef<'_, T>,
    tau: &[T],
    op: Op,
    mut c: MatrixMut<'_, T>,
) {
    let (m, n) = (c.rows(), c.cols());
    assert!(v.rows() == m && v.cols() == tau.len() && tau.len() <= m);
    if tau.is_empty() {
        return;
    }
    if m <= SHORT && n >= 2 * S::ENTRIES {
        return by_rows(s, Columns::of(v), tau, op, c);
    }
    let (stride, v) = ((m.div_ceil(S::ENTRIES) | 1) * S::ENTRIES, Columns::of(v));
    with_scratch(stride * S::WIDTH, |room: &mut [T]| {
        let mut left = 0;
        while left < n {
            let count = if n - left < FEW { 1 } else { S::WIDTH.min(n - left) };
            let mut c = c.view_mut().block(0..m, left..left + count);
            for (j, column) in room.chunks_exact_mut(stride).enumerate().take(if count == 1 {
                1
            } else {
                S::WIDTH
            }) {
                match (j < count).then(|| c.view().column(j)) {
                    Some(Some(from)) => run!(s, || load(s, from, column)),
                    Some(None) => (0..stride)
                        .for_each(|i| column[i] = if i < m { c[(i, j)] } else { T::zero() }),
                    None => column.fill(T::zero()),
                }
            }
            let columns = Columns { first: room.as_mut_ptr(), stride: stride as isize, rows: m };
            // SAFETY: the shapes were checked, and the copy has whole vectors of that many columns.
            unsafe {
                if count == 1 {
                    apply::<S, T, 1>(s, v, tau, op, columns)
                } else {
                    apply::<S, T, MOST_COLUMNS>(s, v, tau, op, columns)
                }
            }
            for (j, column) in room.chunks_exact(stride).enumerate().take(count) {
                match c.column_mut(j) {
                    Some(to) => to.copy_from_slice(&column[..m]),
                    None => (0..m).for_each(|i| c[(i, j)] = column[i]),
                }
            }
            left += count;
        }
    });
}

/// Works on transposed strips of C, in which a lane has a column to itself. The shapes have been checked.
fn by_rows<S: SimdOf<T>, T: Scalar>(
    s: S,
    v: Columns<T>,
    tau: &[T],
    op: Op,
    mut c: MatrixMut<'_, T>,
) {
    let (m, n, count, width) = (c.rows(), c.cols(), tau.len(), ACROSS * S::ENTRIES);
    with_matrix(width, m, |mut strip: MatrixMut<'_, T>| {
        for columns in (0..n).step_by(width).map(|left| left..n.min(left + width)) {
            let (len, mut c) = (columns.len(), c.view_mut().block(0..m, columns).transposed());
            if len < width {
                strip.fill(T::zero());
            }
            copy(s, c.view(), strip.view_mut().block(0..len, 0..m));
            let x = strip.as_mut_ptr();
            // SAFETY: the strip has a row of whole vectors for each of V's.
            run!(s, move || unsafe {
                let at = |i: usize, k: usize| x.add(i * width + k * S::ENTRIES).cast();
                let number = |step: usize| if op.transposes { step } else { count - 1 - step };
                let entry = |i: usize, j: usize| {
                    if i > j { *v.at(i, j) } else { T::from_f64((i == j).into()) }
                };
                let mut w = [s.zero(); ACROSS];
                for step in 0..=count {
                    let (last, next) =
                        (number(step.saturating_sub(1)), number(step.min(count - 1)));
                    let mut sums = [s.zero(); ACROSS];
                    let mut pass = inlined!(|i: usize, last: T, next: T| {
                        let (last, next) = (Factor::new(s, last), Factor::new(s, next.conjugate()));
                        unrolled!(k < ACROSS => {
                            let x = last.sub_times(s, s.load(at(i, k)), w[k]);
                            s.store(at(i, k), x);
                            sums[k] = next.add_times(s, sums[k], x);
                        });
                    });
                    // Nothing is subtracted before the first, whose entries may not be finite.
                    let edge = if step == 0 { m } else { last.max(next) + 1 };
                    for i in last.min(next)..edge {
                        pass(i, if step == 0 { T::zero() } else { entry(i, last) }, entry(i, next));
                    }
                    for i in edge..m {
                        pass(i, *v.at(i, last), *v.at(i, next));
                    }
                    let tau = Factor::new(
                        s,
                        if op.transposes { tau[next].conjugate() } else { tau[next] },
                    );
                    unrolled!(k < ACROSS => { w[k] = tau.times(s, sums[k]) });
                }
            });
            copy(s, strip.view().block(0..len, 0..m), c.view_mut());
        }
    });
}

/// Copies a column, and pads its last vector with zeros.
#[inline(always)]
fn load<S: SimdOf<T>, T: Scalar>(s: S, from: &[T], to: &mut [T]) {
    for_vectors!(top, mask in 0..from.len() => {
        // SAFETY: the entries lie within the slice.
        s.copy_to(&mut to[top..], unsafe { s.read(from.as_ptr().add(top), mask) });
    });
}

/// Works on `N` columns, or as many as a micro-tile has if that is fewer.
///
/// # Safety
/// Those columns of C can be written in whole vectors. V has as many rows, and a column for each τ.
unsafe fn apply<S: SimdOf<T>, T: Scalar, const N: usize>(
    s: S,
    v: Columns<T>,
    tau: &[T],
    op: Op,
    c: Columns<T>,
) {
    let (m, count) = (c.rows, tau.len());
    // Q = H₀·H₁·…, so its last reflector acts first.
    let number = move |step: usize| if op.transposes { step } else { count - 1 - step };
    // SAFETY: the caller's promise. Only the lanes of V that lie below its diagonal are read.
    run!(s, move || unsafe {
        let mut units = [S::Real::zero(); 2 * MOST_LANES];
        units[MOST_LANES] = S::Real::one();
        let edge = inlined!(|top: usize, j: usize| {
            let end = S::ENTRIES.min(m - top);
            let start = (j + 1).saturating_sub(top).min(end);
            let below = s.read(v.at(top, j), Mask::Lanes(S::bits(start..end) as u32));
            match j.checked_sub(top).filter(|&lane| lane < S::ENTRIES) {
                Some(lane) => s.add(below, s.copy_from(&units[MOST_LANES - lane * S::PARTS..])),
                None => below,
            }
        });
        let mut w = [Factor::new(s, T::zero()); N];
        for step in 0..=count {
            let [last, next] = [number(step.saturating_sub(1)), number(step.min(count - 1))];
            let (ahead, mut sums) = (number((step + 2).min(count - 1)), DotProducts::new(s));
            let mut pass = inlined!(|top: usize, last: S::Vector, next: S::Vector| {
                unrolled!(j < N => {
                    if j < S::WIDTH {
                        let x = w[j].sub_times(s, s.load(c.at(top, j).cast()), last);
                        s.store(c.at(top, j).cast(), x);
                        sums.add(j, x, next);
                    }
                });
            });
            let mut top = last.min(next) / S::ENTRIES * S::ENTRIES;
            while top < m {
                // Nothing is subtracted before the first, whose entries may not be finite.
                pass(top, if step > 0 { edge(top, last) } else { s.zero() }, edge(top, next));
                top += S::ENTRIES;
                while top > last.max(next) && top + S::ENTRIES <= m {
                    prefetch_far(v.at(top, ahead));
                    let last = if step > 0 { s.load(v.at(top, last).cast()) } else { s.zero() };
                    pass(top, last, s.load(v.at(top, next).cast()));
                    top += S::ENTRIES;
                }
            }
            let dots = sums.totals::<N, 1>(Conjugation { a: false, b: true });
            let tau = if op.transposes { tau[next].conjugate() } else { tau[next] };
            unrolled!(j < N => { w[j] = Factor::new(s, tau * dots[j]) });
        }
    });
}
