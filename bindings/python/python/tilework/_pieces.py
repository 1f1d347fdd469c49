"""A long stack of small matrices, a piece at a time, so that only its results take much memory."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from ._arrays import Array
from ._errors import IndexedError

# The entries in a piece.
_PIECE = 1 << 16
# The fewest matrices in a piece, so that there are some for each core.
_FEWEST = 256


def in_pieces(work: Callable[..., tuple[Array, ...]], *stacks: Array) -> tuple[Array, ...]:
    """``work(*stacks)``, where the arguments and the results all have one stack shape."""
    stack = stacks[0].shape[:-2]
    if not stack:
        return work(*stacks)
    count = max(_PIECE // max(1, sum(a.shape[-1] * a.shape[-2] for a in stacks)), _FEWEST)
    if math.prod(stack) <= count:
        return work(*stacks)
    results: list[Array] = []
    for piece in _pieces(stack, count):
        try:
            parts = work(*(a[piece] for a in stacks))
        except IndexedError as error:
            raise error.shifted(each.start for each in piece) from None
        results = results or [np.empty(stack + a.shape[len(stack) :], a.dtype) for a in parts]
        for result, part in zip(results, parts, strict=True):
            result[piece] = part
    return tuple(results)


def _pieces(stack: tuple[int, ...], count: int) -> Iterator[tuple[slice, ...]]:
    """Blocks of up to ``count`` matrices, in order."""
    step = count // math.prod(stack[1:])
    for start in range(0, stack[0], max(step, 1)):
        if step > 0:
            yield slice(start, start + step), *(slice(0, None) for _ in stack[1:])
        else:
            yield from ((slice(start, start + 1), *rest) for rest in _pieces(stack[1:], count))
