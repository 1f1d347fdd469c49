"""Tuning, and what it chose."""

import operator
import os
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from . import _native
from ._context import context, renew

_PRECISIONS = {"f": "f32", "d": "f64", "F": "c32", "D": "c64"}
_MOST = 2**31


def tune(
    *,
    routines: Iterable[str] = (),
    dtypes: Iterable[DTypeLike] = (),
    sizes: int | Iterable[int] = (),
    budget: float | None = None,
    output: str | os.PathLike[str] | None = None,
) -> Path:
    """Finds the best plans for this machine, installs them, and gives the file's path.

    They serve this process from now on, and every later one, in any language. The machine should
    be otherwise idle. Ctrl-C keeps the sizes that are finished.

    ``routines`` are among ``"cholesky"``, ``"lu"``, ``"qr"`` and ``"ldl"``. By default all are
    tuned, in all four ``dtypes``, at ``sizes`` that suit the machine; given ``sizes`` alone, in
    float64.
    ``budget`` is in seconds: 120, or 300 with GPUs. With ``output``, only that file is written,
    for ``TILEWORK_TUNING`` to name.
    """
    names = [routines] if isinstance(routines, str) else list(routines)
    types = [dtypes] if isinstance(dtypes, str | type | np.dtype) else dtypes
    sizes = sizes if isinstance(sizes, Iterable) else [sizes]
    precisions, orders = [_precision(dtype) for dtype in types], [_order(n) for n in sizes]
    file = None if output is None else Path(output)
    try:
        path, remarks = _native.tune(names, precisions, orders, budget, file)
    finally:
        renew()
    for remark in remarks:
        warnings.warn(remark, RuntimeWarning, stacklevel=2)
    return path


def tile_size(n: int, routine: str = "cholesky", dtype: DTypeLike = np.float64) -> int:
    """The tile size with which a routine, named as in ``tune``, factors an n × n matrix."""
    return _native.tile_size(context(), routine, _precision(dtype), _order(n))


def _precision(dtype: DTypeLike) -> str:
    found = np.dtype(dtype)
    if found.char not in _PRECISIONS:
        raise ValueError(f"the type must be float32, float64, complex64 or complex128, not {found}")
    return _PRECISIONS[found.char]


def _order(n: int) -> int:
    if not 0 <= operator.index(n) < _MOST:
        raise ValueError(f"a size must be from 0 to {_MOST - 1}, not {n}")
    return operator.index(n)
