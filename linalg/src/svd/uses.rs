//! What follows from the singular values: the rank, and the pseudo-inverse.

use num_traits::Float;
use tilework_dense::{MatrixMut, Op, Real, Scalar, Triangle};

use super::{Vectors, svd};
use crate::checks::{self, shape};
use crate::eigh::{Request, Subset, eigh};
use crate::unit::Unit;
use crate::{Element, Engine, Error, blas};

/// A singular value counts if it exceeds `absolute` plus `relative` times the largest.
#[derive(Clone, Copy)]
pub struct CutOff {
    /// In the units of the matrix.
    pub absolute: f64,
    /// A share of the largest.
    pub relative: f64,
}

impl CutOff {
    /// A relative one for a matrix of this shape. By default it is max(m, n)·ε, as in NumPy and SciPy.
    pub fn new<T: Scalar>([m, n]: [usize; 2], tolerance: Option<f64>) -> Result<Self, Error> {
        checks::magnitude("tolerance", tolerance)?;
        Ok(Self {
            absolute: 0.0,
            relative: tolerance.unwrap_or(m.max(n) as f64 * T::Real::epsilon().widen()),
        })
    }

    /// The places of the values whose sizes count.
    pub fn places<R: Real>(self, values: &[R]) -> impl Iterator<Item = usize> {
        let size = |value: &R| value.abs().widen();
        let least =
            (self.absolute + self.relative * values.iter().map(size).fold(0.0, f64::max)).max(0.0);
        (0..values.len()).filter(move |&k| size(&values[k]) > least)
    }
}

/// Sets X = V·Σ⁻¹·Uᴴ, over the singular values that count, and gives their number. It spoils `a`. If that is
/// `hermitian`, one triangle is read, and the engine is that of `eigh`.
pub fn pseudo_inverse<T: Element>(
    engine: &Engine,
    (mut a, hermitian): (MatrixMut<'_, T>, Option<Triangle>),
    cut_off: CutOff,
    mut x: MatrixMut<'_, T>,
) -> Result<usize, Error> {
    // A singular value, or its reciprocal, may be out of range although no entry of the result is.
    let ([m, n], unit) = (shape(a.view()), Unit::of(engine.kernels(), (a.view(), hermitian), 0)?);
    unit.divide_matrix((a.view_mut(), hermitian), false);
    let (mut u, values, mut v) = match hermitian {
        Some(triangle) => {
            let (values, u) =
                eigh(engine, a, &Request { triangle, subset: Subset::All, has_vectors: true })?
                    .into_parts();
            (engine.copy_of(u.view())?, values, u)
        }
        None => svd(engine, a, [Vectors::Thin; 2])?.into_parts(),
    };
    let mut rank = 0;
    for k in (CutOff { absolute: unit.divide(cut_off.absolute), ..cut_off }).places(&values) {
        u.as_mut_slice().copy_within(k * m..(k + 1) * m, rank * m);
        (0..n).for_each(|i| v[(i, rank)] = v[(i, k)].divided(T::from_real(values[k])));
        rank += 1;
    }
    let operands =
        [(v.view().block(0..n, 0..rank), Op::NONE), (u.view().block(0..m, 0..rank), Op::ADJOINT)];
    blas::gemm(&engine.untraced(), [T::one(), T::zero()], operands, x.view_mut())?;
    unit.divide_matrix((x.view_mut(), None), false);
    checks::finite("the pseudo-inverse", x.view()).map(|()| rank)
}
