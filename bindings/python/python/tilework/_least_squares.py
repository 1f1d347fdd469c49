"""Least squares, with the singular values that SciPy and NumPy report."""

from typing import NamedTuple

import numpy as np

from . import _native
from ._arrays import Array, stacked
from ._context import context


class Fit(NamedTuple):
    solution: Array
    squared_residuals: Array
    rank: int
    singular_values: Array | None


def fit(a: Array, b: Array, cond: float | None, has_singular_values: bool = True) -> list[Fit]:
    """For each pair of readable matrices. Singular values up to ``cond`` times the largest count
    as zero. Without it the rank is ours, which does not depend on the units of the columns."""
    if cond is not None and np.isnan(cond):
        raise ValueError("the cut-off for singular values is NaN")
    fits = _native.fit(context(), stacked(a, b.shape[:-2]), b)
    return [_finish(found, cond, has_singular_values) for found in fits]


def _finish(found: "_native.Fit", cond: float | None, has_singular_values: bool) -> Fit:
    # R is no larger than A is wide, and has its singular values.
    r, c = found["r"], found["c"]
    x, rank, squares = found["solution"], found["rank"], np.square(found["residual_norms"])
    values = None
    if has_singular_values or cond is not None:
        values = np.linalg.svd(r, compute_uv=False)
    if values is not None and cond is not None and len(values) > 0:
        # LAPACK takes a negative cut-off for the unit roundoff.
        cut = values[0] * (cond if cond >= 0 else np.finfo(r.dtype).eps / 2)
        kept = int((values > cut).sum())
        if kept < len(values) or kept != rank:
            u, s, vh = np.linalg.svd(r, full_matrices=False)
            x = vh[:kept].conj().T @ (u[:, :kept].conj().T @ c / s[:kept, None])
            squares = np.square(found["unreached"]) + np.square(abs(c - r @ x)).sum(axis=0)
        rank = kept
    return Fit(x, squares.astype(r.real.dtype), rank, values if has_singular_values else None)
