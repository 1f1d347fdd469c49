//! Working with factors that lie in this process's memory.

use tilework_dense::{Matrix, MatrixMut, MatrixRef, Op, Scalar, Triangle, Triangular};
use tilework_models::Dimensions;
use tilework_runtime::device::Residence;
use tilework_runtime::interrupt::checkpoint;

use super::{Determinant, Form, TiledFactor};
use crate::blas::Part;
use crate::checks::{self, shape};
use crate::operators::{Action, Operator, Operators};
use crate::tiles::{Graph, Terms, Tiles};
use crate::verdict::{Refusal, Trust};
use crate::{Element, Engine, Error, Inertia, Symmetry};

/// The parts of a [`Factorisation`](super::Factorisation). Its methods have LAPACK's manners: they
/// check shapes, and let NaN, infinity and zero pivots go through the arithmetic.
#[derive(Clone, Copy)]
pub struct Factors<'a, T> {
    pub(crate) engine: &'a Engine,
    /// What they stand for.
    pub form: &'static Form,
    /// What has replaced A.
    pub matrix: MatrixRef<'a, T>,
    /// Row `i` was exchanged with row `swaps[i]`, for `i` from 0 up.
    pub swaps: &'a [usize],
    pub(crate) blocks: Option<MatrixRef<'a, T>>,
    pub(crate) residence: Option<&'a [Residence; 2]>,
}

impl<'a, T: Element> Factors<'a, T> {
    /// For a form that has neither swaps nor blocks.
    pub(crate) fn of(engine: &'a Engine, form: &'static Form, matrix: MatrixRef<'a, T>) -> Self {
        Self { engine, form, matrix, swaps: &[], blocks: None, residence: None }
    }

    /// The scalar of each column, if the form has them. They are the diagonals of the blocks.
    pub fn scalars(self) -> Vec<T> {
        let mut scalars = Vec::with_capacity(self.blocks.map_or(0, |blocks| blocks.cols()));
        scalars.extend(self.each_scalar());
        scalars
    }

    /// The same, one by one.
    #[inline]
    pub fn each_scalar(self) -> impl Iterator<Item = T> {
        let blocks = self.blocks.unwrap_or(MatrixRef::from_column(&[]).transposed());
        (0..blocks.rows()).cycle().zip(0..blocks.cols()).map(move |at| blocks[at])
    }

    /// The swaps as an order of the rows: row `i` of the factors is row `permutation[i]` of A.
    pub fn permutation(self) -> Vec<usize> {
        let mut rows = Vec::from_iter(0..self.matrix.rows());
        self.swaps.iter().enumerate().for_each(|(i, &other)| rows.swap(i, other));
        rows
    }

    /// The first pivot that is exactly zero, counted from 1.
    pub fn first_zero(self) -> Option<usize> {
        self.form.algorithm().first_zero(self)
    }

    /// Fails if a solve would divide by zero.
    pub fn check_invertible(self) -> Result<(), Error> {
        self.first_zero().map_or(Ok(()), |index| Err(Error::zero_pivot(index)))
    }

    /// Fails if they are not finite, have grown too much, or have a pivot that `refusal` is for.
    #[inline]
    pub fn judge(self, refusal: Refusal) -> Result<Trust, Error> {
        (T::routines().judge)(self, refusal)
    }

    /// Fails if X, which they have given, shows that a row has drowned in them.
    pub fn check_solution(self, x: MatrixRef<'_, T>) -> Result<(), Error> {
        checks::size("the rows of the solution", x.rows(), self.matrix.cols())?;
        (T::routines().check_solution)(self, x)
    }

    /// That of a square A, in precision `U`.
    pub fn determinant<U: Scalar>(self) -> Result<Determinant<U>, Error> {
        checks::square(shape(self.matrix))?;
        Ok(self.form.algorithm().determinant(self).cast())
    }

    /// That of a Hermitian A, if they tell it and it is not known beforehand.
    pub fn inertia(self) -> Option<Inertia> {
        self.form.algorithm().inertia(self)
    }

    /// An estimate of 1 / (‖A‖₁·‖A⁻¹‖₁), which takes half as long if `norm` gives ‖A‖₁.
    pub fn rcond(self, norm: Option<f64>) -> Result<f64, Error> {
        checks::square(shape(self.matrix))?;
        if self.first_zero().is_some() { Ok(0.0) } else { (T::routines().rcond)(self, norm) }
    }

    /// LAPACK's scaled residual, where `a` is all of the matrix that was factored. That of a large
    /// one is estimated with a random vector.
    pub fn residual(self, a: MatrixRef<'_, T>) -> f64 {
        self.form.algorithm().residual(self, a)
    }

    /// B ← op(A)⁻¹·B, for a square A. After QR it may be tall, as in `gels`.
    #[inline]
    pub fn solve(self, op: Op, b: MatrixMut<'_, T>) -> Result<(), Error> {
        checks::size("the rows of the right-hand side", b.rows(), self.matrix.rows())?;
        let size = Dimensions { vectors: b.cols(), ..Dimensions::of(shape(self.matrix)) };
        if size.is_solve() {
            self.engine.observe::<T>(self.form, size);
        }
        self.form.algorithm().solve(self.on(self.engine.for_solve(b.cols())), op, b)
    }

