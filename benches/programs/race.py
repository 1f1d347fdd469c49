"""Races unchanged programs of scikit-learn, statsmodels and SciPy with the patch and without.

    pip install ./bindings/python scikit-learn statsmodels && python benches/programs/race.py

Each turn is a process of its own, and one without the patch never imports tilework.
"""

import argparse
import importlib
import multiprocessing
import statistics
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
from programs import PROGRAMS

SECONDS = 0.7


def turn(name: str, is_patched: bool) -> tuple[float, Any]:
    """The median seconds after a first run, and the result."""
    warnings.filterwarnings("ignore", "Best performing initialization")
    if is_patched:
        importlib.import_module("tilework").patch()
    work, times = PROGRAMS[name](), list[float]()
    while len(times) < 2 or sum(times[1:]) < SECONDS:
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:]), result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the programs whose names have this")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    print(f"{'':40}{'before, ms':>11}{'after':>8}{'ratio':>7}{'rounds':>13}")
    medians = []
    for name in filter(lambda name: options.only in name, PROGRAMS):
        turns = []
        for is_patched in (False, True) * options.rounds:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                turns.append(process.submit(turn, name, is_patched).result())
        expected, found = turns[0][1], turns[1][1]
        assert abs(found - expected).max() <= 1e-8 * abs(expected).max(), f"{name}: results differ"
        before, after = np.array([seconds for seconds, _ in turns]).reshape(-1, 2).T
        ratios = before / after
        medians.append(float(np.median(ratios)))
        print(f"{name:40}{1e3 * np.median(before):11.1f}{1e3 * np.median(after):8.1f}", end="")
        print(f"{medians[-1]:7.2f}{ratios.min():8.2f}–{ratios.max():.2f}", flush=True)
    print(f"geometric mean: {statistics.geometric_mean(medians):.2f}")


if __name__ == "__main__":
    main()
