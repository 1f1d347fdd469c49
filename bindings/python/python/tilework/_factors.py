"""Factorisations of prepared stacks, which both interfaces and the factor objects share."""

from typing import NamedTuple

import numpy as np

from . import _native
from ._arrays import Array, Order, as_columns, copied, empty, stacked, triangle
from ._context import context
from ._systems import split_determinant

_NONE = np.empty(0, np.int32)


class Factors(NamedTuple):
    """Matrices as their factors: the parts that a factorisation has in Rust, and when saved."""

    matrix: Array
    form: str
    pivots: Array = _NONE
    scalars: Array = _NONE
    # Only for a matrix that never changes.
    kept: _native.Kept | None = None

    @property
    def pivot_columns(self) -> Array:
        return self._columns(self.pivots, np.dtype(np.int32))

    @property
    def scalar_columns(self) -> Array:
        return self._columns(self.scalars, self.matrix.dtype)

    def _columns(self, values: Array, dtype: np.dtype[np.generic]) -> Array:
        stack = self.matrix.shape[:-2]
        if values is _NONE:
            return np.empty((*stack, 0, 1), dtype)
        return stacked(np.require(values, dtype, "A")[..., None], stack)

    def judge(self, like_lapack: bool = False) -> bool:
        """Raises for growth, and for a pivot that is zero or only rounding error. ``like_lapack``,
        the last counts only where LAPACK's would mostly be zero. Tells whether each solution has
        to be checked."""
        return _native.judge(context(), self, like_lapack)

    def check_solution(self, x: Array) -> None:
        """Raises if it shows that a row has drowned in the factors."""
        _native.check_solution(context(), self, x)

    def check_pivots(self) -> None:
        """Raises if a solve would divide by zero."""
        _native.check_pivots(context(), self)

    def solve_in_place(self, b: Array, trans: int = 0) -> Array:
        """Solves with A (0), its transpose (1) or its adjoint (2), broadcast to B's stack."""
        as_columns(self.matrix, b, lambda x: _native.solve(context(), self, x, trans))
        return b

    def inverse(self) -> Array:
        x = empty(self.matrix.shape, self.matrix.dtype, "C")
        _native.invert(context(), self, x)
        return x

    def rcond(self) -> float:
        """Of one matrix."""
        return _native.rcond(context(), self)

    def determinant(self) -> tuple[Array, Array, Array]:
        """In double precision: the values, their signs and their logarithms."""
        parts = np.empty((*self.matrix.shape[:-2], 1, 3), np.complex128)
        _native.determinant_of_factors(context(), self, parts)
        return split_determinant(parts, self.matrix)

    def permutation(self) -> Array:
        """Row ``i`` of the factors' product is row ``permutation[i]`` of A."""
        rows = np.empty(self.matrix.shape[:-1], np.int32)
        _native.permutation(context(), self, rows[..., None])
        return rows.astype(np.intp)

    def d(self) -> Array:
        """Of LDLᵀ, with its zeros."""
        d, k = np.zeros(self.matrix.shape, self.matrix.dtype), np.arange(self.matrix.shape[-1])
        below = self.scalars[..., :-1]
        d[..., k, k], d[..., k[1:], k[:-1]] = self.matrix[..., k, k], below
        d[..., k[:-1], k[1:]] = below.conj() if self.form == ldl_form(hermitian=True) else below
        return d

    def into_unit_lower(self) -> Array:
        """L, in place of the factors."""
        k = np.arange(min(self.matrix.shape[-2:]))
        self.matrix[..., k, k] = 1
        return triangle(self.matrix, lower=True)

    def q(self, columns: int) -> Array:
        """This and the rest are for QR."""
        q = empty((*self.matrix.shape[:-1], columns), self.matrix.dtype, "F")
        _native.apply_q(context(), self, q, None)
        return q

    def apply_q_in_place(self, c: Array, adjoint: bool) -> Array:
        _native.apply_q(context(), self, c, adjoint)
        return c

    def r(self, rows: int, order: Order = "F") -> Array:
        return triangle(copied(self.matrix[..., :rows, :], self.matrix.dtype, order), lower=False)

    def into_r(self, rows: int) -> Array:
        """The same, and the reflectors may be lost."""
        is_whole = rows == self.matrix.shape[-2]
        return triangle(self.matrix, lower=False) if is_whole else self.r(rows)


def cholesky_form(lower: bool) -> str:
    return "cholesky-lower" if lower else "cholesky-upper"


def cholesky_in_place(a: Array, lower: bool) -> Factors:
    return _in_place(Factors(a, cholesky_form(lower)))


def lu_in_place(a: Array) -> Factors:
    return _in_place(Factors(a, "lu", np.empty(_diagonal_shape(a), np.int32)))


def ldl_form(hermitian: bool) -> str:
    return "ldl-hermitian-lower" if hermitian else "ldl-symmetric-lower"


def ldl_in_place(a: Array, hermitian: bool) -> Factors:
    shape = _diagonal_shape(a)
    pivots, below = np.empty(shape, np.int32), np.empty(shape, a.dtype)
    return _in_place(Factors(a, ldl_form(hermitian), pivots, below))


def qr_in_place(a: Array) -> Factors:
    return _in_place(Factors(a, "qr", scalars=np.empty(_diagonal_shape(a), a.dtype)))


def pivoted_qr_in_place(a: Array) -> tuple[Factors, Array]:
    """The factors, and which column of A each of theirs is."""
    scalars, order = (
        np.empty(_diagonal_shape(a), a.dtype),
        np.empty(a.shape[:-2] + a.shape[-1:], np.int32),
    )
    _native.qr_pivoted(context(), a, scalars[..., None], order[..., None])
    return Factors(a, "qr", scalars=scalars), order


def _in_place(factors: Factors) -> Factors:
    kept = _native.factor(context(), factors)
    return factors if kept is None else factors._replace(kept=kept)


def _diagonal_shape(a: Array) -> tuple[int, ...]:
    return (*a.shape[:-2], min(a.shape[-2:]))
