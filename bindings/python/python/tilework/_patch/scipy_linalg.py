"""What serves ``scipy.linalg``. Its ``eigvalsh``, ``svdvals``, ``pinv`` and others call these.

A server changes no argument until it has the result. Then, with ``overwrite_a`` or ``overwrite_b``,
that goes where SciPy would leave it, since programs read it there. Every other array is spared.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy
import scipy.linalg

from .. import _arrays, _decompositions, _eigenvalues, _native, _solvers
from .._arrays import Array
from .._context import context
from .._factors import cholesky_form
from .._native import direct
from .hook import UnservedError
from .reasons import matrix, option, plain, served

_VERSION = tuple(map(int, scipy.__version__.split(".")[:2]))
# From this version on, stacks reach Cholesky, QR and the SVD whole, and more is done in place.
_IS_BATCHED = _VERSION >= (1, 18)
_MANNER = _native.Manner(is_scipy=True, hands_back=True, by_columns=True)
_BY_ROWS = _native.Manner(is_scipy=True, hands_back=True, by_columns=False)
# SciPy's results are in C's order from the version in which a function takes whole stacks.
_OF_SYSTEMS = _BY_ROWS if _VERSION >= (1, 17) else _MANNER
_OF_SVD = _BY_ROWS if _IS_BATCHED else _MANNER
# From so many entries on, the general way's Python costs less than it gains.
_GAINFUL = 48 * 48
_TRANS: dict[object, int] = {0: 0, 1: 1, 2: 2, "N": 0, "T": 1, "C": 2}
_NARROW = ("diagonal", "tridiagonal", "banded") if _VERSION >= (1, 17) else ()
_DENSE: tuple[str | None, ...] = ("gen", "sym", "her", "pos")
if _VERSION >= (1, 15):
    _DENSE += (None, "general", "symmetric", "hermitian", "positive definite")
    _DENSE += ("lower triangular", "upper triangular")


def cholesky(a: Array, lower: bool, overwrite_a: bool, check_finite: bool) -> Array:
    return _cholesky(a, lower, overwrite_a, clears=True)


def cho_factor(a: Array, lower: bool, overwrite_a: bool, check_finite: bool) -> tuple[Array, Any]:
    c = _cholesky(a, lower, overwrite_a, clears=_IS_BATCHED)
    return c, np.full(c.shape[:-2], lower) if _IS_BATCHED else lower


def cho_solve(
    c_and_lower: tuple[Array, bool], b: Array, overwrite_b: bool, check_finite: bool
) -> Array:
    c, lower = _pair(c_and_lower)
    return _substituted((c, cholesky_form(bool(lower)), None), b, 0, overwrite_b, check_finite)


def lu_factor(a: Array, overwrite_a: bool, check_finite: bool) -> tuple[Array, Array]:
    factors, pivots = served(direct.lu_factor(context(), _MANNER, a), a)
    return _left_in(a, factors) if overwrite_a else factors, pivots


def lu_solve(
    lu_and_piv: tuple[Array, Array], b: Array, trans: int, overwrite_b: bool, check_finite: bool
) -> Array:
    factors, pivots = _pair(lu_and_piv)
    option("trans", type(trans) is int and pivots is not None)
    return _substituted((factors, "lu", pivots), b, trans, overwrite_b, check_finite)


def solve_triangular(
    a: Array,
    b: Array,
    trans: int | str,
    lower: bool,
    unit_diagonal: bool,
    overwrite_b: bool,
    check_finite: bool,
) -> Array:
    form = ("unit-" if unit_diagonal else "") + ("lower" if lower else "upper")
    return _substituted((a, form, None), b, _TRANS[trans], overwrite_b, check_finite)


def solve(
    a: Array,
    b: Array,
    lower: bool,
    overwrite_a: bool,
    overwrite_b: bool,
    check_finite: bool,
    assume_a: str | None,
    transposed: bool,
) -> Array:
    option("assume_a", assume_a in _DENSE or (assume_a in _NARROW and plain(a).size < _GAINFUL))
    if overwrite_a and _is_lapacks(a) and a.dtype.kind in "fc":
        raise UnservedError("overwriting, where SciPy leaves its factors")
    if transposed:
        is_real = matrix(a).dtype.kind != "c" and plain(b).dtype.kind != "c"
        option("transposed", is_real and assume_a in (None, "gen", "general"))
        a = a.T
    if assume_a is None and type(a) is np.ndarray and _is_narrow(a):
        raise UnservedError("a narrow band")
    x = served(direct.solve(context(), _OF_SYSTEMS, a, b, assume_a, bool(lower)), a, b)
    return _left_in(b, _whole(x)) if overwrite_b else _whole(x)


def inv(a: Array, overwrite_a: bool, check_finite: bool) -> Array:
    if type(a) is np.ndarray and _is_narrow(a):
        raise UnservedError("a narrow band")
    x = _whole(served(direct.inv(context(), _OF_SYSTEMS, a), a))
    return _left_in(a, x) if overwrite_a else x


def det(a: Array, overwrite_a: bool, check_finite: bool) -> Any:  # noqa: ANN401
    if type(a) is np.ndarray and a.dtype.char in "fF":
        a = a.astype("d" if a.dtype.char == "f" else "D")
    if _VERSION < (1, 17):
        _one_matrix(a)
    return served(direct.det(context(), _MANNER, a, False), a)


def lu(
    a: Array, permute_l: bool, overwrite_a: bool, check_finite: bool, p_indices: bool
) -> tuple[Array, ...]:
    # SciPy has other types for the permutation of one entry.
    if np.shape(a)[-2:] == (1, 1):
        raise UnservedError("a small matrix")
    parts = served(direct.lu(context(), _MANNER, a), a)
    return _decompositions.with_permutation(parts, permute_l, p_indices)


def ldl(
    A: Array,  # noqa: N803
    lower: bool,
    hermitian: bool,
    overwrite_a: bool,
    check_finite: bool,
) -> tuple[Array, Array, Array]:
    a = matrix(A, _GAINFUL // 9)
    if hermitian and a.dtype.kind == "c" and a.diagonal().imag.any():
        raise UnservedError("a diagonal that is not real")
    return _decompositions.ldl(a, lower, hermitian)


def qr(a: Array, overwrite_a: bool, mode: str, pivoting: bool, check_finite: bool) -> Any:  # noqa: ANN401
    option("overwrite_a", overwrite_a in ((False,) if mode == "raw" else (False, True)))
    _unless_in_place(a, overwrite_a)
    if pivoting or mode == "raw":
        return _decompositions.qr(matrix(a, _GAINFUL), mode=mode, pivoting=pivoting)
    option("mode", mode in ("full", "qr", "economic", "r"))
    if not _IS_BATCHED:
        _one_matrix(a)
    q, r = served(direct.qr(context(), _MANNER, a, mode != "economic", mode != "r"), a)
    return (r,) if mode == "r" else (q, r)


def eigh(
    a: Array,
    b: Array | None,
    lower: bool,
    eigvals_only: bool,
    overwrite_a: bool,
    overwrite_b: bool,
    type: int,  # noqa: A002
    check_finite: bool,
    subset_by_index: Iterable[int] | None,
    subset_by_value: Iterable[float] | None,
    driver: str | None,
) -> Any:  # noqa: ANN401
    if b is None and subset_by_index is None and subset_by_value is None:
        option("driver", driver in (None, "ev", "evd", "evr", "evx"))
        _one_matrix(a)
        found = served(direct.eigh(context(), _MANNER, a, bool(lower), not eigvals_only), a)
        is_in_place = overwrite_a and driver in ("ev", "evd") and not eigvals_only
        return (found[0], _left_in(a, found[1])) if is_in_place else found
    return _eigenvalues.eigh(
        matrix(a, _GAINFUL),
        None if b is None else matrix(b),
        lower=lower,
        eigvals_only=eigvals_only,
        type=type,
        subset_by_index=None if subset_by_index is None else _pair(subset_by_index),
        subset_by_value=None if subset_by_value is None else _pair(subset_by_value),
        driver=driver,
    )


def svd(
    a: Array,
    full_matrices: bool,
    compute_uv: bool,
    overwrite_a: bool,
    check_finite: bool,
    lapack_driver: str,
) -> Any:  # noqa: ANN401
    # `gesvd` is asked for where small values must keep their digits.
    option("lapack_driver", lapack_driver == "gesdd")
    _unless_in_place(a, overwrite_a)
    if not _IS_BATCHED:
        _one_matrix(a)
    if compute_uv and full_matrices and max(np.shape(a)[-2:]) ** 2 >= 2**31:
        raise UnservedError("a result that SciPy refuses for its size")
    return served(direct.svd(context(), _OF_SVD, a, bool(full_matrices) if compute_uv else None), a)


def lstsq(
    a: Array,
    b: Array,
    cond: float | None,
    overwrite_a: bool,
    overwrite_b: bool,
    check_finite: bool,
    lapack_driver: str | None,
) -> tuple[Array, Any, Any, Any]:
    _unless_in_place(a, overwrite_a)
    _unless_in_place(b, overwrite_b)
    driver = lapack_driver or scipy.linalg.lstsq.default_lapack_driver
    if driver == "gelsy" and cond is None:
        return _solvers.lstsq(
            matrix(a, _GAINFUL), matrix(b) if b.ndim > 1 else plain(b), lapack_driver=driver
        )
    option("lapack_driver", driver in ("gelsd", "gelss"))
    x, rank, values = served(direct.gelsd(context(), _MANNER, a, b, cond), a, b)
    x, n = _left_in(b, x) if overwrite_b else x, len(a[0])
    if _IS_BATCHED:
        squares = np.empty(0, x.dtype)
        if len(a) > n:
            squares = np.asarray(np.add.reduce(x[n:] * x[n:].conj(), 0))
            squares[...] = squares if rank == n else np.nan
        return np.ascontiguousarray(x[:n]), squares, np.int64(rank), values
    if rank < n or len(a) <= n:
        return x[:n], np.empty(0, x.dtype), rank, values
    return x[:n], np.add.reduce(abs(x[n:]) ** 2, 0), rank, values


def _cholesky(a: Array, lower: bool, overwrite: bool, clears: bool) -> Array:
    c = served(direct.cholesky(context(), _MANNER, a, bool(lower), clears, not _IS_BATCHED), a)
    if overwrite and _IS_BATCHED and type(a) is np.ndarray and a.ndim == 2 and a.flags.c_contiguous:
        turned = a.T
        return a if _left_in(turned, c.T) is turned else c
    return _left_in(a, c) if overwrite else c


def _substituted(
    factors: tuple[Array, str, Array | None],
    b: Array,
    trans: int,
    overwrite_b: bool,
    check_finite: bool,
) -> Array:
    found = direct.substitute(context(), _MANNER, factors, b, trans, bool(check_finite))
    x = served(found, factors[0], b)
    return _left_in(b, x) if overwrite_b else x


def _left_in(given: Array, result: Array) -> Array:
    """The argument with the result in it, if LAPACK can work in that array as it is."""
    if not _is_lapacks(given) or given.dtype != result.dtype or given.shape != result.shape:
        return result
    if given.ndim == 2 and _arrays.is_large(given):
        _native.copy(context(), result, given)
    else:
        given[...] = result
    return given


def _unless_in_place(a: Array, overwrite: bool) -> None:
    if overwrite and _IS_BATCHED and _is_lapacks(a):
        raise UnservedError("overwriting, where SciPy leaves its factors")


def _is_lapacks(a: Array) -> bool:
    return type(a) is np.ndarray and a.ndim <= 2 and a.flags.f_contiguous and a.flags.behaved


def _is_narrow(a: Array) -> bool:
    """Whether it is tridiagonal, which SciPy sees, and large enough for that to matter."""
    if a.size < _GAINFUL or a.ndim != 2 or a[2:, 0].any() or a[0, 2:].any():
        return False
    return bool(max(scipy.linalg.bandwidth(a)) <= 1)


def _whole(x: Array) -> Array:
    if x.ndim > 2 and _VERSION < (1, 17):
        raise UnservedError("a stack")
    return x


def _one_matrix(a: Array) -> None:
    if (a.ndim if type(a) is np.ndarray else np.ndim(a)) > 2:
        raise UnservedError("a stack")


def _pair(bounds: Iterable[Any]) -> Iterable[Any]:
    """An iterator could not be read again by the original."""
    if not isinstance(bounds, list | tuple | np.ndarray):
        raise UnservedError("a pair that is no sequence")
    return bounds


SERVERS = (
    *(cholesky, cho_factor, cho_solve, lu, lu_factor, lu_solve, ldl, qr),
    *(solve, solve_triangular, inv, det, eigh, svd, lstsq),
)
