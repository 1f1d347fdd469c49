"""Factorisations of prepared stacks, which both interfaces and the factor objects share."""

from typing import Literal, NamedTuple

import numpy as np

from . import _native
from ._arrays import Array, Order, copied, empty, stacked, triangle
from ._context import context

_NO_PIVOTS = np.empty(0, np.int32)


class Factors(NamedTuple):
    """Square matrices, as their factors."""

    matrix: Array
    kind: Literal["cholesky", "lu", "triangle", "unit triangle"]
    lower: bool = False
    pivots: Array = _NO_PIVOTS

    @property
    def flat_pivots(self) -> Array:
        return np.ascontiguousarray(self.pivots, np.int32).ravel()

    def invertible(self) -> "Factors":
        """Raises if a solve would divide by zero."""
        if self.kind != "unit triangle":
            _native.check_pivots(context(), self.matrix)
        return self

    def solve_in_place(self, b: Array, trans: int = 0) -> Array:
        """Solves with A (0), its transpose (1) or its adjoint (2), broadcast to B's stack."""
        factors, stack = self, b.shape[:-2]
        if self.kind == "lu" and self.pivots.shape[:-1] != stack:
            pivots = np.broadcast_to(self.pivots, stack + self.pivots.shape[-1:])
            factors = factors._replace(pivots=pivots)
        if self.matrix.shape[:-2] != stack:
            factors = factors._replace(matrix=stacked(self.matrix, stack))
        _native.solve(context(), factors, b, trans)
        return b

    def inverse(self) -> Array:
        x = empty(self.matrix.shape, self.matrix.dtype, "C")
        _native.invert(context(), self, x)
        return x

    def rcond(self, norms: list[float] | None = None) -> list[float]:
        """For each matrix. Their 1-norms halve the time."""
        return _native.rcond(context(), self, norms or [])

    def determinant(self) -> tuple[Array, Array, Array]:
        """From LU, in double precision: the values, their signs and their logarithms."""
        values, signs, logarithms = _native.determinant(context(), self)
        if self.matrix.dtype.kind != "c":
            values, signs = values.real.copy(), signs.real.copy()
        stack = self.matrix.shape[:-2]
        return values.reshape(stack), signs.reshape(stack), logarithms.reshape(stack)


def cholesky_in_place(a: Array, lower: bool) -> Factors:
    _native.potrf(context(), a, lower)
    return Factors(a, "cholesky", lower)


def lu_in_place(a: Array) -> Factors:
    return Factors(a, "lu", False, _native.getrf(context(), a).reshape(_diagonal_shape(a)))


class Reflectors(NamedTuple):
    """Matrices as LAPACK's ``geqrf`` leaves them."""

    matrix: Array
    tau: Array

    def q(self, columns: int) -> Array:
        q = empty((*self.matrix.shape[:-1], columns), self.matrix.dtype, "F")
        _native.form_q(context(), self.matrix, self.tau.ravel(), q)
        return q

    def r(self, rows: int, order: Order = "F") -> Array:
        return triangle(copied(self.matrix[..., :rows, :], self.matrix.dtype, order), lower=False)

    def into_r(self, rows: int) -> Array:
        """The same, and the reflectors may be lost."""
        is_whole = rows == self.matrix.shape[-2]
        return triangle(self.matrix, lower=False) if is_whole else self.r(rows)

    def apply_in_place(self, c: Array, adjoint: bool) -> Array:
        _native.apply_q(context(), self.matrix, self.tau.ravel(), c, adjoint)
        return c


def qr_in_place(a: Array) -> Reflectors:
    return Reflectors(a, _native.geqrf(context(), a).reshape(_diagonal_shape(a)))


def _diagonal_shape(a: Array) -> tuple[int, ...]:
    return (*a.shape[:-2], min(a.shape[-2:]))
