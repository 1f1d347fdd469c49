"""Against numpy.linalg."""

import inspect

import numpy as np
import pytest
from support import SEEDS, TYPES, assert_same, compare, definite, general, random, size, stack

import tilework.numpy


def agree(name, rng, *arrays, **options):
    compare(getattr(tilework.numpy, name), getattr(np.linalg, name), rng, *arrays, **options)


@pytest.mark.parametrize("name", tilework.numpy.__all__[1:])
def test_signatures_are_numpys(name):
    def arguments(module):
        found = inspect.signature(getattr(module, name)).parameters.values()
        return [(each.name, each.kind, each.default) for each in found]

    assert arguments(tilework.numpy) == arguments(np.linalg)


@pytest.mark.parametrize("seed", SEEDS)
def test_results_are_numpys(seed):
    rng, dtype = np.random.default_rng(seed), TYPES[seed % 4]
    m, n = size(rng), size(rng)
    shape = (*stack(rng, max(m, n)), m, m)
    a, upper = definite(rng, shape, dtype), bool(rng.integers(2))
    agree("cholesky", rng, np.triu(a) if upper else np.tril(a), upper=upper)
    a = general(rng, shape, dtype)
    for b in [(m,), (m, 3), (2, 1, 1, 1, m, 1)]:
        agree("solve", rng, a, random(rng, b, TYPES[rng.integers(4)]))
    agree("inv", rng, a)
    agree("det", rng, a / dtype(8 * m**0.5), precision=np.float32 if m > 40 else None)
    agree("slogdet", rng, a)
    a = random(rng, (*shape[:-1], n), dtype) + (8 * max(m, n) ** 0.5 * np.eye(m, n)).astype(dtype)
    for mode in ("reduced", "complete", "r", "raw"):
        agree("qr", rng, a, mode=mode)
    b = random(rng, [(m + 9,), (m + 9, 2)][seed % 2], dtype)
    agree("lstsq", rng, general(rng, (m + 9, n), dtype), b, rcond=[None, -1, 1e-3][seed % 3])


def test_many_small_matrices_are_spread_and_keep_their_places():
    rng = np.random.default_rng(0)
    a, b = general(rng, (70, 90, 3, 3), float), random(rng, (90, 3, 2), float)
    for name in ("inv", "det", "slogdet"):
        agree(name, rng, a)
    agree("solve", rng, a, b)
    a[41, 17, :, 1] = a[60, 3] = 0
    with pytest.raises(tilework.SingularError, match="Singular matrix") as raised:
        tilework.numpy.solve(a, b)
    assert (raised.value.index, raised.value.position) == (2, (41, 17))


@pytest.mark.parametrize("shape", [(0, 0), (0, 2, 2), (2, 0, 0)])
def test_empty_stacks_and_matrices(shape):
    for name in ("cholesky", "inv", "det", "slogdet", "qr"):
        assert_same(
            getattr(tilework.numpy, name)(np.ones(shape)), getattr(np.linalg, name)(np.ones(shape))
        )


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_results_are_c_ordered_and_of_the_arguments_class():
    a = np.matrix([[4, 2], [2, 10]])
    results = [
        tilework.numpy.inv(a),
        tilework.numpy.cholesky(a),
        tilework.numpy.solve(a, a),
        *tilework.numpy.qr(a),
    ]
    assert all(type(x) is np.matrix and x.flags.c_contiguous for x in results)


def test_a_singular_matrix_has_a_determinant():
    assert tilework.numpy.slogdet([[1, 2], [2, 4]]) == (0, -np.inf)
    assert tilework.numpy.det([[1, 2], [2, 4]]) == 0


@pytest.mark.parametrize(
    "name, arguments",
    [
        ("inv", [np.ones((2, 3))]),
        ("det", [np.ones(3)]),
        ("qr", [np.ones(3)]),
        ("qr", [np.ones((3, 3)), "other"]),
        ("inv", [np.eye(2, dtype=np.float16)]),
        ("solve", [np.eye(2), np.ones(3)]),
        ("solve", [np.ones((2, 3, 3)), np.ones((2, 3))]),
        ("lstsq", [np.eye(2), np.ones(3)]),
        ("lstsq", [np.ones((2, 2, 2)), np.ones(2)]),
        ("cholesky", [-np.eye(2)]),
    ],
)
def test_bad_arguments_raise_what_numpy_does(name, arguments):
    with pytest.raises(Exception) as expected:
        getattr(np.linalg, name)(*arguments)
    with pytest.raises(expected.type):
        getattr(tilework.numpy, name)(*arguments)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("n", range(1, 9))
def test_tiny_matrices_are_numpys_and_keep_their_structure(n, dtype):
    rng = np.random.default_rng(n)
    a, b = general(rng, (40, n, n), dtype), random(rng, (40, n, 2), dtype)
    agree("solve", rng, a, b)
    agree("inv", rng, a)
    agree("det", rng, a)
    assert_same(tilework.solve(a, b, transposed=True), np.linalg.solve(a.swapaxes(1, 2), b))
    lower = np.tril(a, -1) / 2 + np.eye(n, dtype=dtype) / 4
    assert not np.triu(tilework.numpy.inv(lower), 1).any()
    assert not np.tril(tilework.numpy.inv(lower.swapaxes(1, 2)), -1).any()
    inverse = tilework.numpy.inv(a + a.conj().swapaxes(1, 2))
    assert (inverse == inverse.conj().swapaxes(1, 2)).all()
