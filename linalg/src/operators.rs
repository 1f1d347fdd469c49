//! A matrix as a product of others that are easy to apply.
//!
//! Every factorisation writes A so. Solving with it, multiplying by it and estimating its norm are
//! then the same for all of them: the product, inverted or adjoined.

use tilework_dense::{Diagonal, Op, Triangle, Triangular};

use crate::panel::Order;

/// One matrix of a product, after an [`Op`].
#[derive(Clone, Copy)]
pub(crate) enum Operator {
    /// A triangle of the stored entries.
    Triangle(Triangular<Op>),
    /// The P of A = P·L·U, which undoes the row swaps.
    Permutation(Op),
    /// What is particular to the routine, such as Q.
    Own(Op),
}

/// Whether an operator is applied, or its inverse.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Action {
    Multiply,
    Solve,
}

impl Operator {
    pub const fn lower(op: Op, diagonal: Diagonal) -> Self {
        Self::Triangle(Triangular { square: op, triangle: Triangle::Lower, diagonal })
    }

    pub const fn upper(op: Op, diagonal: Diagonal) -> Self {
        Self::Triangle(Triangular { square: op, triangle: Triangle::Upper, diagonal })
    }

    fn adjoint(self) -> Self {
        match self {
            Self::Triangle(a) => {
                Self::Triangle(a.after(Op::ADJOINT).of(a.square.then(Op::ADJOINT)))
            }
            Self::Permutation(op) => Self::Permutation(op.then(Op::ADJOINT)),
            Self::Own(op) => Self::Own(op.then(Op::ADJOINT)),
        }
    }
}

impl Action {
    /// What does this to a unitary matrix after `op`.
    pub fn on_unitary(self, op: Op) -> Op {
        if self == Self::Solve { op.then(Op::ADJOINT) } else { op }
    }

    /// The order in which the swaps are made, to do this with a permutation after `op`.
    pub fn order_of_swaps(self, op: Op) -> Order {
        if self.on_unitary(op).transposes { Order::Forwards } else { Order::Backwards }
    }
}

/// A product of any number of operators, or its inverse or adjoint.
#[derive(Clone, Copy)]
pub struct Operators {
    /// From left to right.
    list: &'static [Operator],
    /// Whether it is the inverse of that.
    pub is_inverse: bool,
    /// Whether it is the adjoint.
    pub is_adjoint: bool,
}

impl Operators {
    /// The upper triangle.
    pub const UPPER: Self = Self::of(&[Operator::upper(Op::NONE, Diagonal::Stored)]);
    /// The lower one, with ones on its diagonal.
    pub const UNIT_LOWER: Self = Self::of(&[Operator::lower(Op::NONE, Diagonal::Unit)]);
    /// The operator that is particular to the routine.
    pub const OWN: Self = Self::of(&[Operator::Own(Op::NONE)]);

    pub(crate) const fn of(list: &'static [Operator]) -> Self {
        Self { list, is_inverse: false, is_adjoint: false }
    }

    /// Its inverse.
    #[must_use]
    pub const fn inverse(self) -> Self {
        Self { is_inverse: !self.is_inverse, ..self }
    }

    /// Its adjoint.
    #[must_use]
    pub const fn adjoint(self) -> Self {
        Self { is_adjoint: !self.is_adjoint, ..self }
    }

    /// Its adjoint, if `op` transposes.
    #[must_use]
    pub const fn adjoint_if(self, op: Op) -> Self {
        Self { is_adjoint: self.is_adjoint != op.transposes, ..self }
    }

    /// From left to right, before any inverse or adjoint.
    #[inline]
    pub(crate) fn list(self) -> &'static [Operator] {
        self.list
    }

    /// The leftmost of the list, if that is the routine's own.
    pub(crate) fn leading_own(self) -> Option<Self> {
        matches!(self.list, [Operator::Own(_), ..]).then(|| Self::of(&self.list[..1]))
    }

    /// What is done to a matrix on its right, in turn.
    #[inline(always)]
    pub(crate) fn iter(self) -> impl Iterator<Item = (Action, Operator)> {
        (0..self.list.len()).map(move |step| self.at(step))
    }

    /// One of those.
    #[inline(always)]
    pub(crate) fn at(self, step: usize) -> (Action, Operator) {
        let Self { list, is_inverse, is_adjoint } = self;
        let operator = list[if is_inverse == is_adjoint { list.len() - 1 - step } else { step }];
        let action = if is_inverse { Action::Solve } else { Action::Multiply };
        (action, if is_adjoint { operator.adjoint() } else { operator })
    }
}
