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

from . import _arrays, _factors, _least_squares, _systems
from ._arrays import Array, DType
from ._pieces import in_pieces
from ._systems import System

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

    def work(stack: Array) -> tuple[Array]:
        factors = _factors.cholesky_in_place(_arrays.copied(stack, working, "C"), not upper)
        return (_converted(_arrays.triangle(factors.matrix, not upper), result),)

    # Without a conversion, the copy is the result.
    return _wrapped((work(stack) if working == result else in_pieces(work, stack))[0], a)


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
    rows = stack.shape[-2] if mode == "complete" else min(stack.shape[-2:])

    def work(stack: Array) -> tuple[Array, ...]:
        reflectors = _factors.qr_in_place(_arrays.copied(stack, working, "F"))
        if mode == "raw":
            h = _converted(reflectors.matrix.swapaxes(-1, -2), result)
            return h, reflectors.scalars.astype(result)
        r = _converted(reflectors.r(rows, "C"), result)
        return (r,) if mode == "r" else (_converted(reflectors.q(rows), result), r)

    first, *rest = in_pieces(work, stack)
    if mode == "raw":
        return _wrapped(first, a), rest[0]
    return _wrapped(first, a) if mode == "r" else QRResult(_wrapped(first, a), _wrapped(rest[0], a))


def solve(a: ArrayLike, b: ArrayLike) -> Array:
    """Solves A·x = b, as ``numpy.linalg.solve``. Raises ``SingularError``.

    ``b`` is one vector, or has right-hand sides in its columns. Stacks broadcast.
    """
    stack, given = _square(a), _arrays.numeric("b", b)
    working, result = _types(stack, given)
    columns = _arrays.right_hand_sides(stack, given)

    def work(stack: Array, columns: Array) -> tuple[Array]:
        x = _arrays.copied(columns, working, "F")
        return (_converted(System(_arrays.readable(stack, working)).solve_in_place(x), result),)

    is_paired = stack.shape[:-2] == columns.shape[:-2]
    [x] = in_pieces(work, stack, columns) if is_paired else work(stack, columns)
    return _wrapped(_arrays.shaped_like(given, x), b)


def inv(a: ArrayLike) -> Array:
    """The inverse, as ``numpy.linalg.inv``. Raises ``SingularError``."""
    stack = _square(a)
    working, result = _types(stack)

    def work(stack: Array) -> tuple[Array]:
        return (_converted(System(_arrays.readable(stack, working)).inverse(), result),)

    return _wrapped(in_pieces(work, stack)[0], a)


def det(a: ArrayLike) -> Any:  # noqa: ANN401
    """The determinant, or an array of them, as ``numpy.linalg.det``."""
    stack = _square(a)
    working, result = _types(stack)

    def work(stack: Array) -> tuple[Array]:
        return (_systems.determinant(_arrays.readable(stack, working))[0].astype(result),)

    return in_pieces(work, stack)[0][()]


def slogdet(a: ArrayLike) -> SlogdetResult:
    """The determinant's sign and the logarithm of its size, as ``numpy.linalg.slogdet``.

    They are 0 and ``-inf`` for a singular matrix.
    """
    stack = _square(a)
    working, result = _types(stack)

    def work(stack: Array) -> tuple[Array, Array]:
        _, sign, logarithm = _systems.determinant(_arrays.readable(stack, working))
        return sign.astype(result), logarithm.astype(np.finfo(result).dtype)

    return SlogdetResult(*(part[()] for part in in_pieces(work, stack)))


def lstsq(
    a: ArrayLike, b: ArrayLike, rcond: float | None = None
) -> tuple[Array, Array, np.int32, Array]:
    """``(x, residuals, rank, s)`` for the shortest x that minimises ‖b − A·x‖₂, as
    ``numpy.linalg.lstsq``.

    ``residuals`` has the squares of that norm if A is tall and of full rank, and is otherwise
    empty. ``s`` has the singular values. Those up to ``rcond`` times the largest count as zero;
    the default is ``eps`` times the longer side. ``tilework.least_squares`` has a rank that does
    not depend on the units of the columns.
    """
    matrix, given = _arrays.numeric("a", a), _arrays.numeric("b", b)
    if matrix.ndim != 2 or given.ndim > 2:
        raise LinAlgError(f"lstsq takes one matrix: the shapes are {matrix.shape}, {given.shape}")
    working, result = _types(matrix, given)
    columns = _arrays.readable(_arrays.right_hand_sides(matrix, given, LinAlgError), working)
    cut_off = float(np.finfo(working).eps) * max(matrix.shape) if rcond is None else rcond
    fit = _least_squares.fit(_arrays.readable(matrix, working), columns, cut_off)
    (m, n), real = matrix.shape, np.finfo(result).dtype
    squares = fit.squared_residuals if fit.rank == n < m else np.empty(0)
    x = _wrapped(_arrays.shaped_like(given, _converted(fit.solution, result)), b)
    return (
        x,
        _wrapped(squares.astype(real), b),
        np.int32(fit.rank),
        fit.singular_values.astype(real),
    )


def _square(a: ArrayLike) -> Array:
    return _arrays.square("a", _arrays.numeric("a", a), LinAlgError)


def _types(*arrays: Array) -> tuple[DType, DType]:
    """That of the arithmetic, and that of the result."""
    for a in arrays:
        if a.dtype.char in "egG":
            raise TypeError(f"array type {a.dtype.name} is unsupported in linalg")
    working, single = ("D", "F") if any(a.dtype.kind == "c" for a in arrays) else ("d", "f")
    is_single = all(a.dtype.char in "fF" for a in arrays)
    return np.dtype(working), np.dtype(single if is_single else working)


def _converted(x: Array, dtype: DType) -> Array:
    """A stack of results, in C order."""
    return x if x.dtype == dtype and x.flags.c_contiguous else _arrays.copied(x, dtype, "C")


def _wrapped(x: Array, given: ArrayLike) -> Array:
    """Of the argument's class, since ``*`` is another product for ``np.matrix``."""
    if isinstance(given, np.ndarray) and type(given) is not np.ndarray:
        return given.__array_wrap__(x)
    return x
