"""Races the Python package against SciPy and NumPy on ordinary inputs that are easily slow.

    pip install ./bindings/python scipy && python benches/cliffs.py

Each turn is a process of its own. Memory is the rise in its peak, code apart, which needs Linux.
"""

import argparse
import importlib
import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
from numpy.typing import NDArray

Array = NDArray[np.float64]
MODULES = {"scipy": ("tilework", "scipy.linalg"), "numpy": ("tilework.numpy", "numpy.linalg")}
SECONDS = 0.3


class Case(NamedTuple):
    """A function of one interface, its arguments, and the part of its result that is compared."""

    interface: str
    function: str
    arguments: Callable[[], tuple[Any, ...]]
    part: Callable[[Any], Array] = np.asarray


def normal(*shape: int) -> Array:
    return np.random.default_rng(len(shape)).standard_normal(shape)


def definite(*shape: int) -> Array:
    a = normal(*shape)
    return np.asarray(a @ a.swapaxes(-1, -2) + np.eye(shape[-1]))


def fading_kernel(n: int) -> Array:
    """A Gaussian kernel whose entries pass through the subnormal numbers."""
    x = np.arange(n) * 0.05
    return np.asarray(np.exp(-np.square(x[:, None] - x)) + np.eye(n))


def deficient_fit() -> tuple[Any, ...]:
    """Of rank 600. The cut-off is over the rounding errors, which SciPy's default is not."""
    return normal(3000, 600) @ normal(1, 600, 800)[0], normal(3000), 1e-10


def first(result: tuple[Array, ...]) -> Array:
    return result[0]


CASES = {
    "solve, 200 × 500 × 1": Case("numpy", "solve", lambda: (normal(500, 500), normal(200, 500, 1))),
    "cho_solve, 200 × 500 × 1": Case(
        "scipy",
        "cho_solve",
        lambda: (scipy.linalg.cho_factor(definite(500, 500)), normal(200, 500, 1)),
    ),
    "cholesky, subnormal fill": Case("scipy", "cholesky", lambda: (fading_kernel(2000),)),
    "lstsq, 20 × 200,000": Case("scipy", "lstsq", lambda: (normal(20, 200_000), normal(20)), first),
    "lstsq, 2000 × 2100": Case("scipy", "lstsq", lambda: (normal(2000, 2100), normal(2000)), first),
    "qr, 1,000,000 × 2": Case(
        "scipy", "qr", lambda: (normal(10**6, 2), False, None, "economic"), first
    ),
    "lu_solve, n = 2000": Case(
        "scipy", "lu_solve", lambda: (scipy.linalg.lu_factor(normal(2000, 2000)), normal(2000))
    ),
}
for driver in ("gelsd", "gelsy"):
    CASES[f"lstsq, deficient, {driver}"] = Case(
        "scipy", "lstsq", lambda it=driver: (*deficient_fit(), False, False, True, it), first
    )
for name, part in (("eigh", first), ("eigvalsh", np.asarray)):
    CASES[f"{name}, n = 2000"] = Case("numpy", name, lambda: (definite(2000, 2000),), part)
for name, part in (("svd", lambda result: result[1]), ("svdvals", np.asarray)):
    CASES[f"{name}, n = 2000"] = Case("scipy", name, lambda: (normal(2000, 2000),), part)
for count, n in ((60_000, 2), (30_000, 3), (10_000, 6), (2000, 14)):
    stack = f"{count} of {n} × {n}"
    for name in ("det", "inv"):
        CASES[f"{name}, {stack}"] = Case("numpy", name, lambda c=count, n=n: (normal(c, n, n),))
    CASES[f"solve, {stack}"] = Case(
        "numpy", "solve", lambda c=count, n=n: (normal(c, n, n), normal(c, n, 1)[::-1])
    )
    CASES[f"cholesky, {stack}"] = Case(
        "numpy", "cholesky", lambda c=count, n=n: (definite(c, n, n),)
    )
    CASES[f"qr, {stack}"] = Case("numpy", "qr", lambda c=count, n=n: (normal(c, n, n),), first)


def kibibytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field))


def turn(name: str, module: str) -> tuple[float, float, float]:
    """The median seconds, the MiB that the calls add to the peak, and the size of the result."""
    case = CASES[name]
    function, arguments = getattr(importlib.import_module(module), case.function), case.arguments()
    # Another library's threads go to sleep meanwhile.
    time.sleep(SECONDS)
    Path("/proc/self/clear_refs").write_text("5")
    before, times = kibibytes("VmRSS") - kibibytes("RssFile"), []
    while len(times) < 3 or sum(times[1:]) < SECONDS:
        result, start = None, time.perf_counter()
        result = function(*arguments)
        times.append(time.perf_counter() - start)
    memory = (kibibytes("VmHWM") - kibibytes("RssFile") - before) / 1024
    return (
        statistics.median(times[1:]),
        memory,
        float(np.median(abs(case.part(result)).sum(axis=-1))),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the cases whose names have this")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print(f"{'':32}{'ours, ms':>10}{'ratio':>7}{'our MiB':>9}{'theirs':>8}")
    for name in filter(lambda name: options.only in name, CASES):
        turns = []
        for module in MODULES[CASES[name].interface] * options.rounds:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                turns.append(process.submit(turn, name, module).result())
        ours, theirs = np.array(turns[::2]), np.array(turns[1::2])
        assert np.allclose(ours[:, 2], theirs[:, 2], rtol=1e-7), f"{name}: the results differ"
        (seconds, memory, _), ratio = np.median(ours, axis=0), np.median(theirs[:, 0] / ours[:, 0])
        print(f"{name:32}{1e3 * seconds:10.2f}{ratio:7.2f}", end="")
        print(f"{memory:9.1f}{np.median(theirs[:, 1]):8.1f}", flush=True)


if __name__ == "__main__":
    main()
