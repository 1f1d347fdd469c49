"""The factorisations of ``scipy.linalg``.

All take stacks of matrices too. With ``overwrite_a``, a writable array of one of LAPACK's types is
factored where it lies, whatever its strides. With ``check_finite``, NaN or infinity raises
``ValueError`` before anything is changed.
"""

import warnings
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from . import _gpu
from ._arrays import (
    Array,
    copied,
    lapack_type,
    matrices,
    numeric,
    order_of,
    readable,
    square,
    triangle,
    writable,
)
from ._context import SCIPY, context
from ._errors import PivotGrowthError, SingularError, warn
from ._factors import (
    Factors,
    cholesky_in_place,
    ldl_in_place,
    lu_in_place,
    pivoted_qr_in_place,
    qr_in_place,
)
from ._native import direct


def cholesky(
    a: ArrayLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> Array:
    """U of A = Uᴴ·U, or with ``lower`` L of A = L·Lᴴ, as ``scipy.linalg.cholesky``.

    Only that triangle of A is used. Raises ``NotPositiveDefiniteError``.
    """
    if _gpu.holds(a):
        return _gpu.cholesky(a, bool(lower), overwrite_a, clears=True)
    if not overwrite_a and (c := _direct_cholesky(a, lower, clears=True)) is not None:
        return c
    return triangle(*cho_factor(a, lower, overwrite_a, check_finite))


def cho_factor(
    a: ArrayLike, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, bool]:
    """The pair ``(c, lower)`` that ``cho_solve`` takes, as ``scipy.linalg.cho_factor``.

    One triangle of ``c`` is the Cholesky factor, and the other is still that of A. Raises
    ``NotPositiveDefiniteError``.
    """
    if _gpu.holds(a):
        return _gpu.cholesky(a, bool(lower), overwrite_a, clears=False), bool(lower)
    if not overwrite_a and (c := _direct_cholesky(a, lower, clears=False)) is not None:
        return c, bool(lower)
    a = square("a", np.atleast_2d(numeric("a", a)))
    c = writable(a, lapack_type(a.dtype), overwrite_a, "a" if check_finite else None, order_of(a))
    return cholesky_in_place(c, bool(lower)).matrix, bool(lower)


def lu_factor(
    a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True
) -> tuple[Array, Array]:
    """The pair ``(lu, piv)`` that ``lu_solve`` takes, as ``scipy.linalg.lu_factor``.

    ``lu`` holds U, and L below the diagonal. Row ``i`` was swapped with row ``piv[i]``, for each
    ``i`` in turn. A zero pivot gives a ``LinAlgWarning``, and so does pivot growth that would
    spoil a solve.
    """
    if _gpu.holds(a):
        return _gpu.lu_factor(a, overwrite_a)
    if not overwrite_a and (found := direct.lu_factor(context(), SCIPY, a)) is not None:
        return found
    factors = lu_in_place(_prepared(a, overwrite_a, check_finite))
    order = factors.pivots.shape[-1]
    # The swaps play no part, and those of a tall matrix reach below its leading square.
    leading = Factors(factors.matrix[..., :order, :order], "lu", pivots=np.zeros(order, np.int32))
    try:
        leading.judge(like_lapack=True)
    except (SingularError, PivotGrowthError) as error:
        warn(str(error), 2)
    return factors.matrix, factors.pivots


def lu(
    a: ArrayLike,
    permute_l: bool = False,
    overwrite_a: bool = False,
    check_finite: bool = True,
    p_indices: bool = False,
) -> tuple[Array, ...]:
    """``(P, L, U)`` with A = P·L·U, for any shape, as ``scipy.linalg.lu``.

    With ``p_indices``, P is the list for which A is ``L[P] @ U``. With ``permute_l``, the result is
    ``(P·L, U)``.
    """
    if (parts := direct.lu(context(), SCIPY, a)) is not None:
        return with_permutation(parts, permute_l, p_indices)
    factors = lu_in_place(_prepared(a, overwrite_a, check_finite))
    (m, n), rows = factors.matrix.shape[-2:], factors.permutation().argsort().astype(np.int32)
    # The larger factor stays where it is.
    if m > n:
        upper, lower = factors.r(n), factors.into_unit_lower()
    else:
        square_part = copied(factors.matrix[..., :m], factors.matrix.dtype, "F")
        lower, upper = Factors(square_part, "lu").into_unit_lower(), factors.into_r(m)
    return with_permutation((rows, lower, upper), permute_l, p_indices)


def with_permutation(
    parts: tuple[Array, Array, Array], permute_l: bool, p_indices: bool
) -> tuple[Array, ...]:
    """The result of ``lu``, from the one with ``p_indices``."""
    rows, lower, upper = parts
    if permute_l:
        is_single = rows.ndim == 1
        return lower[rows] if is_single else np.take_along_axis(lower, rows[..., None], -2), upper
    if p_indices:
        return parts
    m = rows.shape[-1]
    p = np.zeros((*rows.shape, m), upper.real.dtype)
    p.reshape(rows.size, m)[np.arange(rows.size), rows.ravel()] = 1
    return p, lower, upper


def ldl(
    A: ArrayLike,  # noqa: N803
    lower: bool = True,
    hermitian: bool = True,
    overwrite_a: bool = False,
    check_finite: bool = True,
) -> tuple[Array, Array, Array]:
    """``(lu, d, perm)`` with A = lu·d·luᴴ, for an indefinite A, as ``scipy.linalg.ldl``.

    ``d`` has blocks of order 1 and 2. ``lu[perm]`` is lower triangular with ones on its diagonal,
    or without ``lower`` upper triangular, and only that triangle of A is used. Without
    ``hermitian``, a complex A is symmetric, and equals lu·d·luᵀ.

    To solve with the factors or count the signs of the eigenvalues, use ``LDL``.
    """
    a = square("A", np.atleast_2d(numeric("A", A)))
    dtype, check = lapack_type(a.dtype), "A" if check_finite else None
    if hermitian and dtype.kind == "c" and np.diagonal(a, 0, -2, -1).imag.any():
        message = "the imaginary parts of the diagonal are ignored; see the argument hermitian"
        warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=2)
    if lower:
        a = writable(a, dtype, overwrite_a, check)
    else:
        # The upper triangle is the lower one of the matrix with its rows and columns reversed.
        a = copied(readable(a, dtype, check)[..., ::-1, ::-1], dtype, "F")
    factors = ldl_in_place(a, bool(hermitian))
    d, rows = factors.d(), factors.permutation()
    lu = np.take_along_axis(factors.into_unit_lower(), rows.argsort()[..., None], -2)
    if lower:
        return lu, d, rows
    return lu[..., ::-1, ::-1].copy(), d[..., ::-1, ::-1].copy(), a.shape[-1] - 1 - rows[..., ::-1]


