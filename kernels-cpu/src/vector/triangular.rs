//! Triangular solves and Cholesky for any shape and strides.

use tilework_dense::{Diagonal, MatrixMut, Scalar, Triangle, Triangular};

use super::gemm::THIN;
use super::simd::{Simd, lanes};
use super::slivers::{pack, packed_len, unpack};
use super::substitute::{factor, solve, triangular_len};
use super::sums::{HEIGHT, next_height};
use super::{Vectorised, corner};
use crate::band::Band;
use crate::kernels::{has_safe_reciprocals, order};
use crate::plain;
use crate::sharing::{copy_over_shared, streams_to};
use crate::strides::has_contiguous_columns;
use crate::{Breakdown, Operand, with_scratch};

pub fn potrf<S: Simd, T: Scalar<Real = S::Real>>(
    s: S,
    mut a: MatrixMut<'_, T>,
    keep: Option<&mut [T]>,
    streams: bool,
) -> Result<(), Breakdown> {
    let n = a.rows();
    assert_eq!(n, a.cols(), "the matrix is not square");
    if const { S::HAS_FMA }
        && n <= corner::ORDER
        && s.run(
            #[inline(always)]
            || corner::cholesky(&mut a),
        )
        .is_some()
    {
        let l = Triangular::lower(Operand::new(a.view()).conjugated());
        keep.into_iter().for_each(|keep| pack_triangular(s, l, keep));
        return Ok(());
    }
    let work = |l: &mut [T]| {
        let slivers = packed_len::<S, T>(n, n);
        pack(s, a.view(), Band::LOWER, &mut l[..slivers]);
        let outcome = factor(s, l, n);
        unpack(s, &l[..slivers], Band::LOWER, a);
        outcome
    };
    match keep {
        Some(keep) if streams => {
            with_scratch(keep.len(), |l| work(l).map(|()| share_triangular::<S, T>(l, n, keep)))
        }
        Some(keep) => work(keep),
        None => with_scratch(triangular_len::<S, T>(n), work),
    }
}

/// Copies a packed triangular matrix, but for the vectors above its diagonal.
pub fn share_triangular<S: Simd, T: Scalar>(l: &[T], order: usize, into: &mut [T]) {
    let (height, slivers) = (lanes::<S, T>(), packed_len::<S, T>(order, order));
    let parts = (0..order)
        .step_by(height)
        .map(|top| top * order..top * order + order.min(top + height) * height);
    copy_over_shared(l, into, parts.chain(std::iter::once(slivers..l.len())));
}

/// Packs an upper matrix with its rows and columns reversed, which makes it a lower one.
pub fn pack_triangular<S: Simd, T: Scalar<Real = S::Real>>(
    s: S,
    l: Triangular<Operand<'_, T>>,
    into: &mut [T],
) {
    let entries = match l.triangle {
        Triangle::Lower => l.square,
        Triangle::Upper => l.square.map(|u| u.rows_reversed().cols_reversed()),
    };
    let n = entries.view.rows();
    assert_eq!(into.len(), triangular_len::<S, T>(n));
    let (slivers, reciprocals) = into.split_at_mut(packed_len::<S, T>(n, n));
    // The packed form solves with its conjugate.
    let conjugate = entries.conjugated();
    pack(s, entries.view, Band::STRICTLY_LOWER, slivers);
    if conjugate.is_conjugated {
        slivers.iter_mut().for_each(|entry| *entry = entry.conjugate());
    }
    match l.diagonal {
        Diagonal::Unit => reciprocals.fill(T::one()),
        Diagonal::Stored => {
            (0..n).for_each(|j| reciprocals[j] = T::one().divided(conjugate.at(j, j)))
        }
    }
}

pub fn trsm<S: Simd, T: Scalar<Real = S::Real>>(
    s: S,
    l: Triangular<Operand<'_, T>>,
    mut x: MatrixMut<'_, T>,
    keep: Option<&mut [T]>,
    streams: bool,
) {
    let (m, n) = (x.rows(), order(l, &x));
    assert!(keep.is_none() || l.triangle == Triangle::Lower, "only a lower solve keeps its result");
    if m <= THIN || n == 0 || !has_safe_reciprocals(l) {
        plain::trsm(&Vectorised::<S>(s), l, x.view_mut());
        keep.map(|keep| pack(s, x.view(), Band::ALL, keep));
        return;
    }
    let x = if l.triangle == Triangle::Upper { x.cols_reversed() } else { x };
    match l.square.packed {
        Some(packed) => by_panels(s, packed, x, keep, streams),
        None => with_scratch(triangular_len::<S, T>(n), |packed| {
            pack_triangular(s, l, packed);
            by_panels(s, packed, x, keep, streams);
        }),
    }
}

fn by_panels<S: Simd, T: Scalar<Real = S::Real>>(
    s: S,
    l: &[T],
    mut x: MatrixMut<'_, T>,
    mut keep: Option<&mut [T]>,
    streams: bool,
) {
    let (m, n, height) = (x.rows(), x.cols(), lanes::<S, T>());
    assert!(keep.as_ref().is_none_or(|keep| keep.len() == packed_len::<S, T>(m, n)));
    let streams = streams && keep.as_deref().is_some_and(streams_to);
    with_scratch(if keep.is_some() && !streams { 0 } else { HEIGHT * height * n }, |scratch| {
        let mut top = 0;
        while top < m {
            let rows = next_height((m - top).div_ceil(height)) * height;
            let (packed, shared) = match keep.as_mut().map(|keep| &mut keep[top * n..][..rows * n])
            {
                Some(kept) if !streams => (kept, None),
                shared => (&mut scratch[..rows * n], shared),
            };
            let panel = x.view_mut().block(top..m.min(top + rows), 0..n);
            if has_contiguous_columns(panel.view()) {
                solve(s, (l, n), packed, Some(panel), shared);
            } else {
                pack(s, panel.view(), Band::ALL, packed);
                solve(s, (l, n), packed, None, shared);
                unpack(s, packed, Band::ALL, panel);
            }
            top += rows;
        }
    });
}
