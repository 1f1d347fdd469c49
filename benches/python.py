"""Races the Python package against SciPy, with the default options of both.

    pip install ./bindings/python scipy && python benches/python.py

Each turn is a process of its own, so that no one's threads spin while the other is timed.
"""

import argparse
import importlib
import multiprocessing
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from types import ModuleType
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
CALLS: dict[str, Callable[[ModuleType, Array], Any]] = {
    "cho_factor": lambda library, a: library.cho_factor(a),
    "lu_factor": lambda library, a: library.lu_factor(a),
    "qr, R": lambda library, a: library.qr(a, mode="r"),
    "qr": lambda library, a: library.qr(a),
}


def turn(module: str, call: str, n: int, order: Literal["C", "F"]) -> tuple[float, float]:
    """The faster of two calls after a first, and ln |det A| from its result."""
    a = np.random.default_rng(0).standard_normal((n, n))
    if call == "cho_factor":
        a = a + a.T + n * np.eye(n)
    library, a, times = importlib.import_module(module), np.asarray(a, order=order), []
    for _ in range(3):
        start = time.perf_counter()
        result = CALLS[call](library, a)
        times.append(time.perf_counter() - start)
        logarithm = np.log(abs(result[call == "qr"].diagonal())).sum()
        del result
    return min(times[1:]), logarithm


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--n", type=int, default=4000)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print(f"n = {options.n}\n{'':12}order  tilework, s  SciPy, s  ratio")
    for call in CALLS:
        for order in ("C", "F"):
            times: dict[str, list[float]] = {"tilework": [], "scipy.linalg": []}
            logarithms = []
            for _ in range(options.rounds):
                for module in times:
                    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                        seconds, logarithm = process.submit(
                            turn, module, call, options.n, order
                        ).result()
                    times[module].append(seconds)
                    logarithms.append(logarithm)
            assert np.allclose(logarithms, logarithms[0], rtol=1e-10), "the results differ"
            ours, theirs = map(statistics.median, times.values())
            print(f"{call:12}{order:>5}{ours:13.3f}{theirs:10.3f}{theirs / ours:7.2f}")


if __name__ == "__main__":
    main()
