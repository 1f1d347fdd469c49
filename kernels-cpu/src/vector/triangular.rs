//! Triangular solves and Cholesky for any shape and strides.

use tilework_dense::{Diagonal, MatrixMut, Scalar, Triangle, Triangular};

use super::blocking::{HEIGHT, blocks, strips};
use super::packing::{Packing, copy, pack, unpack};
use super::simd::SimdOf;
use super::substitution::{factor, solve, triangular_len};
use super::trsv::trsv;
use super::{scalar, unpacked};
use crate::band::Band;
use crate::kernels::{Breakdown, Operand, reciprocal};
use crate::scratch::{with_matrix, with_scratch};
use crate::streaming::{Stores, stream_parts};
use crate::strides::{column, has_contiguous_columns, with_columns};

pub fn potrf<S: SimdOf<T>, T: Scalar>(
    s: S,
    mut a: MatrixMut<'_, T>,
    keep: Option<&mut [T]>,
    stores: Stores,
) -> Result<(), Breakdown> {
    let n = a.rows();
    assert_eq!(n, a.cols(), "the matrix is not square");
    if const { S::HAS_FMA } && n <= scalar::ORDER && run!(s, || scalar::cholesky(&mut a)).is_some()
    {
        let l = Triangular::lower(Operand::new(a.view()).conjugated());
        keep.into_iter().for_each(|keep| pack_triangular(s, l, keep, Stores::Cached));
        return Ok(());
    }
    make_packed::<S, T, _>(n, keep, stores, |l| {
        pack(s, a.view(), Packing::Lower(Band::LOWER), &mut l[..S::packed_len(n, n)]);
        let outcome = factor(s, l, n);
        unpack(s, &l[..S::packed_len(n, n)], Packing::Lower(Band::LOWER), a);
        outcome
    })
}

/// Has `work` make a packed triangular matrix of order `n`, which ends up in `keep`. One that is to
/// be streamed is made in scratch, and the vectors above its diagonal are not copied.
fn make_packed<S: SimdOf<T>, T: Scalar, R>(
    n: usize,
    keep: Option<&mut [T]>,
    stores: Stores,
    work: impl FnOnce(&mut [T]) -> R,
) -> R {
    let (len, height) = (triangular_len::<S, T>(n), S::ENTRIES);
    assert!(keep.as_ref().is_none_or(|keep| keep.len() == len));
    let (kept, streamed) = if stores == Stores::Cached { (keep, None) } else { (None, keep) };
    with_scratch(if kept.is_some() { 0 } else { len }, |scratch| {
        let result = work(kept.unwrap_or(scratch));
        if let Some(into) = streamed {
            let micro_panel = |top| top * n..top * n + n.min(top + height) * height;
            let parts = (0..n).step_by(height).map(micro_panel);
            stream_parts(scratch, into, parts.chain(std::iter::once(len - n..len)));
        }
        result
    })
}

/// Packs an upper matrix with its rows and columns reversed, which makes it a lower one.
pub fn pack_triangular<S: SimdOf<T>, T: Scalar>(
    s: S,
    l: Triangular<Operand<'_, T>>,
    into: &mut [T],
    stores: Stores,
) {
    let entries = match l.triangle {
        Triangle::Lower => l.square,
        Triangle::Upper => l.square.map(|u| u.rows_reversed().cols_reversed()),
    };
    // The packed form solves with its conjugate.
    let (n, conjugate) = (entries.view.rows(), entries.conjugated());
    make_packed::<S, T, _>(n, Some(into), stores, |into| {
        let (triangle, reciprocals) = into.split_at_mut(S::packed_len(n, n));
        pack(s, entries.view, Packing::Lower(Band::STRICTLY_LOWER), triangle);
        if conjugate.is_conjugated {
            triangle.iter_mut().for_each(|entry| *entry = entry.conjugate());
        }
        match l.diagonal {
            Diagonal::Unit => reciprocals.fill(T::one()),
            Diagonal::Stored => (0..n).for_each(|j| {
                let pivot = conjugate.at(j, j);
                reciprocals[j] = reciprocal(pivot).unwrap_or_else(|| T::one().divided(pivot));
            }),
        }
    });
}

