"""Races single small calls and stacks against NumPy, under ``tilework.patch()``.

    pip install ./bindings/python && python benches/small.py

Turns alternate in one process. NumPy uses no threads of its BLAS at these sizes.
"""

import contextlib
import statistics
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np

import tilework

FUNCTIONS = ("solve", "inv", "cholesky", "det", "eigh")
ROUNDS = 7
SECONDS = 0.01
# Of a stack.
ENTRIES = 400_000


def call_of(name: str, shape: tuple[int, ...]) -> Callable[[], Any]:
    rng, function = np.random.default_rng(0), getattr(np.linalg, name)
    a = rng.standard_normal(shape)
    if name in ("cholesky", "eigh"):
        a = a @ a.swapaxes(-1, -2) + np.eye(shape[-1])
    if name == "solve":
        b = rng.standard_normal((*shape[:-1], 1) if len(shape) > 2 else shape[:1])
        return lambda: function(a, b)
    return lambda: function(a)


def ratio(call: Callable[[], Any]) -> float:
    """NumPy's time over ours, once the results agree."""
    expected = call()
    with tilework.patch():
        found = call()
    first = (lambda it: it[0]) if isinstance(found, tuple) else np.asarray
    assert np.allclose(first(found), first(expected), rtol=1e-5, atol=1e-9)
    count = max(1, int(SECONDS / min(timeit.repeat(call, number=1, repeat=3))))

    def seconds(is_patched: bool) -> float:
        with tilework.patch() if is_patched else contextlib.nullcontext():
            call()
            return timeit.timeit(call, number=count)

    return statistics.median(seconds(False) / seconds(True) for _ in range(ROUNDS))


def table(title: str, shapes: list[tuple[int, ...]]) -> None:
    print(f"{title:12}" + "".join(f"{shape[-1]:7}" for shape in shapes) + "   mean")
    everything = []
    for name in FUNCTIONS:
        ratios = [ratio(call_of(name, shape)) for shape in shapes]
        everything += ratios
        cells = [*ratios, statistics.geometric_mean(ratios)]
        print(f"{name:12}" + "".join(f"{cell:7.2f}" for cell in cells), flush=True)
    print(f"geometric mean: {statistics.geometric_mean(everything):.2f}\n")


if __name__ == "__main__":
    table("one matrix", [(n, n) for n in (2, 3, 4, 6, 8, 12, 16, 32, 64)])
    table("stacks", [(ENTRIES // n**2, n, n) for n in (2, 3, 4, 6, 8, 12, 16)])
    assert not any(made["handed_back"] for made in tilework.calls().values()), tilework.calls()
