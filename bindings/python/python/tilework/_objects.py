"""Factors that are kept and used many times."""

import contextlib
import copy
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import ArrayLike

from . import _arrays, _native
from ._arrays import Array
from ._context import context
from ._errors import SingularError
from ._factors import Factors, cholesky_in_place, ldl_form, ldl_in_place, lu_in_place, qr_in_place
from .numpy import SlogdetResult

_FORMAT = 1
_STORED = {"_matrix": "matrix", "_pivots": "pivots", "_tau": "tau", "_subdiagonal": "subdiagonal"}
_NOT_STORED = ("_locks", "_verdict", "_kept", "_checks_pivots")

_Self = TypeVar("_Self", bound="_Factor")


class _Factor:
    """One matrix's factors. They can be pickled, and shared between threads."""

    _matrix: Array
    _checks_pivots = True
    # A weak reference to the array that was judged, and the error that it raises, or else
    # whether each of its solutions has to be checked.
    _verdict: tuple["weakref.ref[Array]", LinAlgError | bool] | None = None
    # The same for the array that GPUs keep, and what makes them.
    _kept: tuple["weakref.ref[Array]", _native.Kept] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """That of A."""
        return self._matrix.shape

    @property
    def dtype(self) -> _arrays.DType:
        """That of the factors."""
        return self._matrix.dtype

    def __repr__(self) -> str:
        return f"<tilework.{type(self).__name__} of a {self.shape} matrix of {self.dtype}>"

    def __getstate__(self) -> dict[str, Any]:
        return {"format": _FORMAT} | {
            _STORED.get(name, name): value
            for name, value in vars(self).copy().items()
            if name not in _NOT_STORED
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        if (found := state.get("format")) != _FORMAT:
            raise ValueError(f"the factor's format is {found}, and this tilework reads {_FORMAT}")
        state = {name: value for name, value in state.items() if name != "format"}
        for attribute, name in _STORED.items():
            if name in state:
                # It may come from another machine, or lie anywhere in a buffer.
                array = state.pop(name)
                state[attribute] = np.require(array, array.dtype.newbyteorder("="), "A")
        vars(self).update(state)

    def _factors(self) -> Factors:
        raise NotImplementedError

    def _staying(self, factors: Factors) -> Factors:
        """The same factors, which GPUs keep for as long as they are this object's."""
        kept = self._kept
        if kept is None or kept[0]() is not factors.matrix:
            self._kept = kept = weakref.ref(factors.matrix), factors.kept or _native.Kept()
        return factors._replace(kept=kept[1])

    def without_pivot_check(self: _Self) -> _Self:
        """The same factors, which solve and invert unless a pivot is exactly zero.

        Inverse iteration needs this: it wants only the direction of a solution, and that is right
        even if a pivot is nothing but rounding error.
        """
        unchecked = copy.copy(self)
        unchecked._checks_pivots = False
        return unchecked

    def _check(self, factors: Factors) -> Callable[[Array], Array]:
        """Raises if they cannot be solved with, which the first call finds out. Gives the check
        that solutions with A itself must pass."""
        if not self._checks_pivots:
            factors.check_pivots()
            return lambda x: x
        verdict = self._verdict
        if verdict is None or verdict[0]() is not factors.matrix:
            try:
                found: LinAlgError | bool = factors.judge()
            except LinAlgError as error:
                found = copy.copy(error)
            self._verdict = verdict = weakref.ref(factors.matrix), found
        if isinstance(verdict[1], LinAlgError):
            raise copy.copy(verdict[1])

        def check(x: Array) -> Array:
            if verdict[1]:
                factors.check_solution(x)
            return x

        return check

    def _on_columns(self, b: ArrayLike, work: Callable[[Array], Array]) -> Array:
        """Gives ``work`` a copy of b in the factors' type. If that is real and b is complex, each
        part of b is a column of its own, so that the factors need not be converted."""
        b = _arrays.numeric("b", b)
        if b.ndim > 2:
            raise ValueError(f"b must be a vector or a matrix, and has the shape {b.shape}")
        columns = _arrays.right_hand_sides(self._matrix, b)
        if b.dtype.kind != "c" or self.dtype.kind == "c":
            x = work(_arrays.copied(columns, self.dtype, "F", "b"))
            return _arrays.shaped_like(b, _in_range(x))
        parts = _arrays.copied(columns, np.result_type(self.dtype, np.complex64), "C", "b")
        x = _in_range(work(_arrays.copied(parts.view(self.dtype), self.dtype, "F")))
        return _arrays.shaped_like(b, _arrays.copied(x, self.dtype, "C").view(parts.dtype))


def _prepared(a: ArrayLike, overwrite: bool) -> Array:
    a = _arrays.numeric("a", a)
    if a.ndim != 2:
        raise ValueError(f"a must be one matrix, and has the shape {a.shape}")
    return _arrays.writable(a, _arrays.floating_type(a.dtype), overwrite, "a")


def _in_range(x: Array) -> Array:
    if not _arrays.is_finite(x):
        raise LinAlgError(f"the result overflows the range of {x.dtype}")
    return x


def _read_only(a: Array) -> Array:
    view = a.view()
    view.flags.writeable = False
    return view


class _SquareFactor(_Factor):
    def _checked(self) -> Factors:
        factors = self._factors()
        self._check(factors)
        return factors

    def _solve(self, factors: Factors, b: ArrayLike, trans: int) -> Array:
        return self._on_columns(b, lambda x: factors.solve_in_place(x, trans))

    def solve(self, b: ArrayLike) -> Array:
        """A⁻¹·b, for a vector or for the columns of a matrix.

        Raises ``SingularError`` if a pivot is zero or cannot be told from its rounding error, and
        after pivoting ``PivotGrowthError``, or ``LinAlgError`` if large entries have drowned a row.
        """
        factors = self._factors()
        check = self._check(factors)
        return self._on_columns(b, lambda x: check(factors.solve_in_place(x)))

    def solve_transposed(self, b: ArrayLike) -> Array:
        """A⁻ᵀ·b."""
        return self._solve(self._checked(), b, 1)

    def solve_adjoint(self, b: ArrayLike) -> Array:
        """A⁻ᴴ·b."""
        return self._solve(self._checked(), b, 2)

    def inverse(self) -> Array:
        """A⁻¹. Raises as ``solve`` does."""
        factors = self._factors()
        return self._check(factors)(_in_range(factors.inverse()))

    def rcond(self) -> float:
        """An estimate of 1 / (‖A‖₁·‖A⁻¹‖₁). Near ``eps``, a solve may lose every digit."""
        with contextlib.suppress(SingularError):
            self._checked()
        return self._factors().rcond()


class Cholesky(_SquareFactor):
    """A = L·Lᴴ, from the lower triangle of a positive definite matrix.

    With ``overwrite_a``, the array becomes the factor's if it can. Results have its precision.
    Raises ``NotPositiveDefiniteError``, or ``ValueError`` for NaN and infinity.
    """

    __module__ = "tilework"

    def __init__(self, a: ArrayLike, *, overwrite_a: bool = False) -> None:
        a = _arrays.square("a", _prepared(a, overwrite_a))
        self._matrix = _arrays.triangle(
            self._staying(cholesky_in_place(a, lower=True)).matrix, True
        )

    def _factors(self) -> Factors:
        return self._staying(Factors(self._matrix, "cholesky-lower"))

    @property
    def L(self) -> Array:
        """The lower triangular factor, read-only."""
        return _read_only(self._matrix)

    def log_det(self) -> float:
        """The logarithm of the determinant."""
        return float(self._factors().determinant()[2])

    def solve_lower(self, b: ArrayLike) -> Array:
        """L⁻¹·b, which whitens samples of covariance A."""
        return self._solve(self._checked()._replace(form="lower"), b, 0)

    def solve_upper(self, b: ArrayLike) -> Array:
        """L⁻ᴴ·b, which turns white noise into samples of precision A."""
        return self._solve(self._checked()._replace(form="lower"), b, 2)

    def inverse_diagonal(self) -> Array:
        """The diagonal of A⁻¹, in a third of the operations of the whole."""
        diagonal = np.empty(len(self._matrix), self._matrix.real.dtype)
        _native.inverse_diagonal(context(), self._checked(), diagonal[:, None])
        return diagonal

    def update(self, x: ArrayLike) -> None:
        """Becomes the factor of A + x·xᴴ, for a vector or a matrix of n rows."""
        self._modify(x, adds=True)

    def downdate(self, x: ArrayLike) -> None:
        """Becomes the factor of A − x·xᴴ. ``NotPositiveDefiniteError`` leaves it as it was."""
        self._modify(x, adds=False)

    def _modify(self, x: ArrayLike, adds: bool) -> None:
        x = _arrays.numeric("x", x)
        if x.dtype.kind == "c" and self.dtype.kind != "c":
            raise TypeError("x is complex, and the factor is real")
        columns = _arrays.copied(
            _arrays.right_hand_sides(self._matrix, x, name="x"), self.dtype, "F", "x"
        )
        # A forked child has a lock of its own, since no thread of its would release the parent's.
        with vars(self).setdefault("_locks", {}).setdefault(os.getpid(), threading.Lock()):
            # A copy, since other threads, shallow copies and earlier values of `L` share the array.
            factor = _arrays.copied(self._matrix, self.dtype, "F")
            _native.modify_cholesky(context(), factor, columns, adds)
            self._matrix = factor


class _PivotedFactor(_SquareFactor):
    def _determinant(self) -> tuple[Array, Array, Array]:
        parts = self._factors().determinant()
        if not parts[2] < np.inf:
            # The factors have overflowed, and this says how.
            self._factors().judge()
        return parts

    def det(self) -> Any:  # noqa: ANN401
        """The determinant, in double precision."""
        return self._determinant()[0][()]

    def slogdet(self) -> SlogdetResult:
        """Its sign, and the logarithm of its size."""
        _, sign, logarithm = self._determinant()
        return SlogdetResult(sign[()], logarithm[()])


class LU(_PivotedFactor):
    """A square A = P·L·U, with partial pivoting. A singular matrix is factored too.

    With ``overwrite_a``, the array becomes the factor's if it can. Results have its precision.
    Raises ``ValueError`` for NaN and infinity.
    """

    __module__ = "tilework"

    def __init__(self, a: ArrayLike, *, overwrite_a: bool = False) -> None:
        factors = self._staying(lu_in_place(_arrays.square("a", _prepared(a, overwrite_a))))
        self._matrix, self._pivots = factors.matrix, factors.pivots

    def _factors(self) -> Factors:
        return self._staying(Factors(self._matrix, "lu", pivots=self._pivots))

    @property
    def lu(self) -> Array:
        """U, and L below the diagonal, as ``lu_factor`` gives them; read-only."""
        return _read_only(self._matrix)

    @property
    def piv(self) -> Array:
        """Row ``i`` was swapped with row ``piv[i]``, for each ``i`` in turn; read-only."""
        return _read_only(self._pivots)


class Inertia(NamedTuple):
    """How many of a matrix's eigenvalues have each sign."""

    positive: int
    negative: int
    zero: int


class LDL(_PivotedFactor):
    """A = P·L·D·Lᴴ·Pᵀ, from the lower triangle of a matrix that need not be definite.

    Without ``hermitian``, a complex A is symmetric, and has Lᵀ for Lᴴ. A singular matrix is
    factored too. With ``overwrite_a``, the array becomes the factor's if it can. Results have its
    precision. Raises ``ValueError`` for NaN and infinity.
    """

    __module__ = "tilework"

    def __init__(self, a: ArrayLike, *, hermitian: bool = True, overwrite_a: bool = False) -> None:
        a = _arrays.square("a", _prepared(a, overwrite_a))
        self._matrix, _, self._pivots, self._subdiagonal, _ = ldl_in_place(a, bool(hermitian))
        self.hermitian = bool(hermitian)

    def _factors(self) -> Factors:
        return Factors(self._matrix, ldl_form(self.hermitian), self._pivots, self._subdiagonal)

    def l(self) -> Array:  # noqa: E743
        """L, with its ones. L·D·Lᴴ is ``A[np.ix_(p, p)]``, where ``p`` is the permutation."""
        copy = _arrays.copied(self._matrix, self.dtype, "F")
        return self._factors()._replace(matrix=copy).into_unit_lower()

    def d(self) -> Array:
        """D, which has blocks of order 1 and 2."""
        return self._factors().d()

    def permutation(self) -> Array:
        """The order in which the factors have the rows and the columns of A."""
        return self._factors().permutation()

    def inertia(self) -> Inertia:
        """An eigenvalue within rounding error of zero may be counted under any sign, and ``rcond``
        tells whether there is one. Raises ``ValueError`` for a complex symmetric matrix."""
        counts = _native.inertia(context(), self._factors())
        if counts is None:
            raise ValueError("a complex symmetric matrix has no inertia")
        return Inertia(*counts)


class QR(_Factor):
    """An m × n matrix A = Q·R, with Q kept as reflectors.

    With ``overwrite_a``, the array becomes the factor's if it can. Results have its precision.
    Raises ``ValueError`` for NaN and infinity.
    """

    __module__ = "tilework"

    def __init__(self, a: ArrayLike, *, overwrite_a: bool = False) -> None:
        self._matrix, _, _, self._tau, _ = self._staying(qr_in_place(_prepared(a, overwrite_a)))

    def _factors(self) -> Factors:
        return self._staying(Factors(self._matrix, "qr", scalars=self._tau))

    def _tall(self) -> Factors:
        m, n = self.shape
        if m < n:
            raise ValueError(
                f"a {m} × {n} matrix has too few rows for this; least_squares takes any"
            )
        return self._factors()

    def r(self) -> Array:
        """R, with min(m, n) rows."""
        return self._factors().r(min(self.shape))

    def thin_q(self) -> Array:
        """The first min(m, n) columns of Q."""
        return self._factors().q(min(self.shape))

    def full_q(self) -> Array:
        """Q, m × m."""
        return self._factors().q(self.shape[0])

    def apply_q(self, b: ArrayLike) -> Array:
        """Q·b, for a vector or a matrix of m rows."""
        return self._on_columns(b, lambda x: self._factors().apply_q_in_place(x, adjoint=False))

    def apply_q_adjoint(self, b: ArrayLike) -> Array:
        """Qᴴ·b."""
        return self._on_columns(b, lambda x: self._factors().apply_q_in_place(x, adjoint=True))

    def solve(self, b: ArrayLike) -> Array:
        """The x that minimises ‖b − A·x‖₂, if the columns of A are independent.

        Raises ``SingularError`` if a pivot of R is zero or cannot be told from its rounding error,
        and ``LinAlgError`` if large entries have drowned a row.
        """
        factors, n = self._tall(), self.shape[1]
        check = self._check(factors)
        return self._on_columns(b, lambda x: check(factors.solve_in_place(x)[:n].copy()))

    def rcond(self) -> float:
        """An estimate of 1 / (‖R‖₁·‖R⁻¹‖₁)."""
        return Factors(self._tall().matrix[: self.shape[1]], "upper").rcond()
