"""Factorisations and solves of arrays that live on a GPU, which they never leave.

Any library's arrays will do that have DLPack. A result is of the same library, on the same GPU.
"""

import sys
from contextlib import nullcontext
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np

from ._arrays import Array
from ._context import context
from ._errors import PivotGrowthError, SingularError, warn
from ._factors import cholesky_form
from ._native import gpu

# An array of any library.
Foreign: TypeAlias = Any

# DLPack's numbers for CUDA's memory and its managed memory, and for its default stream.
_DEVICES = (2, 13)
_DEFAULT_STREAM = 1

_FORMS = {"lower triangular": "lower", "upper triangular": "upper"}
_GENERAL = (None, "general", "gen")
_DEFINITE = ("positive definite", "pos")


def release_gpus() -> None:
    """Gives the GPUs' memory back, but for the arrays that were results. A GPU whose call has
    failed gets another try."""
    gpu.release(context())


def holds(a: object, b: object = None) -> bool:
    """Whether either is on a GPU."""
    return (type(a) is not np.ndarray and _is_there(a)) or (
        b is not None and type(b) is not np.ndarray and _is_there(b)
    )


def _is_there(a: Foreign) -> bool:
    return hasattr(a, "__dlpack_device__") and a.__dlpack_device__()[0] in _DEVICES


class _Argument(NamedTuple):
    given: Foreign
    array: "gpu.Array"

    @property
    def library(self) -> str:
        """That of its type, or of the base that has DLPack."""
        bases = [base for base in type(self.given).__mro__ if "__dlpack__" in vars(base)]
        name = (bases or [type(self.given)])[-1].__module__.partition(".")[0]
        return "jax" if name == "jaxlib" else name

    def writable(self, overwrite: bool) -> "gpu.Array":
        """JAX's arrays never change."""
        if overwrite and self.array.is_writable and self.library != "jax":
            return self.array
        return gpu.copy(self.array, self.array.shape[0], False)

    def result(self, array: "gpu.Array") -> Array:
        """As an array of the same library. Its type hint is that of the functions that give it."""
        library = sys.modules.get(self.library)
        if array is self.array:
            found = self.given
        elif library and self.library == "jax":
            # It takes only arrays that lie by rows.
            found = library.dlpack.from_dlpack(gpu.copy(array, array.shape[0], True))
        else:
            found = getattr(library, "from_dlpack", lambda own: own)(array)
        return cast(Array, found)


def _borrowed(name: str, given: Foreign) -> _Argument:
    if not _is_there(given):
        raise TypeError(f"{name} is on the host, and another argument is on a GPU")
    # PyTorch lends only the tensors of its current device.
    torch = sys.modules.get("torch")
    is_tensor = torch is not None and isinstance(given, torch.Tensor)
    with torch.cuda.device(given.device) if torch and is_tensor else nullcontext():
        try:
            capsule = given.__dlpack__(stream=_DEFAULT_STREAM, max_version=(1, 0))
        except TypeError:
            capsule = given.__dlpack__(stream=_DEFAULT_STREAM)
    return _Argument(given, gpu.borrow(context(), capsule))


def _matrix(name: str, given: Foreign) -> _Argument:
    a = _borrowed(name, given)
    if len(a.array.shape) != 2:
        raise ValueError(f"{name} must be a matrix, and has the shape {a.array.shape}")
    if a.array.dtype.startswith("int"):
        raise TypeError(f"{name} has {a.array.dtype}; on a GPU it must have floating-point entries")
    return a


def _solution(a: _Argument, given: Foreign, overwrite: bool) -> tuple[_Argument, "gpu.Array"]:
    """B, and the array that the solution is computed in."""
    b = _borrowed("b", given)
    if b.array.dtype != a.array.dtype:
        raise TypeError(f"on a GPU, b must have {a.array.dtype} too, and has {b.array.dtype}")
    (m, n), shape = a.array.shape, b.array.shape
    if m != n or shape[0] != n:
        raise ValueError(f"the shapes must be (n, n) and (n, …), and are {(m, n)} and {shape}")
    return b, b.writable(overwrite and not b.array.overlaps(a.array))


def cholesky(given: Foreign, lower: bool, overwrite: bool, clears: bool) -> Array:
    a = _matrix("a", given)
    c = a.writable(overwrite)
    gpu.factor(context(), c, cholesky_form(lower), None, None)
    if clears:
        gpu.clear_outside(c, lower)
    return a.result(c)


def lu_factor(given: Foreign, overwrite: bool) -> tuple[Array, Array]:
    a = _matrix("a", given)
    lu = a.writable(overwrite)
    pivots, _ = gpu.factor(context(), lu, "lu", None, None)
    try:
        gpu.judge(context(), lu)
    except (SingularError, PivotGrowthError) as error:
        warn(str(error), 3)
    return a.result(lu), a.result(pivots)


def qr(given: Foreign, overwrite: bool, mode: str) -> tuple[Any, ...]:
    a = _matrix("a", given)
    (m, n), reflectors = a.array.shape, a.writable(overwrite)
    rows = min(m, n) if mode in ("economic", "raw") else m
    tau, q = gpu.factor(context(), reflectors, "qr", None, None if mode in ("r", "raw") else rows)
    r = reflectors if rows == m and mode != "raw" else gpu.copy(reflectors, rows, False)
    gpu.clear_outside(r, False)
    if mode == "raw":
        return (a.result(reflectors), a.result(tau)), a.result(r)
    return (a.result(r),) if q is None else (a.result(q), a.result(r))


def substitute(
    factors: Foreign, form: str, piv: Foreign, given: Foreign, trans: int, overwrite: bool
) -> Array:
    """Solves with a triangle or with factors. The pivots may be on either side."""
    a = _matrix("a", factors)
    if _is_there(piv):
        array = _borrowed("piv", piv).array
        piv = gpu.integers(array) if array.dtype.startswith("int") else [-1]
    pivots = np.asarray(() if piv is None else piv)
    if pivots.ndim != 1 or (
        pivots.size > 0 and (pivots.dtype.kind not in "iu" or pivots.min() < 0)
    ):
        raise ValueError(f"piv must hold integers from 0 to {a.array.shape[0] - 1}")
    b, x = _solution(a, given, overwrite)
    gpu.solve(context(), a.array, form, pivots.tolist(), x, trans)
    return b.result(x)


def solve(
    matrix: Foreign,
    given: Foreign,
    structure: tuple[str | None, bool],
    trans: int,
    overwrite: tuple[bool, bool],
) -> Array:
    assume_a, lower = structure
    if assume_a in _FORMS:
        return substitute(matrix, _FORMS[assume_a], None, given, trans, overwrite[1])
    if assume_a not in _GENERAL + _DEFINITE:
        raise ValueError(
            f"assume_a is {assume_a!r}; on a GPU it must be 'general', 'positive definite', "
            "'lower triangular' or 'upper triangular'"
        )
    a = _matrix("a", matrix)
    b, x = _solution(a, given, overwrite[1])
    form = cholesky_form(lower) if assume_a in _DEFINITE else "lu"
    factors = a.writable(overwrite[0] and not a.array.overlaps(b.array))
    try:
        gpu.factor(context(), factors, form, (x, trans), None)
    except PivotGrowthError:
        if factors is a.array:
            raise
        del factors
        gpu.factor(context(), a.writable(False), "qr", (x, trans), None)
    return b.result(x)
