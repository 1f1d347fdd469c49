"""Least squares, with the singular values that SciPy and NumPy report."""

from typing import NamedTuple

import numpy as np

from . import _native
from ._arrays import Array, stacked
from ._context import context
from ._errors import warn

_KEPT = (
    "the fit keeps a column that is negligible beside the others, taking it to be in small units; "
    "if it is rounding noise, give a cut-off (cond or rcond)"
)


class Fit(NamedTuple):
    solution: Array
    squared_residuals: Array
    rank: int
    singular_values: Array | None


def fit(
    a: Array, b: Array, cond: float | None, usual_cond: float, has_singular_values: bool = True
) -> list[Fit]:
    """For each pair of readable matrices. Singular values up to ``cond`` times the largest count
    as zero. Without it the rank is ours, which does not depend on the units of the columns, and it
    warns if that is more than ``usual_cond`` would leave."""
    if cond is not None and np.isnan(cond):
        raise ValueError("the cut-off for singular values is NaN")
    if cond is not None and not 0 < cond < 1:
        # As LAPACK's gelsd takes it.
        cond = float(np.finfo(a.dtype).eps) / 2
    is_lost = ~np.isfinite(b).all(axis=-2, keepdims=True)
    if is_lost.any():
        b = np.where(is_lost, 0, b)
    found = _native.fit(context(), stacked(a, b.shape[:-2]), b)
    fits = [_finish(each, cond, has_singular_values) for each in found]
    for each, columns in zip(fits, is_lost.reshape(len(fits), b.shape[-1]), strict=True):
        each.solution[:, columns] = each.squared_residuals[columns] = np.nan
        values = each.singular_values
        if cond is None and values is not None and each.rank > 0:
            if values[each.rank - 1] <= usual_cond * values[0]:
                warn(_KEPT, 3)
    return fits


def _finish(found: "_native.Fit", cond: float | None, has_singular_values: bool) -> Fit:
    # R is no larger than A is wide, and has its singular values.
    r, c = found["r"], found["c"]
    x, rank, squares = found["solution"], found["rank"], np.square(found["residual_norms"])
    values = None
    if has_singular_values or cond is not None:
        values = np.linalg.svd(r, compute_uv=False)
    if values is not None and cond is not None and len(values) > 0:
        kept = int((values > values[0] * cond).sum())
        if kept < len(values) or kept != rank:
            u, s, vh = np.linalg.svd(r, full_matrices=False)
            x = vh[:kept].conj().T @ (u[:, :kept].conj().T @ c / s[:kept, None])
            squares = np.square(found["unreached"]) + np.square(abs(c - r @ x)).sum(axis=0)
        rank = kept
    return Fit(x, squares.astype(r.real.dtype), rank, values if has_singular_values else None)
