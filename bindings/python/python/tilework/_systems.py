"""Solves, inverses and determinants that keep their matrices, which both interfaces share."""

from typing import NamedTuple

import numpy as np

from . import _native
from ._arrays import Array, empty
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
        stack, own = b.shape[:-2], self.matrix.shape[:-2]
        lengths = (1,) * (len(stack) - len(own)) + own
        if lengths == stack:
            same = b[(0,) * (len(stack) - len(own))]
            _warn(_native.solve_system(context(), self, same, transposed))
        elif b.size > 0:
            # The right-hand sides that share a matrix become the columns of one.
            shared = [axis for axis, length in enumerate(lengths) if length != stack[axis]]
            rows = np.moveaxis(b.swapaxes(-1, -2), shared, range(-2 - len(shared), -2))
            x = np.array(rows, order="C")
            columns = x.reshape(*own, -1, b.shape[-2]).swapaxes(-1, -2)
            doubt = _native.solve_system(context(), self, columns, transposed)
            rows[...] = x
            _warn(doubt)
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
