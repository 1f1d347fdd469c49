"""Factorisations of prepared stacks, which both interfaces and the factor objects share."""

from typing import Literal, NamedTuple

import numpy as np

from . import _native
from ._arrays import Array, Order, copied, empty, stacked, triangle
from ._context import context
from ._systems import split_determinant

_NO_PIVOTS = np.empty(0, np.int32)


class Factors(NamedTuple):
    """Square matrices, as their factors."""

    matrix: Array
    kind: Literal["cholesky", "lu", "triangle", "unit triangle"]
    lower: bool = False
    pivots: Array = _NO_PIVOTS

    @property
    def pivot_columns(self) -> Array:
        return stacked(np.require(self.pivots, np.int32, "A")[..., None], self.matrix.shape[:-2])

    def judge(self, like_lapack: bool = False) -> bool:
        """Raises for growth, and for a pivot that is zero or only rounding error. ``like_lapack``,
        the last counts only where LAPACK's would mostly be zero. Tells whether each solution has
        to be checked."""
        return _native.judge(context(), self, like_lapack)

    def check_solution(self, x: Array) -> None:
        """Raises if it shows that a row has drowned in the factors."""
        _native.check_solution(context(), self, x)

    def invertible(self) -> "Factors":
        """Raises if a solve would divide by zero."""
        if self.kind != "unit triangle":
            _native.check_pivots(context(), self.matrix)
        return self

    def solve_in_place(self, b: Array, trans: int = 0) -> Array:
        """Solves with A (0), its transpose (1) or its adjoint (2), broadcast to B's stack."""
        _native.solve(context(), self._replace(matrix=stacked(self.matrix, b.shape[:-2])), b, trans)
        return b

    def inverse(self) -> Array:
        x = empty(self.matrix.shape, self.matrix.dtype, "C")
        _native.invert(context(), self, x)
        return x

    def rcond(self) -> float:
        """Of one matrix."""
        return _native.rcond(context(), self)

    def determinant(self) -> tuple[Array, Array, Array]:
        """From LU, in double precision: the values, their signs and their logarithms."""
        parts = np.empty((*self.matrix.shape[:-2], 1, 3), np.complex128)
        _native.determinant_of_lu(context(), self, parts)
        return split_determinant(parts, self.matrix)


def cholesky_in_place(a: Array, lower: bool) -> Factors:
    _native.potrf(context(), a, lower)
    return Factors(a, "cholesky", lower)


def lu_in_place(a: Array) -> Factors:
    pivots = np.empty(_diagonal_shape(a), np.int32)
    _native.getrf(context(), a, pivots[..., None])
    return Factors(a, "lu", False, pivots)


class Reflectors(NamedTuple):
    """Matrices as LAPACK's ``geqrf`` leaves them."""

    matrix: Array
    tau: Array

    def judge(self) -> bool:
        """As for ``Factors``."""
        return _native.judge_qr(context(), self.matrix, self.tau[..., None], None)

    def check_solution(self, x: Array) -> None:
        """As for ``Factors``."""
        _native.judge_qr(context(), self.matrix, self.tau[..., None], x)

    def q(self, columns: int) -> Array:
        q = empty((*self.matrix.shape[:-1], columns), self.matrix.dtype, "F")
        _native.form_q(context(), self.matrix, self.tau[..., None], q)
        return q

    def r(self, rows: int, order: Order = "F") -> Array:
        return triangle(copied(self.matrix[..., :rows, :], self.matrix.dtype, order), lower=False)

    def into_r(self, rows: int) -> Array:
        """The same, and the reflectors may be lost."""
        is_whole = rows == self.matrix.shape[-2]
        return triangle(self.matrix, lower=False) if is_whole else self.r(rows)

    def apply_in_place(self, c: Array, adjoint: bool) -> Array:
        _native.apply_q(context(), self.matrix, self.tau[..., None], c, adjoint)
        return c


def qr_in_place(a: Array) -> Reflectors:
    tau = np.empty(_diagonal_shape(a), a.dtype)
    _native.geqrf(context(), a, tau[..., None])
    return Reflectors(a, tau)


def _diagonal_shape(a: Array) -> tuple[int, ...]:
    return (*a.shape[:-2], min(a.shape[-2:]))
