"""The interface of ``numpy.linalg``.

    from tilework.numpy import cholesky, solve

All but ``lstsq`` take stacks of matrices, which are spread over the cores. As in NumPy, the
arithmetic is in double precision, the results are C-ordered, and the arguments are neither changed
nor refused for NaN, but by ``cholesky``, ``lstsq`` and those that find eigenvalues or singular
values, which raise ``LinAlgError``.
"""

from typing import Any, Literal, NamedTuple, overload

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import ArrayLike

from . import _arrays, _factors, _least_squares, _spectra, _systems
from ._arrays import Array, DType
from ._context import NUMPY, context
from ._native import direct
from ._pieces import in_pieces
from ._systems import System

__all__ = [
    "LinAlgError",
    "cholesky",
    "det",
    "eigh",
    "eigvalsh",
    "inv",
    "lstsq",
    "matrix_rank",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
]


class QRResult(NamedTuple):
    """A = Q·R."""

    Q: Array
    R: Array


class EighResult(NamedTuple):
    """The eigenvalues as they rise, and an eigenvector in each column."""

    eigenvalues: Array
    eigenvectors: Array


class SVDResult(NamedTuple):
    """A = U·diag(S)·Vh."""

    U: Array
    S: Array
    Vh: Array


class SlogdetResult(NamedTuple):
    """The determinant is ``sign * exp(logabsdet)``."""

    sign: Any
    logabsdet: Any


def cholesky(a: ArrayLike, /, *, upper: bool = False) -> Array:
    """L of A = L·Lᴴ, or with ``upper`` U of A = Uᴴ·U, as ``numpy.linalg.cholesky``.

    Only that triangle of A is used. Raises ``NotPositiveDefiniteError``, also for NaN.
    """
    if (found := direct.cholesky(context(), NUMPY, a, not upper, True, False)) is not None:
        return found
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
    if mode != "raw" and (found := direct.qr(context(), NUMPY, a, mode == "complete", mode != "r")):
        return found[1] if mode == "r" else QRResult(*found)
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
    if (found := direct.solve(context(), NUMPY, a, b, None, False)) is not None:
        return found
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
    if (found := direct.inv(context(), NUMPY, a)) is not None:
        return found
    stack = _square(a)
    working, result = _types(stack)

    def work(stack: Array) -> tuple[Array]:
        return (_converted(System(_arrays.readable(stack, working)).inverse(), result),)

    return _wrapped(in_pieces(work, stack)[0], a)


def det(a: ArrayLike) -> Any:  # noqa: ANN401
    """The determinant, or an array of them, as ``numpy.linalg.det``."""
    if (found := direct.det(context(), NUMPY, a, False)) is not None:
        return found
    stack = _square(a)
    working, result = _types(stack)

    def work(stack: Array) -> tuple[Array]:
        return (_systems.determinant(_arrays.readable(stack, working))[0].astype(result),)

    return in_pieces(work, stack)[0][()]


def slogdet(a: ArrayLike) -> SlogdetResult:
    """The determinant's sign and the logarithm of its size, as ``numpy.linalg.slogdet``.

    They are 0 and ``-inf`` for a singular matrix.
    """
    if (found := direct.det(context(), NUMPY, a, True)) is not None:
        return SlogdetResult(*found)
    stack = _square(a)
    working, result = _types(stack)

    def work(stack: Array) -> tuple[Array, Array]:
        _, sign, logarithm = _systems.determinant(_arrays.readable(stack, working))
        return sign.astype(result), logarithm.astype(np.finfo(result).dtype)

    return SlogdetResult(*(part[()] for part in in_pieces(work, stack)))


def lstsq(
    a: ArrayLike, b: ArrayLike, rcond: float | None = None
) -> tuple[Array, Array, np.intc, Array]:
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
        np.intc(fit.rank),
        fit.singular_values.astype(real),
    )


def eigh(a: ArrayLike, UPLO: str = "L") -> EighResult:  # noqa: N803
    """Of a Hermitian matrix, from its lower triangle or with ``"U"`` its upper one, as
    ``numpy.linalg.eigh``."""
    values, vectors = _eigh(a, UPLO, has_vectors=True)
    return EighResult(values, _wrapped(vectors, a))


def eigvalsh(a: ArrayLike, UPLO: str = "L") -> Array:  # noqa: N803
    """The eigenvalues of ``eigh``, as ``numpy.linalg.eigvalsh``."""
    return _eigh(a, UPLO, has_vectors=False)[0]