    /// The same factors under another plan, which has their tile size.
    #[inline]
    pub fn on(self, engine: &'a Engine) -> Self {
        Self { engine, ..self }
    }

    /// Sets all of X to A⁻¹.
    pub fn invert_into(self, mut x: MatrixMut<'_, T>) -> Result<(), Error> {
        let n = checks::square(shape(self.matrix))?;
        checks::size("the rows of the inverse", checks::square(shape(x.view()))?, n)?;
        let Some(how) = self.form.algorithm::<T>().inversion(self.form) else {
            set_identity(&mut x);
            return self.form.algorithm().invert(self, x);
        };
        (T::routines().invert)(self, how, x.view_mut())?;
        if how.part.is_some() {
            Symmetry::Hermitian.mirror(self.form.as_lower(x), |x, _| x);
        }
        Ok(())
    }

    /// B ← op(operators)·B. The transpose and the conjugate are taken through the conjugate of B.
    #[inline]
    pub(crate) fn apply_as(
        self,
        op: Op,
        operators: Operators,
        mut b: MatrixMut<'_, T>,
    ) -> Result<(), Error> {
        if op.transposes == op.conjugates {
            return self.apply(operators.adjoint_if(op), b);
        }
        conjugate(b.view_mut());
        self.apply(operators.adjoint_if(op), b.view_mut()).map(|()| conjugate(b))
    }

    /// B ← operators·B.
    #[inline]
    pub(crate) fn apply(self, operators: Operators, b: MatrixMut<'_, T>) -> Result<(), Error> {
        (T::routines().apply)(self, operators, b)
    }

    /// What [`Factors::apply`] calls, compiled once for each precision.
    pub(crate) fn apply_compiled(
        factors: Factors<'_, T>,
        operators: Operators,
        b: MatrixMut<'_, T>,
    ) -> Result<(), Error> {
        let Some(b) = factors.apply_untiled(operators, b)? else { return Ok(()) };
        let engine = factors.engine;
        engine.for_vectors(b.cols()).run_for::<T, _>(shape(b.view()), |flow| {
            TiledFactor::lend(flow, factors)?.apply(flow, operators, &flow.tiles_mut(b)?)
        })
    }

    /// Solves with some triangles in turn, each on a part of X. This is how inverses skip zeros.
    pub(crate) fn substitute(
        self,
        solves: &[(Triangular<Op>, Part)],
        mut x: MatrixMut<'_, T>,
    ) -> Result<(), Error> {
        if self.engine.is_direct(x.rows()) {
            return self.engine.directly(|kernels| {
                for &(a, _) in solves {
                    self.apply_one(kernels, (Action::Solve, Operator::Triangle(a)), x.view_mut());
                }
            });
        }
        self.engine.run_for::<T, _>(shape(x.view()), |flow| {
            let (tiles, x) = (self.lend_matrix(flow)?, flow.tiles_mut(x)?);
            for &(a, part) in solves {
                (T::routines().solve_triangular)(flow, a.of(&tiles.with(a.square)), &x, part);
            }
            Ok(())
        })
    }

    /// The inverse of a lower triangle, with zeros above it.
    pub(crate) fn inverse_of_lower(self, l: Op) -> Result<Matrix<T>, Error> {
        let mut x = identity(self.matrix.rows(), self.matrix.rows())?;
        self.substitute(&[(Triangular::lower(l), Part::Lower)], x.view_mut()).map(|()| x)
    }

    /// Lends a graph the matrix. A GPU keeps the tiles that were factored, which for an upper
    /// triangle are those of the transpose.
    pub(super) fn lend_matrix(self, flow: &Graph<'a, '_>) -> Result<Tiles<'a, T>, Error> {
        let (residence, part) = (self.residence.map(|both| &both[0]), self.form.kind.part);
        if residence.is_some() && part == Some(Triangle::Upper) {
            let terms = Terms { residence, ..self.form.terms() };
            return Ok(flow.lend(self.matrix.transposed().into(), terms)?.with(Op::TRANSPOSE));
        }
        flow.lend(self.matrix.into(), Terms { part, residence, ..Terms::default() })
    }
}

/// Ones on the diagonal.
pub(crate) fn identity<T: Element>(rows: usize, cols: usize) -> Result<Matrix<T>, Error> {
    let mut x = Matrix::try_zeros(rows, cols)?;
    (0..rows.min(cols)).for_each(|i| x[(i, i)] = T::one());
    Ok(x)
}

pub(crate) fn set_identity<T: Element>(x: &mut MatrixMut<'_, T>) {
    // In strips, since the first touch of a large matrix takes a second.
    const STRIP: usize = 64;
    let mut lines =
        if x.view().col_stride() == 1 { x.view_mut().transposed() } else { x.view_mut() };
    let [len, count] = checks::shape(lines.view());
    for first in (0..count).step_by(STRIP) {
        checkpoint();
        lines.view_mut().block(0..len, first..count.min(first + STRIP)).fill(T::zero());
    }
    (0..x.rows().min(x.cols())).for_each(|i| x[(i, i)] = T::one());
}

fn conjugate<T: Element>(mut x: MatrixMut<'_, T>) {
    if T::IS_COMPLEX {
        x.update(|_, _, x| x.conjugate());
    }
}
