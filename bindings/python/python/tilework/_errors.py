"""Numerical failures."""

import functools
import math
import operator
import sys
import warnings
from collections.abc import Callable, Iterable

from numpy.linalg import LinAlgError


class LinAlgWarning(RuntimeWarning):
    """A matrix is singular, or so near it that a result may have no correct digit."""

    __module__ = "tilework"


def warn(message: str, stacklevel: int) -> None:
    """In a program that has SciPy, the warning is of its class too, so that its filters apply."""
    theirs = getattr(sys.modules.get("scipy.linalg"), "LinAlgWarning", None)
    warnings.warn(message, _also(theirs) if theirs else LinAlgWarning, stacklevel + 1)


@functools.cache
def _also(theirs: type) -> type[LinAlgWarning]:
    def reduce(self: LinAlgWarning) -> tuple[object, ...]:
        return LinAlgWarning, self.args

    members = {"__module__": "tilework", "__reduce__": reduce}
    return type("LinAlgWarning", (LinAlgWarning, theirs), members)


def in_stack(position: tuple[int, ...]) -> str:
    """The end of a message about one matrix."""
    return f", in matrix {list(position)} of the stack" if position else ""


class IndexedError(LinAlgError):
    """A failure at ``index`` in the matrix at ``position``."""

    def __init__(self, message: str, index: int, position: Iterable[int], *details: object) -> None:
        self.index = index
        self.position = tuple(position)
        self._details = details
        super().__init__(message + in_stack(self.position))

    def shifted(self, starts: Iterable[int]) -> "IndexedError":
        """The same, where its stack is the block of a larger one that begins at ``starts``."""
        kind: Callable[..., IndexedError] = type(self)
        return kind(self.index, map(operator.add, starts, self.position), *self._details)

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.index, self.position, *self._details), self.__dict__


# The messages begin with NumPy's, which programs look for.
class NotPositiveDefiniteError(IndexedError):
    """Cholesky met a pivot that is not positive.

    ``index`` is the order of the first leading minor that fails, as LAPACK's ``info``.
    ``position`` indexes the first such matrix in a stack, and is ``()`` for a single one.
    """

    __module__ = "tilework"

    def __init__(self, index: int, position: Iterable[int] = ()) -> None:
        message = f"Matrix is not positive definite: its leading minor of order {index} fails"
        super().__init__(message, index, position)


class SingularError(IndexedError):
    """A solve or an inverse would divide by zero, or by a pivot that is only rounding error.

    ``index`` is that pivot, counted from 1, as LAPACK's ``info``.
    ``position`` indexes the first such matrix in a stack, and is ``()`` for a single one.
    """

    __module__ = "tilework"

    def __init__(self, index: int, position: Iterable[int] = (), is_zero: bool = True) -> None:
        fault = "is zero" if is_zero else "cannot be told from its rounding error"
        super().__init__(f"Singular matrix: pivot {index} {fault}", index, position, is_zero)


class PivotGrowthError(IndexedError):
    """LU has made a column so much larger than it was that a solve with the factors would be wrong.

    ``index`` is the column, counted from 1, and ``growth`` is about the factor by which it grew.
    ``solve`` and ``inv``, which still have the matrix, take another route.
    """

    __module__ = "tilework"

    def __init__(self, index: int, position: Iterable[int] = (), growth: float = math.inf) -> None:
        self.growth = growth
        extent = f"by {growth:.1e}" if math.isfinite(growth) else "until it overflowed"
        message = f"Pivot growth has spoilt the LU factors: column {index} grew {extent}"
        super().__init__(message, index, position, growth)
