"""Numerical failures."""

import functools
import sys
import warnings
from collections.abc import Iterable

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


class _IndexedError(LinAlgError):
    _MESSAGE: str

    def __init__(self, index: int, position: Iterable[int] = ()) -> None:
        self.index = index
        self.position = tuple(position)
        super().__init__(self._MESSAGE.format(index) + in_stack(self.position))

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.index, self.position), self.__dict__


# The messages begin with NumPy's, which programs look for.
class NotPositiveDefiniteError(_IndexedError):
    """Cholesky met a pivot that is not positive.

    ``index`` is the order of the first leading minor that fails, as LAPACK's ``info``.
    ``position`` indexes the first such matrix in a stack, and is ``()`` for a single one.
    """

    __module__ = "tilework"
    _MESSAGE = "Matrix is not positive definite: its leading minor of order {} fails"


class SingularError(_IndexedError):
    """A solve or an inverse would divide by zero.

    ``index`` is the first zero pivot, counted from 1, as LAPACK's ``info``.
    ``position`` indexes the first such matrix in a stack, and is ``()`` for a single one.
    """

    __module__ = "tilework"
    _MESSAGE = "Singular matrix: pivot {} is zero"
