"""Least squares: our own, and with the cut-offs on singular values that SciPy and NumPy have."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _native, _spectra
from ._arrays import Array
from ._context import context


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """What ``least_squares`` finds."""

    __module__ = "tilework"

    solution: Array
    """For each column b, the shortest x among those that minimise ‖b − A·x‖₂."""
    residual_norms: Array
    """That norm for each column."""
    rank: int
    """How many columns of A are independent."""
    rcond: float
    """An estimate of the reciprocal condition number of those, once they are scaled."""
    standard_errors: Array | None
    """That of each entry of the solution; ``None`` unless the columns of A are independent and
    fewer than its rows."""


def least_squares(a: ArrayLike, b: ArrayLike, *, tolerance: float | None = None) -> LeastSquares:
    """Fits A·x to b, for one matrix of any shape and rank, and a vector or a matrix b.

    The rank depends neither on the units of the columns nor on the weights of the rows: columns
    are dependent if, with both scaled, a combination of them is within 8·eps of zero. With a
    ``tolerance``, a column is dependent if no more than that part of it lies outside the span of
    the others. Unlike ``lstsq``, this takes a column of rounding noise for one in small units.

    Raises ``ValueError`` for NaN and infinity, and ``LinAlgError`` if the solution overflows.
    """
    a, b = _arrays.numeric("a", a), _arrays.numeric("b", b)
    if a.ndim != 2 or b.ndim > 2:
        raise ValueError(f"least_squares takes one matrix: the shapes are {a.shape}, {b.shape}")
    dtype = _arrays.floating_type(np.result_type(a, b))
    columns = _arrays.readable(_arrays.right_hand_sides(a, b), dtype, "b")
    a = _arrays.readable(a, dtype, "a")
    x, norms, rank, rcond, errors = _native.least_squares(context(), a, columns, tolerance)
    errors = None if errors is None else _arrays.shaped_like(b, errors)
    return LeastSquares(_arrays.shaped_like(b, x), np.array(norms), rank, rcond, errors)


class _Reduced(NamedTuple):
    """For each matrix: our own fit, and the problem R·X ≈ C with no more rows than columns."""

    solution: Array
    r: Array
    c: Array
    # In two rows, the lengths of our residuals, and of their parts that lie outside C.
    lengths: Array
    # In one row, our rank, which is infinite after an overflow, and a low estimate of the least of
    # that many singular values over the largest.
    summary: Array


class Fits(NamedTuple):
    """For each matrix of a stack."""

    solution: Array
    squared_residuals: Array
    rank: Array
    singular_values: Array


def fit(a: Array, b: Array, cond: float, has_singular_values: bool = True) -> Fits:
    """For readable stacks of one shape. Singular values up to ``cond`` times the largest count as
    zero, and so do those that are only the rounding error of dependent columns."""
    epsilon = float(np.finfo(a.dtype).eps)
    if np.isnan(cond):
        raise ValueError("the cut-off for singular values is NaN")
    # As LAPACK's gelsd takes it.
    cond = cond if 0 < cond < 1 else epsilon / 2
    is_lost = np.asarray(~np.isfinite(b).all(axis=-2))
    reduced = _reduce(a, np.where(is_lost[..., None, :], 0, b) if is_lost.any() else b)
    x, r, c, lengths, summary = reduced
    own_rank, squares, most = summary[..., 0, 0], np.square(lengths[..., 0, :]), r.shape[-2]

    rank, values = own_rank, np.empty((*own_rank.shape, 0), r.real.dtype)
    keeps_noise = cond < epsilon / 2
    is_near = (summary[..., 0, 1] <= 10 * most * cond).any()
    if has_singular_values or keeps_noise or is_near:
        # R has the singular values of A.
        scaled, scale = _in_range(r)
        found = _spectra.svd(scaled, None)[1]
        if is_near and _counts_noise(found, own_rank, cond):
            found = np.minimum(found, _bounds(_in_range(r)[0]))
        with np.errstate(over="ignore"):
            values = found / scale if has_singular_values else values
        rank = (found > cond * found[..., :1]).sum(axis=-1)
        rank = rank if keeps_noise else np.minimum(rank, own_rank)
    is_cut = np.asarray(rank != own_rank)
    if is_cut.any():
        r, c, kept = r[is_cut], c[is_cut], np.asarray(rank)[is_cut]
        x[is_cut] = cut = _truncated_solution(r, c, kept)
        missed = np.square(abs(c - r @ cut)).sum(axis=-2)
        squares[is_cut] = np.square(lengths[is_cut][:, 1]) + missed
    x.swapaxes(-1, -2)[is_lost] = squares[is_lost] = np.nan
    return Fits(x, squares.astype(values.dtype), np.asarray(rank).astype(int), values)


def _reduce(a: Array, b: Array) -> _Reduced:
    stack, (m, n), count = a.shape[:-2], a.shape[-2:], b.shape[-1]
    rows = n if m >= n else 0
    shapes = (n, count), (rows, n), (rows, count)
    x, r, c = (_arrays.empty(stack + shape, a.dtype, "F") for shape in shapes)
    reduced = _Reduced(x, r, c, np.empty((*stack, 2, count)), np.empty((*stack, 1, 2)))
    _native.fit(context(), a, b, reduced)
    return reduced if m >= n else reduced._replace(r=a, c=b)


def _in_range(r: Array) -> tuple[Array, float]:
    """A copy of the matrices times a scale, and that scale. Their largest singular value may be
    past the range that their entries keep to."""
    parts = (r.real, r.imag) if r.dtype.kind == "c" else (r,)
    largest = max(max(part.max(initial=0), -part.min(initial=0)) for part in parts)
    scale = 2.0**-16 if largest > np.sqrt(np.finfo(r.dtype).max) else 1.0
    return _arrays.copied(r, r.dtype, _arrays.order_of(r)) if scale == 1 else scale * r, scale


def _counts_noise(values: Array, rank: Array, cond: float) -> bool:
    """Whether any of the first ``rank`` values is over the cut-off by a mere rounding error."""
    most, largest = values.shape[-1], values[..., :1]
    counts = (np.arange(most) < rank[..., None]) & (values > cond * largest)
    return bool((counts & (values <= most * np.finfo(values.dtype).eps * largest)).any())


def _bounds(r: Array) -> Array:
    """Singular value k is at most the norm of what remains without the k longest columns, or rows.
    That keeps the rounding errors of large units out of small ones."""
    lengths = (np.sort(np.hypot.reduce(abs(r), axis=axis)) for axis in (-1, -2))
    tails = (np.hypot.accumulate(it, axis=-1)[..., ::-1][..., : r.shape[-2]] for it in lengths)
    return np.asarray(np.minimum(*tails))


def _truncated_solution(r: Array, c: Array, rank: Array) -> Array:
    scaled, scale = _in_range(r)
    u, values, vh = _spectra.svd(scaled, full=False)
    divisors = np.where(np.arange(values.shape[-1]) < rank[:, None], values, np.inf)
    coordinates = u.conj().swapaxes(-1, -2) @ c / divisors[..., None]
    return np.asarray(scale * (vh.conj().swapaxes(-1, -2) @ coordinates))
