"""Seeded inputs in every form that callers have, and the comparison with a reference."""

import copy
import os
import subprocess
import sys
import textwrap

import numpy as np

TYPES = [np.float32, np.float64, np.complex64, np.complex128]
SEEDS = range(60)


def size(rng):
    return int(rng.choice([rng.integers(1, 4), rng.integers(4, 40), rng.integers(100, 280)]))


def stack(rng, n):
    return [(), (), (), (3,), (2, 1, 2)][rng.integers(5)] if n < 150 else ()


def random(rng, shape, dtype):
    parts = rng.standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def adjoint(a):
    return a.swapaxes(-1, -2).conj()


def definite(rng, shape, dtype):
    a = random(rng, shape, dtype)
    return a + adjoint(a) + (8 * shape[-1] ** 0.5 * np.eye(shape[-1])).astype(dtype)


def general(rng, shape, dtype):
    """Well conditioned, and with no near tie between pivots."""
    m, n = shape[-2:]
    a = random(rng, shape, dtype) + (8 * max(m, n) ** 0.5 * np.eye(m, n)).astype(dtype)
    return a[..., rng.permutation(m), :]


def strided(a):
    whole = np.full(tuple(3 * n for n in a.shape), np.nan, a.dtype)
    view = whole[(slice(None, None, 3),) * a.ndim]
    view[...] = a
    return view


def field(a, padding):
    view = np.zeros(a.shape, [("padding", f"V{padding}"), ("a", a.dtype)])["a"]
    view[...] = a
    return view


def read_only(a):
    a = a.copy()
    a.flags.writeable = False
    return a


IN_PLACE = [np.array, np.asfortranarray, strided, lambda a: np.flip(np.flip(a).copy())]
FORMS = [
    *IN_PLACE,
    read_only,
    lambda a: field(a, 1),
    lambda a: field(a, a.real.itemsize),
    lambda a: a.astype(a.dtype.newbyteorder()),
    lambda a: a.tolist() if a.dtype.char in "dD" else a.copy(),
]


def any_form(rng, a):
    return FORMS[rng.integers(len(FORMS))](a.copy())


def flags(rng, *names):
    return {name: bool(rng.integers(2)) for name in names}


def assert_same(found, expected, precision=None):
    """The same structure, types and shapes, and values within a few hundred roundings."""
    # For a stack, SciPy gives a list in place of its tuple.
    if isinstance(expected, tuple | list):
        assert isinstance(found, tuple) and len(found) == len(expected)
        for part, truth in zip(found, expected, strict=True):
            assert_same(part, truth, precision)
        return
    if expected is None or isinstance(expected, bool | int):
        assert type(found) is type(expected) and found == expected
        return
    assert (type(found), found.dtype, found.shape) == (
        type(expected),
        expected.dtype,
        expected.shape,
    )
    if expected.dtype.kind in "iu":
        assert np.array_equal(found, expected)
    elif expected.size > 0:
        bound = 500 * np.finfo(precision or expected.dtype).eps * abs(expected).max()
        assert abs(found - expected).max() <= bound


def compare(ours, reference, rng, *arrays, precision=None, **options):
    """Ours gets the arrays in any form, and must leave them as they were unless it is allowed."""
    given = [any_form(rng, a) for a in arrays]
    kept = copy.deepcopy(given)
    found = ours(*given, **options)
    if not any(value for name, value in options.items() if name.startswith("overwrite")):
        assert all(np.array_equal(a, b) for a, b in zip(given, kept, strict=True))
    # SciPy overwrites an argument that it broadcasts, and then reads it again.
    options = {name: value for name, value in options.items() if not name.startswith("overwrite")}
    assert_same(found, reference(*arrays, **options), precision)


def run(program, **settings):
    """In an interpreter of its own."""
    source = "import numpy as np, tilework\n" + textwrap.dedent(program)
    done = subprocess.run(
        [sys.executable, "-c", source],
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    return done


def sines(m, n):
    i, j = np.ogrid[1 : m + 1, 1 : n + 1]
    return np.sin(i * i + 3.0 * i * j)


def wilkinson(n):
    a = 2 * np.eye(n) - np.tri(n)
    a[:, -1] = 1
    return a


def wright(n):
    step = np.exp(-0.05) * np.array([[np.cosh(0.3), np.sinh(0.3)], [np.sinh(0.3), np.cosh(0.3)]])
    return np.eye(n) - np.kron(np.eye(n // 2, k=-1), step) + np.eye(n, k=n - 2)


def foster(n):
    weights = 0.6 * np.tri(n) - 0.3 * np.eye(n)
    weights[:, 0], weights[0] = 0.3, 0
    return np.eye(n) - weights - (np.arange(n) == n - 1)
