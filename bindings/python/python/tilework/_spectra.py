"""Eigenvalues and singular values of prepared stacks, which both interfaces share. Each function
spoils its matrices."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arrays import Array, Order, empty
from ._context import context


class Eigenproblem(NamedTuple):
    """A·x = λ·x, or with ``b`` the generalised problem of LAPACK's ``kind``."""

    a: Array
    lower: bool
    b: Array | None = None
    kind: int = 1
    # The first place, and the one after the last.
    places: tuple[int, int] | None = None
    interval: tuple[float, float] | None = None

    def solve(self, has_vectors: bool, order: Order = "F") -> tuple[Array, Array]:
        """Without vectors, their matrices have no columns."""
        a, stack, n = self.a, self.a.shape[:-2], self.a.shape[-1]
        most = self.places[1] - self.places[0] if self.places else n
        values, counts = np.empty((*stack, most), a.real.dtype), np.empty((*stack, 1, 1), np.int64)
        vectors = empty((*stack, n, most * has_vectors), a.dtype, order)
        _native.eigh(context(), self, values[..., None], vectors, counts)
        if self.interval is None or counts.size == 0:
            return values, vectors
        count = int(counts.max())
        if counts.min() < count:
            raise ValueError(
                f"the interval has from {counts.min()} to {count} eigenvalues of the matrices of "
                "the stack, which one array cannot hold"
            )
        return values[..., :count].copy(), vectors[..., :count].copy("K")


def svd(a: Array, full: bool | None, order: Order = "F") -> tuple[Array, Array, Array]:
    """U, the values and Vᴴ. If ``full`` is ``None``, there are no vectors in the matrices."""
    stack, (m, n) = a.shape[:-2], a.shape[-2:]
    left, right = (0, 0) if full is None else (m, n) if full else (min(m, n),) * 2
    u, vh = empty((*stack, m, left), a.dtype, order), empty((*stack, right, n), a.dtype, "C")
    values = np.empty((*stack, min(m, n)), a.real.dtype)
    _native.svd(context(), a, values[..., None], u, vh.swapaxes(-1, -2))
    return u, values, vh


def pseudo_inverse(
    a: Array, absolute: ArrayLike, relative: ArrayLike, lower: bool | None = None
) -> tuple[Array, Array]:
    """Those and their ranks. The cut-offs broadcast to the stack. With ``lower``, the matrices are
    Hermitian."""
    stack, (m, n) = a.shape[:-2], a.shape[-2:]
    cut_offs = np.empty((*stack, 1, 2))
    cut_offs[..., 0, 0], cut_offs[..., 0, 1] = absolute, relative
    if np.isnan(cut_offs).any():
        raise ValueError("the cut-off for singular values is NaN")
    x, ranks = empty((*stack, n, m), a.dtype, "C"), np.empty((*stack, 1, 1), np.int64)
    _native.pseudo_inverse(context(), a, lower, cut_offs, x, ranks)
    return x, ranks[..., 0, 0]
