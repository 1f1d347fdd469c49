//! The BLAS routines of a graph.

use tilework_dense::{Diagonal, Op, Side, Triangle, Triangular};

use super::{Part, check_product, check_solve};
use crate::tiles::{Graph, Tiles, TilesMut};
use crate::{Element, Error, tasks};

impl<'f> Graph<'f, '_> {
    /// C ← α·op(A)·op(B) + β·C.
    pub fn gemm<T: Element>(
        &self,
        alpha: T,
        (a, op_a): (&Tiles<'f, T>, Op),
        (b, op_b): (&Tiles<'f, T>, Op),
        beta: T,
        c: &TilesMut<'f, T>,
    ) -> Result<(), Error> {
        let (a, b) = (a.with(op_a), b.with(op_b));
        check_product(a.shape(), b.shape(), c.shape())?;
        (T::routines().add_product)(self, [alpha, beta], [&a, &b], c);
        Ok(())
    }

    /// C ← α·op(A)·op(A)ᵀ + β·C, in one triangle of C.
    pub fn syrk<T: Element>(
        &self,
        triangle: Triangle,
        alpha: T,
        a: (&Tiles<'f, T>, Op),
        beta: T,
        c: &TilesMut<'f, T>,
    ) -> Result<(), Error> {
        self.gram(triangle, [alpha, beta], a, Op::TRANSPOSE, c)
    }

    /// C ← α·op(A)·op(A)ᴴ + β·C, in one triangle of C.
    pub fn herk<T: Element>(
        &self,
        triangle: Triangle,
        alpha: T::Real,
        a: (&Tiles<'f, T>, Op),
        beta: T::Real,
        c: &TilesMut<'f, T>,
    ) -> Result<(), Error> {
        self.gram(triangle, [alpha, beta].map(T::from_real), a, Op::ADJOINT, c)
    }

    /// B ← α·op(A)⁻¹·B on the left, or α·B·op(A)⁻¹ on the right. A zero on the diagonal of A fails the
    /// graph with [`Error::Singular`].
    pub fn trsm<T: Element>(
        &self,
        side: Side,
        alpha: T,
        (a, op): (Triangular<&Tiles<'f, T>>, Op),
        b: &TilesMut<'f, T>,
    ) -> Result<(), Error> {
        check_solve(side, a.square.shape(), b.shape())?;
        if a.diagonal == Diagonal::Stored {
            self.submit(tasks::nonzero_diagonal(a.square));
        }
        // A product that counts for nothing only scales.
        (T::routines().add_product)(self, [T::zero(), alpha], [b, b], b);
        // B·A⁻¹ is the transpose of A⁻ᵀ·Bᵀ.
        let (op, b) = if side == Side::Left {
            (op, b.clone())
        } else {
            (op.then(Op::TRANSPOSE), b.transposed())
        };
        (T::routines().solve_triangular)(self, a.after(op).of(&a.square.with(op)), &b, Part::Whole);
        Ok(())
    }

    pub(super) fn gram<T: Element>(
        &self,
        triangle: Triangle,
        factors: [T; 2],
        (a, op): (&Tiles<'f, T>, Op),
        mirror: Op,
        c: &TilesMut<'f, T>,
    ) -> Result<(), Error> {
        let a = a.with(op);
        check_product(a.shape(), mirror.pair(a.shape()), c.shape())?;
        // The upper triangle is the lower one of the transpose, which is the product for mirror(A)ᵀ.
        let (a, c) = match triangle {
            Triangle::Lower => (a, c.clone()),
            Triangle::Upper => (a.with(mirror.then(Op::TRANSPOSE)), c.transposed()),
        };
        (T::routines().add_gram)(self, factors, &a, mirror, &c);
        Ok(())
    }
}
