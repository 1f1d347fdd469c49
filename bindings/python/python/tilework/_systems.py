"""Solves, inverses and determinants that keep their matrices, which both interfaces share."""

from typing import NamedTuple

import numpy as np

from . import _native
from ._arrays import Array, as_columns, empty
from ._context import context
from ._errors import in_stack, warn


class System(NamedTuple):
    """Readable square matrices. Without ``assume_a``, each one's structure is looked for."""

    matrix: Array
    assume_a: str | None = None
    lower: bool = False
    # Whether a result that may have no correct digit gives a warning.
    warns: bool = False

    def solve_in_place(self, b: Array, transposed: bool = False) -> Array:
        """The matrices broadcast to the stack of B, and each is factored once."""
        _warn(
            as_columns(
                self.matrix, b, lambda x: _native.solve_system(context(), self, x, transposed)
            )
        )
        return b

    def inverse(self) -> Array:
        x = empty(self.matrix.shape, self.matrix.dtype, "C")
        _warn(_native.invert_system(context(), self, x))
        return x


def determinant(a: Array) -> tuple[Array, Array, Array]:
    """Of readable matrices, in double precision: the values, their signs and their logarithms."""
    parts = np.empty((*a.shape[:-2], 1, 3), np.complex128)
    _native.determinant(context(), a, parts)
    return split_determinant(parts, a)


def split_determinant(parts: Array, a: Array) -> tuple[Array, Array, Array]:
    """From what the native routines leave for the matrices ``a``."""
    signed = parts if a.dtype.kind == "c" else parts.real
    return signed[..., 0, 0].copy(), signed[..., 0, 1].copy(), parts.real[..., 0, 2].copy()


def _warn(doubt: tuple[list[int], float] | None) -> None:
    if doubt is not None:
        position, rcond = doubt
        message = f"An ill-conditioned matrix detected: rcond = {rcond:.3g}"
        warn(message + in_stack(tuple(position)), 4)
