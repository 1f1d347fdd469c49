"""What serves ``numpy.linalg``. Its ``pinv``, ``matrix_rank``, ``cond`` and others call these."""

import sys
from typing import Any

import numpy as np

from .. import _native
from .._arrays import Array
from .._context import context
from .._native import direct
from .hook import UnservedError
from .reasons import option, served

_MANNER = _native.Manner(is_scipy=False, hands_back=True, by_columns=False)
# It has the classes of the results.
_THEIRS = vars(sys.modules.get("numpy.linalg._linalg") or sys.modules["numpy.linalg.linalg"])
_HAS_STACKS_OF_VECTORS = np.__version__.startswith("1.")


def cholesky(a: Array, upper: bool = False) -> Array:
    return served(direct.cholesky(context(), _MANNER, a, not upper, True, False), a)


def qr(a: Array, mode: str) -> Any:  # noqa: ANN401
    option("mode", mode in ("reduced", "complete", "r"))
    q, r = served(direct.qr(context(), _MANNER, a, mode == "complete", mode != "r"), a)
    return r if mode == "r" else _THEIRS["QRResult"](q, r)


def solve(a: Array, b: Array) -> Array:
    found = direct.solve(context(), _MANNER, a, b, None, False)
    if found is None and type(a) is type(b) is np.ndarray and a.ndim > 2:
        # One right-hand side for a whole stack.
        if b.ndim > 2 or _HAS_STACKS_OF_VECTORS:
            raise UnservedError("stacks that broadcast")
        columns = b[:, None] if b.ndim == 1 else b
        stacked = np.broadcast_to(columns, a.shape[:-2] + columns.shape)
        found = served(direct.solve(context(), _MANNER, a, stacked, None, False), a, b)
        return found[..., 0] if b.ndim == 1 else found
    return served(found, a, b)


def inv(a: Array) -> Array:
    return served(direct.inv(context(), _MANNER, a), a)


def det(a: Array) -> Any:  # noqa: ANN401
    return served(direct.det(context(), _MANNER, a, False), a)


def slogdet(a: Array) -> Any:  # noqa: ANN401
    return _THEIRS["SlogdetResult"](*served(direct.det(context(), _MANNER, a, True), a))


def eigh(a: Array, UPLO: str) -> Any:  # noqa: ANN401, N803
    return _THEIRS["EighResult"](*_eigh(a, UPLO, has_vectors=True))


def eigvalsh(a: Array, UPLO: str) -> Any:  # noqa: ANN401, N803
    return _eigh(a, UPLO, has_vectors=False)


def svd(a: Array, full_matrices: bool, compute_uv: bool, hermitian: bool) -> Any:  # noqa: ANN401
    option("hermitian, for which NumPy calls eigh", not hermitian)
    if full_matrices and compute_uv and _may_be_covariance(a):
        raise UnservedError("a covariance, whose vectors decide seeded random samples")
    found = served(
        direct.svd(context(), _MANNER, a, bool(full_matrices) if compute_uv else None), a
    )
    return _THEIRS["SVDResult"](*found) if compute_uv else found


def lstsq(a: Array, b: Array, rcond: float | None) -> tuple[Array, Array, np.intc, Array]:
    option("rcond", not isinstance(rcond, str))
    # LAPACK takes a negative one for its own ε.
    cut_off = 2.0**-53 if rcond is not None and rcond < 0 else rcond
    x, rank, values = served(direct.gelsd(context(), _MANNER, a, b, cut_off), a, b)
    m, n = len(a), len(a[0])
    rest = x[n:].reshape(m - n, -1) if rank == n < m else x[:0].reshape(0, 0)
    squares = np.add.reduce((rest * rest.conj()).real, 0)
    return x[:n].copy(), squares, np.intc(rank), values


def _may_be_covariance(a: Array) -> bool:
    """``multivariate_normal`` takes the full SVD of one, from compiled code."""
    if type(a) is not np.ndarray or a.dtype.char != "d" or a.shape != a.shape[:1] * 2 or not a.size:
        return False
    # Most others show it at once.
    if not abs(a.item(0, -1) - a.item(-1, 0)) <= 1e-6 * (a.item(0, 0) + a.item(-1, -1)):
        return False
    with np.errstate(all="ignore"):
        return bool(abs(a - a.T).max() <= 1e-6 * a.diagonal().max())


def _eigh(a: Array, triangle: str, has_vectors: bool) -> Any:  # noqa: ANN401
    option("UPLO", triangle in ("L", "U", "l", "u"))
    return served(direct.eigh(context(), _MANNER, a, triangle in "Ll", has_vectors), a)


SERVERS = cholesky, qr, solve, inv, det, slogdet, eigh, eigvalsh, svd, lstsq
