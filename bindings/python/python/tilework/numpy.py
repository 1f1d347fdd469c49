"""The interface of ``numpy.linalg``.

    from tilework.numpy import cholesky, solve

All but ``lstsq`` take stacks of matrices, which are spread over the cores. As in NumPy, the
arithmetic is in double precision, the results are C-ordered, and the arguments are neither changed
nor refused for NaN, but for the matrix of ``cholesky`` and of ``lstsq``.
"""

from typing import Any, Literal, NamedTuple, overload

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import ArrayLike

from . import _arrays, _factors, _least_squares
from ._arrays import Array, DType

__all__ = ["LinAlgError", "cholesky", "det", "inv", "lstsq", "qr", "slogdet", "solve"]


class QRResult(NamedTuple):
    """A = Q·R."""

    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    """The determinant is ``sign * exp(logabsdet)``."""

    sign: Any
    logabsdet: Any


def cholesky(a: ArrayLike, /, *, upper: bool = False) -> Array:
    """L of A = L·Lᴴ, or with ``upper`` U of A = Uᴴ·U, as ``numpy.linalg.cholesky``.

    Only that triangle of A is used. Raises ``NotPositiveDefiniteError``, also for NaN.
    """
    stack = _square(a)
    working, result = _types(stack)
    factors = _factors.cholesky_in_place(_arrays.copied(stack, working, "C"), not upper)
    return _result(_arrays.triangle(factors.matrix, not upper), result, a)


@overload
def qr(a: ArrayLike, mode: Literal["reduced", "complete"] = ...) -> QRResult: ...
@overload
def qr(a: ArrayLike, mode: Literal["r"]) -> Array: ...
@overload
def qr(a: ArrayLike, mode: Literal["raw"]) -> tuple[Array, Array]: ...
def qr(a: ArrayLike, mode: str = "reduced") -> Array | tuple[Array, Array]:
    """A = Q·R for an m × n matrix, as ``numpy.linalg.qr``. With k = min(m, n), ``mode`` gives:

    - ``"reduced"``: ``(Q, R)``, m × k and k × n;
    - ``"complete"``: ``(Q, R)``, m × m and m × n;
    - ``"r"``: R alone, k × n;
    - ``"raw"``: ``(h, tau)``, where ``h`` is the transpose of what LAPACK's ``geqrf`` leaves.
    """
    if mode not in ("reduced", "complete", "r", "raw"):
        raise ValueError(f"mode is {mode!r}, and must be 'reduced', 'complete', 'r' or 'raw'")
    stack = _arrays.matrices("a", _arrays.numeric("a", a), LinAlgError)
    working, result = _types(stack)
    reflectors = _factors.qr_in_place(_arrays.copied(stack, working, "F"))
    if mode == "raw":
        return _result(reflectors.matrix.swapaxes(-1, -2), result, a), reflectors.tau.astype(result)
    rows = stack.shape[-2] if mode == "complete" else min(stack.shape[-2:])
    r = _result(reflectors.r(rows, "C"), result, a)
    return r if mode == "r" else QRResult(_result(reflectors.q(rows), result, a), r)


def solve(a: ArrayLike, b: ArrayLike) -> Array:
    """Solves A·x = b, as ``numpy.linalg.solve``. Raises ``SingularError``.

    ``b`` is one vector, or has right-hand sides in its columns. Stacks broadcast.
    """
    stack, given = _square(a), _arrays.numeric("b", b)
    working, result = _types(stack, given)
    x = _arrays.copied(_arrays.right_hand_sides(stack, given), working, "F")
    _lu(stack, working).invertible().solve_in_place(x)
    return _result(_arrays.shaped_like(given, x), result, b)


def inv(a: ArrayLike) -> Array:
    """The inverse, as ``numpy.linalg.inv``. Raises ``SingularError``."""
    stack = _square(a)
    working, result = _types(stack)
    return _result(_lu(stack, working).invertible().inverse(), result, a)


def det(a: ArrayLike) -> Any:  # noqa: ANN401
    """The determinant, or an array of them, as ``numpy.linalg.det``."""
    stack = _square(a)
    working, result = _types(stack)
    return _lu(stack, working).determinant()[0].astype(result)[()]


def slogdet(a: ArrayLike) -> SlogdetResult:
    """The determinant's sign and the logarithm of its size, as ``numpy.linalg.slogdet``.

    They are 0 and ``-inf`` for a singular matrix.
    """
    stack = _square(a)
    working, result = _types(stack)
    _, sign, logarithm = _lu(stack, working).determinant()
    return SlogdetResult(sign.astype(result)[()], logarithm.astype(np.finfo(result).dtype)[()])


def lstsq(
    a: ArrayLike, b: ArrayLike, rcond: float | None = None
) -> tuple[Array, Array, np.int32, Array]:
    """``(x, residuals, rank, s)`` for the shortest x that minimises ‖b − A·x‖₂, as
    ``numpy.linalg.lstsq``.

    ``residuals`` has the squares of that norm if A is tall and of full rank, and is otherwise
    empty. ``s`` has the singular values. Those up to ``rcond`` times the largest count as zero.
    Without ``rcond``, the rank does not depend on the units of the columns.
    """
    matrix, given = _arrays.numeric("a", a), _arrays.numeric("b", b)
    if matrix.ndim != 2 or given.ndim > 2:
        raise LinAlgError(f"lstsq takes one matrix: the shapes are {matrix.shape}, {given.shape}")
    working, result = _types(matrix, given)
    columns = _arrays.readable(_arrays.right_hand_sides(matrix, given, LinAlgError), working)
    usual = float(np.finfo(working).eps) * max(matrix.shape)
    [fit] = _least_squares.fit(_arrays.readable(matrix, working), columns, rcond, usual)
    (m, n), real = matrix.shape, np.finfo(result).dtype
    squares = fit.squared_residuals if fit.rank == n < m else np.empty(0)
    x = _result(_arrays.shaped_like(given, fit.solution), result, b)
    return x, _result(squares, real, b), np.int32(fit.rank), np.asarray(fit.singular_values, real)


def _square(a: ArrayLike) -> Array:
    return _arrays.square("a", _arrays.numeric("a", a), LinAlgError)


def _lu(a: Array, dtype: DType) -> _factors.Factors:
    return _factors.lu_in_place(_arrays.copied(a, dtype, "F"))


def _types(*arrays: Array) -> tuple[DType, DType]:
    """That of the arithmetic, and that of the result."""
    for a in arrays:
        if a.dtype.char in "egG":
            raise TypeError(f"array type {a.dtype.name} is unsupported in linalg")
    working, single = ("D", "F") if any(a.dtype.kind == "c" for a in arrays) else ("d", "f")
    is_single = all(a.dtype.char in "fF" for a in arrays)
    return np.dtype(working), np.dtype(single if is_single else working)


def _result(x: Array, dtype: DType, given: ArrayLike) -> Array:
    """In C order, and of the argument's class, since ``*`` is another product for ``np.matrix``."""
    if x.dtype != dtype or not x.flags.c_contiguous:
        x = _arrays.copied(x, dtype, "C") if x.ndim >= 2 else x.astype(dtype)
    if isinstance(given, np.ndarray) and type(given) is not np.ndarray:
        return given.__array_wrap__(x)
    return x
