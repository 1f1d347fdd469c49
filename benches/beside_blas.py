"""Times our calls and NumPy's ``@`` in turn, beside the same calls in runs of their own.

    pip install ./bindings/python && python benches/beside_blas.py

A figure is the time of the mixed run over that of the two pure ones, so 1 means that neither
library's idle threads are in the other's way. ``OPENBLAS_THREAD_TIMEOUT=28`` is OpenBLAS's own
setting.
"""

import statistics
import time
from collections.abc import Callable

import numpy as np

import tilework

ROUNDS = 5
SECONDS = 0.15
# Any thread that spins has given up by then.
REST = 0.3


def seconds(*calls: Callable[[], object]) -> float:
    """For one of each."""
    time.sleep(REST)
    for call in calls:
        call()
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < SECONDS:
        for call in calls:
            call()
        count += 1
    return elapsed / count


def row(n: int) -> str:
    a = np.random.default_rng(0).standard_normal((n, n))
    theirs, ours = (lambda: a @ a), (lambda: tilework.numpy.solve(a, a))
    times = [(seconds(theirs), seconds(ours), seconds(theirs, ours)) for _ in range(ROUNDS)]
    product, solve, _ = np.median(times, axis=0)
    mixed = statistics.median(both / (first + second) for first, second, both in times)
    return f"{n:6}{1e3 * product:10.3f}{1e3 * solve:10.3f}{mixed:8.2f}"


if __name__ == "__main__":
    print(f"{'n':>6}{'@, ms':>10}{'solve':>10}{'mixed':>8}")
    for n in (150, 250, 500, 1000, 2000):
        print(row(n), flush=True)