@overload
def qr(
    a: ArrayLike,
    overwrite_a: bool = ...,
    lwork: int | None = ...,
    mode: Literal["full", "qr", "economic"] = ...,
    pivoting: Literal[False] = ...,
    check_finite: bool = ...,
) -> tuple[Array, Array]: ...
@overload
def qr(
    a: ArrayLike,
    overwrite_a: bool = ...,
    lwork: int | None = ...,
    *,
    mode: Literal["r"],
    pivoting: Literal[False] = ...,
    check_finite: bool = ...,
) -> tuple[Array] | Array: ...
@overload
def qr(
    a: ArrayLike,
    overwrite_a: bool = ...,
    lwork: int | None = ...,
    *,
    mode: Literal["raw"],
    pivoting: Literal[False] = ...,
    check_finite: bool = ...,
) -> tuple[tuple[Array, Array], Array]: ...
@overload
def qr(
    a: ArrayLike,
    overwrite_a: bool = ...,
    lwork: int | None = ...,
    mode: str = ...,
    pivoting: bool = ...,
    check_finite: bool = ...,
) -> Any: ...  # noqa: ANN401
def qr(
    a: ArrayLike,
    overwrite_a: bool = False,
    lwork: int | None = None,
    mode: str = "full",
    pivoting: bool = False,
    check_finite: bool = True,
) -> Array | tuple[Array | tuple[Array, Array], ...]:
    """A = Q·R for an m × n matrix, as ``scipy.linalg.qr``. With k = min(m, n), ``mode`` gives:

    - ``"full"``: ``(Q, R)``, m × m and m × n;
    - ``"economic"``: ``(Q, R)``, m × k and k × n;
    - ``"r"``: ``(R,)``, m × n, or for a stack R itself;
    - ``"raw"``: ``((reflectors, tau), R)``, as LAPACK stores Q, and R of k × n.

    With ``pivoting``, the diagonal of R falls in size, and each tuple ends with the ``p`` for which
    Q·R is ``a[:, p]``. A size for ``lwork`` raises ``NotImplementedError``.
    """
    if mode not in ("full", "qr", "economic", "r", "raw"):
        raise ValueError(f"mode is {mode!r}, and must be 'full', 'economic', 'r' or 'raw'")
    if lwork not in (None, -1):
        raise NotImplementedError("tilework takes no lwork: it sizes its own workspace")
    if _gpu.holds(a):
        if pivoting:
            raise NotImplementedError("pivoted QR runs on the host alone")
        return _gpu.qr(a, overwrite_a, mode)
    a = _prepared(a, overwrite_a, check_finite)
    reflectors, order = pivoted_qr_in_place(a) if pivoting else (qr_in_place(a), None)
    more = () if order is None else (order,)
    m, n = reflectors.matrix.shape[-2:]
    rows = min(m, n) if mode in ("economic", "raw") else m
    if mode == "raw":
        return (reflectors.matrix, reflectors.scalars), reflectors.r(rows), *more
    if mode == "r":
        # SciPy gives a stack without the tuple.
        r = reflectors.into_r(rows)
        return (r, *more) if r.ndim == 2 or pivoting else r
    return reflectors.q(rows), reflectors.into_r(rows), *more


def _direct_cholesky(a: ArrayLike, lower: bool, clears: bool) -> Array | None:
    is_by_columns = type(a) is np.ndarray and a.ndim > 1 and order_of(a) == "F"
    return direct.cholesky(context(), SCIPY, a, bool(lower), clears, is_by_columns)


def _prepared(a: ArrayLike, overwrite: bool, check_finite: bool) -> Array:
    a = matrices("a", numeric("a", a))
    return writable(a, lapack_type(a.dtype), overwrite, "a" if check_finite else None)