def svd(
    a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:  # noqa: ANN401
    """``(U, S, Vh)`` with falling ``S``, or without ``compute_uv`` that alone, as
    ``numpy.linalg.svd``.

    Without ``full_matrices``, U and Vh have a vector for each singular value, and no more. With
    ``hermitian``, only the lower triangle is used, in half the time.
    """
    if hermitian:
        signed, u = _eigh(a, "L", compute_uv)
        order = np.argsort(abs(signed))[..., ::-1]
        signed = np.take_along_axis(signed, order, -1)
        if not compute_uv:
            return abs(signed)
        u = np.take_along_axis(u, order[..., None, :], -1)
        vh = (u * np.copysign(1, signed)[..., None, :]).conj().swapaxes(-1, -2)
        return SVDResult(_wrapped(u, a), abs(signed), _wrapped(vh, a))
    full = bool(full_matrices) if compute_uv else None
    if (found := direct.svd(context(), NUMPY, a, full)) is not None:
        return SVDResult(*found) if compute_uv else found
    stack = _arrays.matrices("a", _arrays.numeric("a", a), LinAlgError)
    working, result = _types(stack)

    def work(stack: Array) -> tuple[Array, Array, Array]:
        u, values, vh = _spectra.svd(_spoilable(stack, working), full, "C")
        return _converted(u, result), values.astype(np.finfo(result).dtype), _converted(vh, result)

    u, values, vh = in_pieces(work, stack)
    return SVDResult(_wrapped(u, a), values, _wrapped(vh, a)) if compute_uv else values


def svdvals(x: ArrayLike, /) -> Array:
    """The singular values as they fall, as ``numpy.linalg.svdvals``."""
    values: Array = svd(x, compute_uv=False)
    return values


def pinv(
    a: ArrayLike,
    rcond: ArrayLike | None = None,
    hermitian: bool = False,
    *,
    rtol: Any = np._NoValue,  # noqa: ANN401
) -> Array:
    """The pseudo-inverse, as ``numpy.linalg.pinv``.

    Singular values up to ``rcond`` or ``rtol`` times the largest count as zero, which by default is
    1e-15. ``rtol=None`` is ``eps`` times the longer side. With ``hermitian``, only the lower
    triangle is used, in half the time.
    """
    stack = _arrays.matrices("a", _arrays.numeric("a", a), LinAlgError)
    working, result = _types(_square(stack) if hermitian else stack)
    if rtol is np._NoValue:
        rtol = 1e-15 if rcond is None else rcond
    elif rcond is not None:
        raise ValueError("give rcond or rtol, not both")
    elif rtol is None:
        rtol = max(stack.shape[-2:]) * np.finfo(result).eps
    cut_offs = np.asarray(rtol, float)[..., None, None]
    shape = np.broadcast_shapes(stack.shape[:-2], cut_offs.shape[:-2])

    def work(stack: Array, cut_offs: Array) -> tuple[Array]:
        copy, lower = _spoilable(stack, working), True if hermitian else None
        return (
            _converted(_spectra.pseudo_inverse(copy, 0, cut_offs[..., 0, 0], lower)[0], result),
        )

    [x] = in_pieces(work, _arrays.stacked(stack, shape), _arrays.stacked(cut_offs, shape))
    return _wrapped(x, a)


def matrix_rank(
    A: ArrayLike,  # noqa: N803
    tol: ArrayLike | None = None,
    hermitian: bool = False,
    *,
    rtol: ArrayLike | None = None,
) -> Any:  # noqa: ANN401
    """How many singular values exceed ``tol``, or else ``rtol`` times the largest, as
    ``numpy.linalg.matrix_rank``. By default ``rtol`` is ``eps`` times the longer side."""
    if tol is not None and rtol is not None:
        raise ValueError("give tol or rtol, not both")
    stack = _arrays.numeric("A", A)
    if stack.ndim < 2:
        return int(stack.any())
    values = svd(stack, compute_uv=False, hermitian=hermitian)
    if tol is None:
        share = max(stack.shape[-2:]) * np.finfo(values.dtype).eps if rtol is None else rtol
        tol = values.max(axis=-1, initial=0) * np.asarray(share)
    return np.count_nonzero(values > np.asarray(tol)[..., None], axis=-1)


def _eigh(a: ArrayLike, triangle: str, has_vectors: bool) -> tuple[Array, ...]:
    if triangle.upper() not in ("L", "U"):
        raise ValueError(f"UPLO is {triangle!r}, and must be 'L' or 'U'")
    found = direct.eigh(context(), NUMPY, a, triangle.upper() == "L", bool(has_vectors))
    if found is not None:
        return found if has_vectors else (found, found)
    stack = _square(a)
    working, result = _types(stack)

    def work(stack: Array) -> tuple[Array, Array]:
        problem = _spectra.Eigenproblem(_spoilable(stack, working), triangle.upper() == "L")
        values, vectors = problem.solve(bool(has_vectors), "C")
        return values.astype(np.finfo(result).dtype, copy=False), _converted(vectors, result)

    return in_pieces(work, stack)


def _spoilable(stack: Array, dtype: DType) -> Array:
    return _arrays.copied(stack, dtype, _arrays.order_of(stack))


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