/// X is not empty, and the diagonal has safe reciprocals.
pub fn trsm<S: SimdOf<T>, T: Scalar>(
    s: S,
    l: Triangular<Operand<'_, T>>,
    x: MatrixMut<'_, T>,
    mut keep: Option<&mut [T]>,
    stores: Stores,
) {
    let mut x = if l.triangle == Triangle::Upper { x.cols_reversed() } else { x };
    let (m, n) = (x.rows(), x.cols());
    assert!(keep.as_ref().is_none_or(|keep| keep.len() == S::packed_len(m, n)));
    let streams = keep.as_deref().is_some_and(|keep| stores.stream_to(keep));
    let strip_len = if keep.is_some() && !streams { 0 } else { HEIGHT * S::ENTRIES * n };
    let l_len = if l.square.packed.is_some() { 0 } else { triangular_len::<S, T>(n) };
    with_scratch(strip_len + l_len, |scratch| {
        let (scratch, own) = scratch.split_at_mut(strip_len);
        let l = l.square.packed.unwrap_or_else(|| {
            pack_triangular(s, l, own, Stores::Cached);
            own
        });
        for rows in strips(0..m, S::ENTRIES) {
            let len = S::packed_len(rows.len(), n);
            let (packed, streamed) =
                match keep.as_mut().map(|keep| &mut keep[rows.start * n..][..len]) {
                    Some(kept) if !streams => (kept, None),
                    streamed => (&mut scratch[..len], streamed),
                };
            let strip = x.view_mut().block(rows, 0..n);
            if has_contiguous_columns(strip.view()) {
                solve(s, (l, n), packed, Some(strip), streamed);
            } else {
                pack(s, strip.view(), Packing::Whole, packed);
                solve(s, (l, n), packed, None, streamed);
                unpack(s, packed, Packing::Whole, strip);
            }
        }
    });
}

/// The same with no packing, for a small triangle. Nothing, and no change, if it lacks safe reciprocals.
pub fn trsm_unpacked<S: SimdOf<T>, T: Scalar>(
    s: S,
    l: Triangular<Operand<'_, T>>,
    mut x: MatrixMut<'_, T>,
) -> Option<()> {
    if has_contiguous_columns(x.view()) {
        return unpacked::solve::solve(s, l, x);
    }
    let (m, n, most) = (x.rows(), x.cols(), 3 * HEIGHT * S::ENTRIES);
    with_matrix(most.min(m.next_multiple_of(S::ENTRIES)), n, |mut room| {
        for rows in blocks(m, most, S::ENTRIES) {
            let (mut strip, x) =
                (room.view_mut().block(0..rows.len(), 0..n), x.view_mut().block(rows, 0..n));
            copy(s, x.view(), strip.view_mut());
            unpacked::solve::solve(s, l, strip.view_mut())?;
            copy(s, strip.view(), x);
        }
        Some(())
    })
}

/// X ← X·L⁻ᵀ, row by row. The rows or the columns of L are contiguous.
#[inline]
pub fn by_vectors<S: SimdOf<T>, T: Scalar>(
    s: S,
    l: Triangular<Operand<'_, T>>,
    x: MatrixMut<'_, T>,
) {
    with_columns(x.transposed(), |mut x| {
        for j in 0..x.cols() {
            let x = column(&mut x, j);
            // The conjugate of L solves for the conjugate of x.
            let flip = |x: &mut [T]| {
                if T::IS_COMPLEX && l.square.is_conjugated {
                    x.iter_mut().for_each(|x| *x = x.conjugate());
                }
            };
            flip(x);
            trsv(s, l.of(l.square.view), x);
            flip(x);
        }
    });
}
