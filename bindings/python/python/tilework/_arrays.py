"""From what callers pass to arrays that the native routines can read or write."""

import math
from collections.abc import Callable
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._context import context

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]
Order: TypeAlias = Literal["C", "F"]
_Result = TypeVar("_Result")

# From this many entries in a matrix, our passes over it beat NumPy's.
_LARGE = 1 << 14
_CACHE_LINE = 64


def numeric(name: str, given: ArrayLike) -> Array:
    """The argument as an array of numbers, which is no copy if it is one already."""
    if type(given) is not np.ndarray and np.ma.is_masked(given):
        raise ValueError(f"{name} has masked entries")
    a = np.asarray(given)
    if a.dtype.kind in "biufc":
        return a
    if a.dtype.kind == "O" and a.ndim > 0:
        inferred = np.array(a.tolist())
        if inferred.dtype.kind in "biufc":
            return inferred
        if inferred.dtype.kind == "O":
            return a.astype(np.float64)
    if hasattr(given, "__dlpack_device__") and given.__dlpack_device__()[0] != 1:
        raise TypeError(f"{name} is on a GPU, and this function works on the host")
    kind = a.dtype if a.ndim > 0 else type(given).__name__
    raise TypeError(f"{name} must be a dense array of numbers, not of {kind}")


def matrices(name: str, a: Array, error: type[ValueError] = ValueError) -> Array:
    """Checks that it is a matrix or a stack."""
    if a.ndim < 2:
        raise error(f"{name} must have at least two dimensions, and has the shape {a.shape}")
    return a


def square(name: str, a: Array, error: type[ValueError] = ValueError) -> Array:
    """Checks that it is a square matrix or a stack of them."""
    if matrices(name, a, error).shape[-1] != a.shape[-2]:
        raise error(f"{name} must be square, and has the shape {a.shape}")
    return a


def lapack_type(*types: DType) -> DType:
    """The least of LAPACK's four types that holds all of these, or else the largest."""
    is_complex = any(dtype.kind == "c" for dtype in types)
    is_single = all(dtype.char in "?bBhHefF" for dtype in types)
    return np.dtype("dfDF"[2 * is_complex + is_single])


def floating_type(dtype: DType) -> DType:
    """The same for one type, where all integers count as doubles."""
    return lapack_type(dtype) if dtype.kind in "fc" else np.dtype(np.float64)


def empty(shape: tuple[int, ...], dtype: DType, order: Order) -> Array:
    """A stack whose matrices are each in that order, and start on a cache line if large."""
    if order == "F":
        return empty((*shape[:-2], shape[-1], shape[-2]), dtype, "C").swapaxes(-1, -2)
    if shape[-1] * shape[-2] < _LARGE:
        return np.empty(shape, dtype)
    size = math.prod(shape)
    memory = np.empty(size + _CACHE_LINE // dtype.itemsize, dtype)
    start = -memory.ctypes.data % _CACHE_LINE // dtype.itemsize
    return memory[start : start + size].reshape(shape)


def order_of(a: Array) -> Order:
    """The order into which its matrices are copied fastest."""
    return "F" if abs(a.strides[-2]) < abs(a.strides[-1]) else "C"


def copied(a: Array, dtype: DType, order: Order, check: str | None = None) -> Array:
    """A copy. With an argument's name in ``check``, that must be finite."""
    copy = empty(a.shape, dtype, order)
    if is_large(a) and _is_readable(a, dtype):
        if _native.copy(context(), a, copy):
            return copy
    else:
        copy[...] = a
    return _checked(copy, check)


def readable(a: Array, dtype: DType, check: str | None = None) -> Array:
    """The array itself, unless it has to be converted."""
    return _checked(a, check) if _is_readable(a, dtype) else copied(a, dtype, order_of(a), check)


def writable(
    a: Array, dtype: DType, overwrite: bool, check: str | None = None, order: Order = "F"
) -> Array:
    """The array itself if it may and can be overwritten, and otherwise a copy in that order."""
    if overwrite and a.flags.writeable and _is_readable(a, dtype) and not _overlaps_itself(a):
        return _checked(a, check)
    return copied(a, dtype, order, check)


def stacked(a: Array, stack: tuple[int, ...]) -> Array:
    """Its matrices, broadcast to a stack of that shape."""
    return a if a.shape[:-2] == stack else np.broadcast_to(a, stack + a.shape[-2:])


def right_hand_sides(
    a: Array, b: Array, error: type[ValueError] = ValueError, name: str = "b"
) -> Array:
    """B as a stack of matrices to which that of A broadcasts. A vector becomes one column."""
    columns = b[:, None] if b.ndim == 1 else b
    if columns.ndim < 2 or columns.shape[-2] != a.shape[-2]:
        raise error(f"{name} must have {a.shape[-2]} rows: the shapes are {a.shape} and {b.shape}")
    if a.ndim == 2:
        return columns
    return stacked(columns, np.broadcast_shapes(a.shape[:-2], columns.shape[:-2]))


def as_columns(a: Array, b: Array, solve: Callable[[Array], _Result]) -> _Result | None:
    """Has ``solve`` change B as a stack like that of A, whose matrices broadcast to B's. The
    right-hand sides that share a matrix become the columns of one."""
    stack, own = b.shape[:-2], a.shape[:-2]
    lengths = (1,) * (len(stack) - len(own)) + own
    if lengths == stack:
        return solve(b[(0,) * (len(stack) - len(own))])
    if b.size == 0:
        return None
    shared = [axis for axis, length in enumerate(lengths) if length != stack[axis]]
    rows = np.moveaxis(b.swapaxes(-1, -2), shared, range(-2 - len(shared), -2))
    x = np.ascontiguousarray(rows)
    result = solve(x.reshape(*own, -1, b.shape[-2]).swapaxes(-1, -2))
    if x is not rows:
        rows[...] = x
    return result


def shaped_like(b: Array, x: Array) -> Array:
    """Solutions as vectors, if their right-hand side was one."""
    return x[..., 0] if b.ndim == 1 else x


def triangle(a: Array, lower: bool) -> Array:
    """Sets the rest of each matrix to zero, in place."""
    _native.clear_outside(context(), a, lower)
    return a


def is_finite(a: Array) -> bool:
    """Of a readable stack. It makes no array as large as that."""
    if a.size < _LARGE:
        return bool(np.isfinite(a).all())
    lines = a if is_large(a) or not a.flags.forc else a.ravel("K")[:, None]
    return _native.all_finite(context(), lines)


def is_large(a: Array) -> bool:
    return bool(a.shape[-1] * a.shape[-2] >= _LARGE)


def _is_readable(a: Array, dtype: DType) -> bool:
    if a.dtype != dtype or not a.flags.aligned:
        return False
    return a.flags.forc or all(stride % a.itemsize == 0 for stride in a.strides)


def _overlaps_itself(a: Array) -> bool:
    """True also of rare layouts that interleave their axes without overlap."""
    span = a.itemsize
    for stride, length in sorted(zip(map(abs, a.strides), a.shape, strict=True)):
        if length > 1 and stride < span:
            return True
        span += stride * (length - 1)
    return False


def _checked(a: Array, name: str | None) -> Array:
    if name is None or is_finite(a):
        return a
    place = np.unravel_index(np.argmin(np.isfinite(a)), a.shape)
    raise ValueError(
        f"array must not contain infs or NaNs: {name}{list(map(int, place))} is {a[place]}"
    )
