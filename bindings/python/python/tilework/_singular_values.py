"""The SVD and the pseudo-inverses of ``scipy.linalg``. All take stacks too.

NaN or infinity raises ``ValueError``, or without ``check_finite`` ``LinAlgError``.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _spectra
from ._arrays import Array, lapack_type, matrices, numeric, order_of, square, writable


def svd(
    a: ArrayLike,
    full_matrices: bool = True,
    compute_uv: bool = True,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> Any:  # noqa: ANN401
    """``(U, s, Vh)`` with A = U·diag(s)·Vh and falling ``s``, as ``scipy.linalg.svd``.

    Without ``full_matrices``, U and Vh have a vector for each singular value, and no more. Without
    ``compute_uv``, it is ``s`` alone. Both drivers are the same method here.
    """
    if not isinstance(lapack_driver, str):
        raise TypeError("lapack_driver must be a string")
    if lapack_driver not in ("gesdd", "gesvd"):
        raise ValueError(f"lapack_driver is {lapack_driver!r}, not 'gesdd' or 'gesvd'")
    a = _prepared(a, overwrite_a, check_finite)
    u, values, vh = _spectra.svd(a, bool(full_matrices) if compute_uv else None)
    return (u, values, vh) if compute_uv else values


def svdvals(a: ArrayLike, overwrite_a: bool = False, check_finite: bool = True) -> Array:
    """The singular values as they fall, as ``scipy.linalg.svdvals``."""
    return _spectra.svd(_prepared(a, overwrite_a, check_finite), None)[1]


def pinv(
    a: ArrayLike,
    *,
    atol: float | None = None,
    rtol: float | None = None,
    return_rank: bool = False,
    check_finite: bool = True,
) -> Any:  # noqa: ANN401
    """The pseudo-inverse, and with ``return_rank`` its rank too, as ``scipy.linalg.pinv``.

    Singular values up to ``atol + rtol * s[0]`` count as zero. By default ``atol`` is 0, and
    ``rtol`` is ``eps`` times the longer side.
    """
    return _pseudo_inverse(_prepared(a, False, check_finite), (atol, rtol), None, return_rank)


def pinvh(
    a: ArrayLike,
    atol: float | None = None,
    rtol: float | None = None,
    lower: bool = True,
    return_rank: bool = False,
    check_finite: bool = True,
) -> Any:  # noqa: ANN401
    """``pinv`` from one triangle of a Hermitian matrix, in half the time, as
    ``scipy.linalg.pinvh``."""
    a = _prepared(square("a", numeric("a", a)), False, check_finite)
    return _pseudo_inverse(a, (atol, rtol), bool(lower), return_rank)


def _prepared(a: ArrayLike, overwrite: bool, check_finite: bool) -> Array:
    a = matrices("a", numeric("a", a))
    return writable(a, lapack_type(a.dtype), overwrite, "a" if check_finite else None, order_of(a))


def _pseudo_inverse(
    a: Array, cut_offs: tuple[float | None, float | None], lower: bool | None, has_rank: bool
) -> Array | tuple[Array, Array]:
    absolute, relative = cut_offs
    absolute = 0.0 if absolute is None else absolute
    relative = max(a.shape[-2:]) * float(np.finfo(a.dtype).eps) if relative is None else relative
    if absolute < 0 or relative < 0:
        raise ValueError(f"atol and rtol are {absolute} and {relative}, and must not be negative")
    x, ranks = _spectra.pseudo_inverse(a, absolute, relative, lower)
    return (x, ranks[()]) if has_rank else x
