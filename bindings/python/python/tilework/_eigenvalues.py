"""The Hermitian eigenvalue problems of ``scipy.linalg``. Both functions take stacks too."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Array, lapack_type, numeric, order_of, square, stacked, writable
from ._context import SCIPY, context
from ._errors import NotPositiveDefiniteError
from ._native import direct
from ._spectra import Eigenproblem


def eigh(
    a: ArrayLike,
    b: ArrayLike | None = None,
    *,
    lower: bool = True,
    eigvals_only: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,  # noqa: A002
    check_finite: bool = True,
    subset_by_index: Iterable[int] | None = None,
    subset_by_value: Iterable[float] | None = None,
    driver: str | None = None,
) -> Any:  # noqa: ANN401
    """``(w, v)``: the rising eigenvalues of a Hermitian matrix, and an eigenvector in each column,
    as ``scipy.linalg.eigh``. With ``eigvals_only``, it is ``w`` alone.

    With a positive definite ``b``, ``type`` 1, 2 and 3 are A·x = λ·B·x, A·B·x = λ·x and
    B·A·x = λ·x. One triangle of each matrix is used.

    ``subset_by_index=(lo, hi)`` picks the places from ``lo`` to ``hi``, both included, and
    ``subset_by_value=(lo, hi)`` the values with ``lo < w <= hi``. Every ``driver`` is the same
    method here.

    Raises ``NotPositiveDefiniteError`` for B. NaN or infinity raises ``ValueError``, or without
    ``check_finite`` ``LinAlgError``, and then only if it is in the triangle that is used.
    """
    if b is None and subset_by_index is None and subset_by_value is None and driver is None:
        found = direct.eigh(context(), SCIPY, a, bool(lower), not eigvals_only)
        if found is not None:
            return found
    a = square("a", numeric("a", a))
    b = None if b is None else square("b", numeric("b", b))
    has_subset = subset_by_index is not None or subset_by_value is not None
    _check_driver(driver, b is not None, has_subset)
    places, interval = _subset(a.shape[-1], subset_by_index, subset_by_value)
    dtype = lapack_type(a.dtype) if b is None else lapack_type(a.dtype, b.dtype)
    if b is not None:
        if b.shape[-1] != a.shape[-1]:
            raise ValueError(f"a and b must be of one order: the shapes are {a.shape}, {b.shape}")
        if type not in (1, 2, 3):
            raise ValueError(f"type is {type!r}, and must be 1, 2 or 3")
        stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        overwrite_b = overwrite_b and not np.may_share_memory(a, b)
        a, b = stacked(a, stack), stacked(b, stack)
        b = writable(b, dtype, overwrite_b, "b" if check_finite else None, order_of(b))
    a = writable(a, dtype, overwrite_a, "a" if check_finite else None, order_of(a))
    kind = 1 if b is None else int(type)
    problem = Eigenproblem(a, bool(lower), b, kind, places, interval)
    try:
        values, vectors = problem.solve(not eigvals_only)
    except NotPositiveDefiniteError as error:
        error.args = (f"{error}; the matrix is b",)
        raise
    return values if eigvals_only else (values, vectors)


def eigvalsh(
    a: ArrayLike,
    b: ArrayLike | None = None,
    *,
    lower: bool = True,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    type: int = 1,  # noqa: A002
    check_finite: bool = True,
    subset_by_index: Iterable[int] | None = None,
    subset_by_value: Iterable[float] | None = None,
    driver: str | None = None,
) -> Array:
    """The eigenvalues of ``eigh``, as ``scipy.linalg.eigvalsh``."""
    values: Array = eigh(
        a,
        b,
        lower=lower,
        eigvals_only=True,
        overwrite_a=overwrite_a,
        overwrite_b=overwrite_b,
        type=type,
        check_finite=check_finite,
        subset_by_index=subset_by_index,
        subset_by_value=subset_by_value,
        driver=driver,
    )
    return values


def _check_driver(driver: str | None, is_generalised: bool, has_subset: bool) -> None:
    """Refuses what SciPy does."""
    for_subsets = ("gvx",) if is_generalised else ("evr", "evx")
    for_all = () if has_subset else ("gv", "gvd") if is_generalised else ("ev", "evd")
    if driver is not None and driver not in for_all + for_subsets:
        choices = for_all + for_subsets
        raise ValueError(f"driver is {driver!r}, and for this problem must be one of {choices}")


def _subset(
    n: int, by_index: Iterable[int] | None, by_value: Iterable[float] | None
) -> tuple[tuple[int, int] | None, tuple[float, float] | None]:
    if by_index is not None and by_value is not None:
        raise ValueError("give subset_by_index or subset_by_value, not both")
    if by_index is not None:
        first, last = map(int, by_index)
        if not 0 <= first <= last < n:
            raise ValueError(f"subset_by_index is {first, last}, and must be within {0, n - 1}")
        return (first, last + 1), None
    if by_value is not None:
        above, up_to = map(float, by_value)
        if not above < up_to:
            raise ValueError(f"subset_by_value is {above, up_to}, and must rise")
        return None, (above, up_to)
    return None, None
