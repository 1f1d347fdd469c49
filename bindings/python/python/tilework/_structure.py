"""SciPy's ``assume_a``: the factorisation that suits a matrix, and the warning on its condition."""

from collections.abc import Iterator

import numpy as np

from . import _native
from ._arrays import Array, DType, order_of, readable, triangle, writable
from ._context import context
from ._errors import NotPositiveDefiniteError, in_stack, warn
from ._factors import Factors, cholesky_in_place, lu_in_place

_SHORT_NAMES = {
    "gen": "general",
    "sym": "symmetric",
    "her": "hermitian",
    "pos": "positive definite",
}
_NAMES = (
    *_SHORT_NAMES.values(),
    "lower triangular",
    "upper triangular",
    "diagonal",
    "tridiagonal",
    "banded",
)
# A block and its mirror image stay in cache together.
_BLOCK = 128


def factor(
    a: Array, dtype: DType, assume_a: str | None, lower: bool, overwrite: bool, check: str | None
) -> Factors:
    """Factors that can be solved with. Warns if a solution may have no correct digit."""
    structure = None if assume_a is None else _SHORT_NAMES.get(assume_a, assume_a)
    if structure is not None and structure not in _NAMES:
        raise ValueError(f"assume_a is {assume_a!r}, and must be None or one of {_NAMES}")
    structure = structure or _detect(a)
    norms = None
    if structure.endswith("triangular"):
        factors = Factors(readable(a, dtype, check), "triangle", structure == "lower triangular")
    elif structure == "positive definite":
        factors = cholesky_in_place(writable(a, dtype, overwrite, check, order_of(a)), lower)
    else:
        a = writable(a, dtype, overwrite, check)
        _complete(a, structure, lower)
        norms = _native.norm_1(context(), a)
        if structure == "diagonal":
            factors = Factors(a, "triangle")
        elif structure in ("maybe definite", "hermitian") and a.ndim == 2:
            factors = _cholesky_or_lu(a)
        else:
            factors = lu_in_place(a)
    _warn_if_ill_conditioned(factors.invertible(), norms)
    return factors


def _detect(a: Array) -> str:
    """Most matrices show in their first entries that they are general."""
    if a.ndim > 2 or len(a) < 2:
        return "general"
    for name, b in (("upper triangular", a), ("lower triangular", a.T)):
        if b[1, 0] == 0 and not any(
            (np.tril(b[rows, cols], -1) if rows == cols else b[rows, cols]).any()
            for rows, cols in _lower_blocks(len(a))
        ):
            return name
    is_hermitian = a[1, 0] == np.conj(a[0, 1]) and all(
        np.array_equal(a[rows, cols], a[cols, rows].conj().T)
        for rows, cols in _lower_blocks(len(a))
    )
    return "maybe definite" if is_hermitian else "general"


def _complete(a: Array, structure: str, lower: bool) -> None:
    """Sets the entries that the structure says are not to be read."""
    if structure in ("symmetric", "hermitian"):
        _mirror(a if lower else a.swapaxes(-1, -2), conjugate=structure == "hermitian")
    if structure == "hermitian" and a.dtype.kind == "c":
        np.einsum("...ii->...i", a).imag[...] = 0
    if structure in ("diagonal", "tridiagonal"):
        width = int(structure == "tridiagonal")
        triangle(a[..., width:, :], lower=False)
        triangle(a[..., :, width:], lower=True)


def _cholesky_or_lu(a: Array) -> Factors:
    """A Hermitian matrix keeps its upper triangle, from which a failed Cholesky is undone."""
    diagonal = a.diagonal().copy()
    if (diagonal.real > 0).all():
        try:
            return cholesky_in_place(a, lower=True)
        except NotPositiveDefiniteError:
            _mirror(a.T, conjugate=True)
            np.fill_diagonal(a, diagonal)
    return lu_in_place(a)


def _mirror(a: Array, conjugate: bool) -> None:
    """Sets what lies above the diagonal from what lies below."""
    for rows, cols in _lower_blocks(a.shape[-1]):
        image = a[..., rows, cols].swapaxes(-1, -2)
        is_set = ~np.tri(image.shape[-1], dtype=bool) if rows == cols else True
        np.copyto(a[..., cols, rows], image.conj() if conjugate else image, where=is_set)


def _lower_blocks(n: int) -> Iterator[tuple[slice, slice]]:
    for i in range(0, n, _BLOCK):
        for j in range(0, i + 1, _BLOCK):
            yield slice(i, i + _BLOCK), slice(j, j + _BLOCK)


def _warn_if_ill_conditioned(factors: Factors, norms: list[float] | None) -> None:
    rconds, epsilon = factors.rcond(norms), float(np.finfo(factors.matrix.dtype).eps)
    worst = next((k for k, rcond in enumerate(rconds) if not rcond >= epsilon), None)
    if worst is not None:
        position = tuple(map(int, np.unravel_index(worst, factors.matrix.shape[:-2])))
        message = f"An ill-conditioned matrix detected: rcond = {rconds[worst]:.3g}"
        warn(message + in_stack(position), 4)
