"""Cholesky, LU and QR."""

import pickle

import numpy as np
import pytest
import scipy.linalg
from support import TYPES, adjoint, any_form, assert_same, definite, general, random

import tilework

every_case = pytest.mark.parametrize(
    "n, dtype", [(n, dtype) for n in (1, 17, 300) for dtype in TYPES]
)


def check_solves(factor, a, rng):
    for dtype in (a.dtype, np.result_type(a, np.complex64)):
        for b in (random(rng, (len(a),), dtype), random(rng, (len(a), 3), dtype)):
            assert_same(factor.solve(any_form(rng, b)), np.linalg.solve(a, b))
            assert_same(factor.solve_transposed(b), np.linalg.solve(a.T, b))
            assert_same(factor.solve_adjoint(b), np.linalg.solve(adjoint(a), b))
    assert_same(factor.inverse(), np.linalg.inv(a))
    assert 1 / 3 < factor.rcond() * abs(np.linalg.cond(a, 1)) < 3


@every_case
def test_cholesky(n, dtype):
    rng = np.random.default_rng(n)
    a, x = definite(rng, (n, n), dtype), random(rng, (n, 2), dtype)
    factor, truth = pickle.loads(pickle.dumps(tilework.Cholesky(np.tril(a)))), np.linalg.cholesky(a)
    check_solves(factor, a, rng)
    assert_same(factor.solve_lower(x), np.linalg.solve(truth, x))
    assert_same(factor.solve_upper(x), np.linalg.solve(adjoint(truth), x))
    assert_same(factor.inverse_diagonal(), np.linalg.inv(a).diagonal().real)
    assert factor.log_det() == pytest.approx(np.linalg.slogdet(a)[1], rel=1e-5)
    factor.update(x)
    assert_same(factor.L, np.linalg.cholesky(a + x @ adjoint(x)))
    factor.downdate(x)
    with pytest.raises(tilework.NotPositiveDefiniteError):
        factor.downdate(100 * x)
    assert_same(factor.L, truth)


@every_case
def test_lu(n, dtype):
    rng = np.random.default_rng(n)
    a = general(rng, (n, n), dtype) / dtype(8 * n**0.5)
    factor = pickle.loads(pickle.dumps(tilework.LU(a)))
    check_solves(factor, a, rng)
    assert_same((factor.lu, factor.piv), scipy.linalg.lu_factor(a))
    assert_same(factor.det(), scipy.linalg.det(a), dtype)
    sign, logarithm = factor.slogdet()
    assert sign * np.exp(logarithm) == pytest.approx(factor.det())


@every_case
def test_qr(n, dtype):
    rng = np.random.default_rng(n)
    a, b = general(rng, (n + 30, n), dtype), random(rng, (n + 30, 2), dtype)
    factor = pickle.loads(pickle.dumps(tilework.QR(a)))
    q = factor.full_q()
    assert_same(adjoint(q) @ q, np.eye(n + 30, dtype=dtype))
    assert_same(factor.thin_q() @ factor.r(), a)
    assert_same((factor.apply_q(b), factor.apply_q_adjoint(b)), (q @ b, adjoint(q) @ b))
    assert_same(factor.solve(b), np.linalg.lstsq(a, b)[0])
    with pytest.raises(ValueError, match="too few rows"):
        tilework.QR(a.T).solve(b[:n])


def test_the_stored_state_keeps_its_form():
    factor = tilework.LU.__new__(tilework.LU)
    state = {"format": 1, "matrix": np.array([[2.0, 1], [0.5, 1]]), "pivots": np.array([1, 1])}
    factor.__setstate__(state)
    assert factor.solve([4, 4]).tolist() == [1, 2]
    with pytest.raises(ValueError, match="format is 2"):
        factor.__setstate__(state | {"format": 2})
    assert set(tilework.QR([[1]]).__getstate__()) == {"format", "matrix", "tau"}
    assert set(tilework.Cholesky([[1]]).__getstate__()) == {"format", "matrix"}
