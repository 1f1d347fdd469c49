"""Why a call is handed back."""

from typing import Any, TypeVar

import numpy as np

from .._arrays import Array
from .hook import UnservedError

_Result = TypeVar("_Result")
# LAPACK's four, and the integers that every version takes for doubles.
_TYPES = "dfDFlqi"


def served(found: _Result | None, *arguments: object) -> _Result:
    """What a direct call has found, unless it has left the call."""
    if found is None:
        for given in arguments:
            if type(given) not in (list, tuple):
                plain(given)
        raise UnservedError("a failure, a warning, NaN or a rare shape")
    return found


def plain(given: Any, least: int = 1) -> Array:  # noqa: ANN401
    """An argument for the general way, which gains from ``least`` entries on."""
    if type(given) is not np.ndarray:
        raise UnservedError(f"an argument of the class {type(given).__name__}")
    if given.dtype.char not in _TYPES or not given.dtype.isnative:
        raise UnservedError(f"entries of the type {given.dtype}")
    if given.size < least:
        raise UnservedError("a small matrix" if given.size else "an empty array")
    return given


def matrix(given: object, least: int = 1) -> Array:
    """The same for one matrix."""
    a = plain(given, least)
    if a.ndim != 2:
        raise UnservedError("a stack or a vector")
    return a


def option(name: str, is_served: bool) -> None:
    if not is_served:
        raise UnservedError(f"the option {name}")
