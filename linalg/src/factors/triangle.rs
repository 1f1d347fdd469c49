//! A triangular matrix, which is its own factorisation.

use tilework_dense::{Diagonal, MatrixMut, MatrixRef, Op, Triangle, Triangular};
use tilework_models::Routine;

use super::{Algorithm, Factors, Form, Kind, Parts, TiledParts};
use crate::blas::Part;
use crate::checks::{self, NonFinite};
use crate::operators::{Operator, Operators};
use crate::tiles::Graph;
use crate::verdict::ErrorModel;
use crate::{Element, Engine, Error};

struct Unchanged(Diagonal);

macro_rules! form {
    ($name:literal, $operator:ident, $triangle:ident, $diagonal:ident, $to_upper:ident) => {
        Form {
            // Its solves are almost all products of square tiles, as Cholesky is.
            routine: Routine::Cholesky,
            kind: Kind {
                title: "a triangle",
                name: ($name, u32::MAX),
                part: Some(Triangle::$triangle),
                has_swaps: false,
                has_scalars: false,
            },
            symmetry: None,
            product: Operators::of(&[Operator::$operator(Op::NONE, Diagonal::$diagonal)]),
            lower: Operators::of(&[]),
            upper: Operators::of(&[Operator::upper(Op::$to_upper, Diagonal::$diagonal)]),
            errors: ErrorModel::Triangle,
            algorithm: &Unchanged(Diagonal::$diagonal),
        }
    };
}

pub(super) static FORMS: [[Form; 2]; 2] = [
    [
        form!("lower", lower, Lower, Stored, TRANSPOSE),
        form!("unit-lower", lower, Lower, Unit, TRANSPOSE),
    ],
    [form!("upper", upper, Upper, Stored, NONE), form!("unit-upper", upper, Upper, Unit, NONE)],
];

/// The form of such a triangle. It is judged as the R of some matrix.
pub fn triangle<A>(a: Triangular<A>) -> &'static Form {
    &FORMS[usize::from(a.triangle == Triangle::Upper)][usize::from(a.diagonal == Diagonal::Unit)]
}

impl<'a, T: Element> Factors<'a, T> {
    /// The upper triangle of a square matrix.
    pub(crate) fn upper(engine: &'a Engine, r: MatrixRef<'a, T>) -> Self {
        Self::of(engine, triangle(Triangular::upper(())), r)
    }
}

impl<T: Element> Algorithm<T> for Unchanged {
    fn submit<'f>(&self, _: &Graph<'f, '_>, _: TiledParts<'_, 'f, T>) -> Result<(), Error> {
        Ok(())
    }

    fn factor_directly(&self, _: &Engine, _: Parts<'_, T>, _: NonFinite) -> Result<(), Error> {
        Ok(())
    }

    fn residual(&self, factors: Factors<'_, T>, a: MatrixRef<'_, T>) -> f64 {
        tilework_testing::difference(a, factors.matrix)
    }

    fn first_zero(&self, factors: Factors<'_, T>) -> Option<usize> {
        checks::first_zero(factors.matrix).filter(|_| self.0 == Diagonal::Stored)
    }

    fn invert(&self, factors: Factors<'_, T>, x: MatrixMut<'_, T>) -> Result<(), Error> {
        let is_lower = factors.form.kind.part == Some(Triangle::Lower);
        let op = if is_lower { Op::NONE } else { Op::TRANSPOSE };
        let lower = Triangular { diagonal: self.0, ..Triangular::lower(op) };
        factors.substitute(&[(lower, Part::Lower)], op.target(x))
    }
}
