//! What the factor objects share.
//!
//! A factorisation writes A as a product of matrices that are easy to apply. Solving, inverting and
//! estimating are the same for all of them: a list of [`Step`]s, reversed or adjoined.

mod determinant;
mod estimate;
mod square;
mod stored;
mod tiled;

pub use determinant::Determinant;
pub use estimate::estimate_rcond;
pub(crate) use estimate::rcond;
pub(crate) use square::square_methods;
pub(crate) use stored::{Stored, conjugate, identity, set_identity};
pub(crate) use tiled::Tiled;
pub use tiled::TiledFactor;

use tilework_dense::{Op, Triangular};

use crate::panel::Order;

/// One matrix that is applied from the left.
#[derive(Clone, Copy)]
pub(crate) enum Step {
    /// A triangle, of the stored entries after an operation.
    Multiply(Triangular<Op>),
    /// Its inverse.
    Solve(Triangular<Op>),
    Swap(Order),
    /// Q or Qᴴ.
    Reflect(Op),
}

impl Step {
    fn inverse(self) -> Self {
        match self {
            Self::Multiply(triangle) => Self::Solve(triangle),
            Self::Solve(triangle) => Self::Multiply(triangle),
            Self::Swap(Order::Forwards) => Self::Swap(Order::Backwards),
            Self::Swap(Order::Backwards) => Self::Swap(Order::Forwards),
            Self::Reflect(op) => Self::Reflect(op.then(Op::ADJOINT)),
        }
    }

    fn adjoint(self) -> Self {
        let adjoint = |a: Triangular<Op>| a.after(Op::ADJOINT).of(a.square.then(Op::ADJOINT));
        match self {
            Self::Multiply(triangle) => Self::Multiply(adjoint(triangle)),
            Self::Solve(triangle) => Self::Solve(adjoint(triangle)),
            unitary => unitary.inverse(),
        }
    }
}

/// What is applied of a matrix A.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// A.
    Multiply,
    /// Aᴴ.
    MultiplyAdjoint,
    /// A⁻¹.
    Solve,
    /// A⁻ᴴ.
    SolveAdjoint,
}

impl Action {
    pub(crate) fn on(self, a: Steps) -> Steps {
        match self {
            Self::Multiply => a,
            Self::MultiplyAdjoint => a.adjoint(),
            Self::Solve => a.inverse(),
            Self::SolveAdjoint => a.inverse().adjoint(),
        }
    }
}

/// A product of up to three steps, in the order in which they are applied.
#[derive(Clone, Copy)]
pub struct Steps([Option<Step>; 3]);

impl Steps {
    /// The product of these, written from left to right.
    pub(crate) fn product(factors: &[Step]) -> Self {
        Self([2, 1, 0].map(|place| factors.get(place).copied()))
    }

    /// L·Lᴴ, where `lower` makes L of the stored entries.
    pub(crate) fn cholesky(lower: Op) -> Self {
        let l = Step::Multiply(Triangular::lower(lower));
        Self::product(&[l, l.adjoint()])
    }

    pub(crate) fn lu() -> Self {
        let (l, u) = (Triangular::lower(Op::NONE).unit(), Triangular::upper(Op::NONE));
        Self::product(&[Step::Swap(Order::Backwards), Step::Multiply(l), Step::Multiply(u)])
    }

    pub(crate) fn qr() -> Self {
        Self::product(&[Step::Reflect(Op::NONE), Step::Multiply(Triangular::upper(Op::NONE))])
    }

    pub(crate) fn upper() -> Self {
        Self::product(&[Step::Multiply(Triangular::upper(Op::NONE))])
    }

    pub(crate) fn inverse(self) -> Self {
        Self([2, 1, 0].map(|place| self.0[place].map(Step::inverse)))
    }

    pub(crate) fn adjoint(self) -> Self {
        Self([2, 1, 0].map(|place| self.0[place].map(Step::adjoint)))
    }

    /// What errors call the result of applying it.
    fn result(self) -> &'static str {
        if self.iter().any(|step| matches!(step, Step::Solve(_))) {
            "the solution"
        } else {
            "the product"
        }
    }

    fn iter(self) -> impl Iterator<Item = Step> {
        self.0.into_iter().flatten()
    }
}
