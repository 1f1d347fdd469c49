"""Pickles that the first version wrote open whole."""

import io
import pickle
from pathlib import Path

import numpy as np
import pytest
from support import adjoint

import tilework

PICKLES = Path(__file__).parents[3] / "tests/fixtures/version-1/pickles"

pytestmark = pytest.mark.parametrize("dtype", ["float64", "complex64"])


def general(rows, cols, dtype):
    """Small integers, so that every version and machine has the same matrix."""
    i, j = np.indices((rows, cols))
    re, im = ((3 * i * i + 5 * j + 7 * i * j + k) % 11 - 5 for k in (1, 4 + i))
    return (re + 1j * im if np.dtype(dtype).kind == "c" else re).astype(dtype)


def load(kind, a):
    """The stored factor of a, and the state that is in its file."""
    content = (PICKLES / f"{kind.__name__.lower()}-{a.dtype}.pickle").read_bytes()
    factor = pickle.loads(content)
    assert (type(factor), factor.shape, factor.dtype) == (kind, a.shape, a.dtype)
    return factor, vars(StateReader(io.BytesIO(content)).load())


class State:
    pass


class StateReader(pickle.Unpickler):
    def find_class(self, module, name):
        return State if module == "tilework" else super().find_class(module, name)


def assert_close(found, expected):
    tolerance = 100 * np.finfo(found.dtype).eps * np.abs(expected).max()
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance)


def test_a_cholesky_factor_solves_and_can_be_updated(dtype):
    b, x = general(4, 6, dtype), general(4, 2, dtype)
    a = b @ adjoint(b)
    factor, state = load(tilework.Cholesky, a)
    assert np.array_equal(factor.L, state["matrix"])
    assert_close(factor.L, np.linalg.cholesky(a))
    assert_close(factor.solve(a @ x), x)
    assert factor.log_det() == pytest.approx(np.linalg.slogdet(a)[1], rel=1e-6)
    factor.update(x)
    assert_close(factor.L, np.linalg.cholesky(a + x @ adjoint(x)))


def test_an_lu_factor_has_its_pivots_and_solves(dtype):
    a, x = general(4, 4, dtype), general(4, 2, dtype)
    factor, state = load(tilework.LU, a)
    assert np.array_equal(factor.lu, state["matrix"])
    assert list(factor.piv) == list(state["pivots"]) == [0, 3, 2, 3]
    assert_close(factor.solve(a @ x), x)
    assert_close(factor.solve_adjoint(adjoint(a) @ x), x)
    assert_close(factor.inverse(), np.linalg.inv(a))
    assert factor.det() == pytest.approx(np.linalg.det(a), rel=1e-5)


def test_a_qr_factor_has_its_reflectors_and_fits(dtype):
    a, x = general(5, 3, dtype), general(3, 2, dtype)
    factor, state = load(tilework.QR, a)
    assert np.array_equal(factor.r(), np.triu(state["matrix"][:3]))
    q = np.eye(5, dtype=dtype)
    for tau, v in zip(state["tau"], (np.tril(state["matrix"], -1) + np.eye(5, 3)).T, strict=True):
        q = q - tau * np.outer(q @ v, v.conj())
    assert_close(factor.full_q(), q)
    assert_close(factor.thin_q() @ factor.r(), a)
    assert_close(factor.solve(a @ x), x)
