"""LDLᵀ, judged by SciPy, by NumPy's eigenvalues and by known solutions."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import scipy.linalg

import tilework

TYPES = [np.float32, np.float64, np.complex64, np.complex128]


def indefinite(shape, dtype, hermitian, seed=0):
    random = np.random.default_rng(seed)
    a = random.standard_normal((*shape, shape[-1]))
    if np.dtype(dtype).kind == "c":
        a = a + 1j * random.standard_normal(a.shape)
    return (a + (a.conj() if hermitian else a).swapaxes(-1, -2)).astype(dtype)


def scaled_residual(a, product):
    n = a.shape[-1]
    return np.linalg.norm(a - product, 1) / (n * np.linalg.norm(a, 1) * np.finfo(a.dtype).eps)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("hermitian", [True, False])
@pytest.mark.parametrize("n", [1, 2, 7, 60, 420])
def test_the_factors_are_scipys(n, hermitian, lower, dtype):
    a = indefinite((n,), dtype, hermitian)
    half = np.where(np.tri(n, dtype=bool) if lower else np.tri(n, dtype=bool).T, a, 9)
    lu, d, perm = tilework.ldl(half, lower, hermitian)
    assert (lu.dtype, d.dtype, perm.dtype.kind) == (dtype, dtype, "i")
    assert scaled_residual(a, lu @ d @ (lu.conj() if hermitian else lu).T) < 30
    triangle = np.tril(lu[perm], -1) if lower else np.triu(lu[perm], 1)
    assert np.array_equal(lu[perm], triangle + np.eye(n))
    if n <= 60 and np.finfo(dtype).bits == 64:
        theirs = scipy.linalg.ldl(half, lower, hermitian)
        assert np.array_equal(perm, theirs[2])
        np.testing.assert_allclose(lu, theirs[0], atol=1e-10)
        np.testing.assert_allclose(d, theirs[1], atol=1e-10)


@pytest.mark.parametrize("lower", [True, False])
def test_a_stack_is_factored_matrix_by_matrix(lower):
    a = indefinite((2, 3, 9), np.complex128, hermitian=True)
    parts = tilework.ldl(a, lower)
    for at in np.ndindex(2, 3):
        for stacked, alone in zip(parts, tilework.ldl(a[at], lower), strict=True):
            assert np.array_equal(stacked[at], alone)


def test_unusual_arguments():
    assert [part.shape for part in tilework.ldl(np.empty((0, 0)))] == [(0, 0), (0, 0), (0,)]
    assert [part.tolist() for part in tilework.ldl(3)] == [[[1]], [[3]], [0]]
    with pytest.raises(ValueError, match="A must be square"):
        tilework.ldl(np.ones((2, 3)))
    with pytest.raises(ValueError, match=r"A\[0, 1\] is nan"):
        tilework.ldl([[1, np.nan], [0, 1]], lower=False)
    with pytest.warns(np.exceptions.ComplexWarning):
        assert tilework.ldl([[2 + 1j]])[1] == 2


def zero_diagonals():
    for m in [1, 3, 75]:
        k, zero = np.minimum.outer(*[np.arange(1.0, m + 1)] * 2), np.zeros((m, m))
        yield np.block([[zero, k], [k, zero]]), (m, m, 0)
    yield np.abs(np.subtract.outer(*[np.arange(150.0)] * 2)), (1, 149, 0)


@pytest.mark.parametrize(("a", "inertia"), list(zero_diagonals()))
@pytest.mark.parametrize("diagonal", [0, 2.0**-60])
@pytest.mark.parametrize("lower", [True, False])
def test_a_zero_diagonal_is_no_obstacle(a, inertia, diagonal, lower):
    a, x = a + diagonal * np.eye(len(a)), np.arange(1.0, len(a) + 1)
    factor = tilework.LDL(a)
    assert factor.inertia() == inertia
    np.testing.assert_allclose(factor.solve(a @ x), x, rtol=1e-9)
    np.testing.assert_allclose(tilework.solve(a, a @ x, lower, assume_a="sym"), x, rtol=1e-9)
    lu, d, perm = tilework.ldl(a, lower)
    assert scaled_residual(a, lu @ d @ lu.T) < 30
    assert not (np.triu(lu[perm], 1) if lower else np.tril(lu[perm], -1)).any()


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
@pytest.mark.parametrize("hermitian", [True, False])
def test_the_object_agrees_with_numpy_after_pickling(hermitian, dtype):
    a, b = indefinite((50,), dtype, hermitian), np.arange(50.0)
    factor = pickle.loads(pickle.dumps(tilework.LDL(a, hermitian=hermitian)))
    low, rows = factor.l(), factor.permutation()
    product = low @ factor.d() @ (low.conj() if hermitian else low).T
    assert scaled_residual(a[np.ix_(rows, rows)], product) < 30
    np.testing.assert_allclose(factor.solve(b), np.linalg.solve(a, b), atol=1e-9)
    np.testing.assert_allclose(factor.solve_adjoint(b), np.linalg.solve(a.conj().T, b), atol=1e-9)
    np.testing.assert_allclose(factor.inverse(), np.linalg.inv(a), atol=1e-11)
    np.testing.assert_allclose(factor.det(), np.linalg.det(a), rtol=1e-10)
    assert 0.3 < factor.rcond() * np.linalg.cond(a, 1).real < 10
    if hermitian or dtype is np.float64:
        values = np.linalg.eigvalsh(a)
        assert factor.inertia() == ((values > 0).sum(), (values < 0).sum(), 0)
    else:
        with pytest.raises(ValueError, match="no inertia"):
            factor.inertia()


def test_a_singular_matrix_is_factored_but_not_solved_with():
    factor = tilework.LDL([[1, 2], [2, 4]])
    assert (factor.inertia(), factor.det()) == ((1, 0, 1), 0)
    with pytest.raises(tilework.SingularError):
        factor.solve([1, 2])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_redundant_constraint_is_refused_in_any_units(dtype):
    random = np.random.default_rng(5)
    for n in random.integers(4, 60, 400):
        rows = random.integers(-9, 10, (n // 2, n)).astype(float)
        rows[-1] = rows[:-1].sum(0)
        hessian, zero = indefinite((n,), float, True, n), np.zeros((n // 2, n // 2))
        a = np.block([[hessian, rows.T], [rows, zero]])
        units = 2.0 ** random.integers(-12, 13, len(a))
        factor = tilework.LDL((a * np.outer(units, units)).astype(dtype))
        with pytest.raises(tilework.LinAlgError):
            factor.solve(random.standard_normal(len(a)))


@pytest.mark.parametrize("call", ["solve(a, a[0])", "inv(a)"])
def test_a_symmetric_system_is_solved_by_ldl(call):
    program = f"from tilework import *; import numpy as np; a = 1 - np.eye(9); {call}"
    environment = os.environ | {"TILEWORK_VERBOSE": "1"}
    run = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True, check=True
    )
    assert run.stderr.splitlines()[-1].startswith("tilework: ldl f64 n=9")
