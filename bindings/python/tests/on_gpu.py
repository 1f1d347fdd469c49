"""Tests that need the stand-in for CUDA. test_gpu.py runs them in a process that has it."""

import contextlib
import gc
import sys
import types

import gpu_arrays
import numpy as np
import pytest
import scipy.linalg
from gpu_arrays import count, put

import tilework

N = 70


def random(shape, dtype="d"):
    rng = np.random.default_rng(sum(shape))
    parts = rng.standard_normal((2, *shape))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def definite(dtype="d"):
    a = random((N, N), dtype)
    return a @ a.conj().T + N * np.eye(N, dtype=dtype)


def same(found, expected):
    if isinstance(expected, tuple):
        return all(same(*pair) for pair in zip(found, expected, strict=True))
    assert type(found) is gpu_arrays.Array
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    tolerance = 3000 * np.finfo(expected.dtype).eps if expected.dtype.kind != "i" else 0
    return abs(found.get() - expected).max(initial=0) <= tolerance * abs(expected).max(initial=0)


@pytest.mark.parametrize("dtype", "fdFD")
@pytest.mark.parametrize("order", "CF")
def test_results_are_scipys_and_arguments_are_unchanged(dtype, order, monkeypatch):
    monkeypatch.setattr(gpu_arrays.Array, "is_versioned", order == "C")
    a, b = definite(dtype), random((N, 3), dtype)[:, 0 if dtype in "fD" else slice(None)]
    general = a[::-1] + random((N, N), dtype)
    gpu = int(dtype == "d")
    a_there, general_there, b_there = (put(it, order, gpu) for it in (a, general, b))

    for lower in (False, True):
        assert same(tilework.cholesky(a_there, lower), scipy.linalg.cholesky(a, lower))
        x = tilework.cho_solve(tilework.cho_factor(a_there, lower), b_there)
        assert same(x, scipy.linalg.solve(a, b)) and x.gpu == gpu
        assert same(tilework.solve(a_there, b_there, lower, assume_a="pos"), x.get())
        options = {"trans": "C", "lower": lower}
        x = tilework.solve_triangular(a_there, b_there, **options)
        assert same(x, scipy.linalg.solve_triangular(a, b, **options))

    factors, expected = tilework.lu_factor(general_there), scipy.linalg.lu_factor(general)
    assert same(factors, expected)
    for trans in range(3):
        x = scipy.linalg.lu_solve(expected, b, trans)
        assert same(tilework.lu_solve(factors, b_there, trans), x)
    assert same(tilework.lu_solve((factors[0], expected[1]), b_there, 2), x)
    x = tilework.solve(general_there, b_there, transposed=True)
    assert same(x, scipy.linalg.solve(general.T, b))
    for there, here in ((a_there, a), (general_there, general), (b_there, b)):
        assert (there.get() == here).all()


@pytest.mark.parametrize("shape", [(N, 33), (33, N), (0, 0), (3, 1)])
@pytest.mark.parametrize("mode", ["full", "economic", "r", "raw"])
def test_qr_has_every_mode(shape, mode):
    a = random(shape)
    assert same(tilework.qr(put(a), mode=mode), tuple(scipy.linalg.qr(a, mode=mode)))


@pytest.mark.parametrize("order", "CF")
def test_overwriting_is_done_only_where_it_is_asked_for_and_allowed(order):
    a, b = definite(), random((N, 2))
    a_there, b_there = put(a, order), put(b, order)
    a_there.is_read_only = True
    assert tilework.cholesky(a_there, overwrite_a=True) is not a_there
    a_there.is_read_only = False
    assert tilework.solve(a_there, a_there, overwrite_a=True, overwrite_b=True) is not a_there
    assert (a_there.get() == a).all()

    before = count("uploaded_bytes") + count("downloaded_bytes")
    assert tilework.cholesky(a_there, overwrite_a=True) is a_there
    assert tilework.cho_solve((a_there, False), b_there, overwrite_b=True) is b_there
    assert count("uploaded_bytes") + count("downloaded_bytes") - before < a.nbytes / 20
    assert same((a_there, b_there), (scipy.linalg.cholesky(a), scipy.linalg.solve(a, b)))


def test_a_result_is_freed_with_its_last_owner():
    a = put(definite())
    tilework.lu_factor(a)
    before = count("device_bytes")
    factors = tilework.lu_factor(a)
    assert count("device_bytes") >= before + 8 * N * N
    del factors
    gc.collect()
    assert count("device_bytes") == before


def test_failures_are_those_of_the_host():
    a, b = definite(), put(np.ones(N))
    a[40, 40] = -1
    with pytest.raises(tilework.NotPositiveDefiniteError) as raised:
        tilework.cholesky(put(a))
    assert raised.value.index == 41
    a[:, 50] = a[:, 3] / 3 + a[:, 9] / 7
    with pytest.raises(tilework.SingularError):
        tilework.solve(put(a), b)
    a[2, 60] = np.nan
    with pytest.raises(ValueError, match="column 61"):
        tilework.lu_factor(put(a))

    wilkinson = np.eye(N) - np.tri(N, k=-1)
    wilkinson[:, -1] = 1
    x = random((N,))
    assert same(tilework.solve(put(wilkinson), put(wilkinson @ x)), x)
    for faulty, cause in ((wilkinson, "growth"), (np.zeros((5, 3)), "Singular")):
        with pytest.warns(tilework.LinAlgWarning, match=cause):
            tilework.lu_factor(put(faulty))

    infinite, b = put(np.array([[np.inf, 1], [0, 1]])), put(np.ones(2))
    with pytest.raises(ValueError, match="row 1, column 1"):
        tilework.solve_triangular(infinite, b)
    assert same(tilework.solve_triangular(infinite, b, unit_diagonal=True), np.array([0.0, 1]))
    with pytest.raises(TypeError, match="is on a GPU"):
        tilework.inv(infinite)


def test_a_release_gives_the_pool_back():
    tilework.release_gpus()
    a, before = put(definite()), count("device_bytes")
    tilework.solve(a, a)
    assert count("device_bytes") > before + 8 * N * N
    tilework.release_gpus()
    assert count("device_bytes") <= before + 8 * N * N


def test_a_tensor_is_borrowed_while_its_device_is_current(monkeypatch):
    current, lend = [0], gpu_arrays.Array.__dlpack__

    @contextlib.contextmanager
    def device(number):
        current.append(number)
        yield
        current.pop()

    def strict(self, **options):
        assert self.gpu == current[-1]
        return lend(self, **options)

    torch = types.SimpleNamespace(
        Tensor=gpu_arrays.Array, cuda=types.SimpleNamespace(device=device)
    )
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setattr(gpu_arrays.Array, "device", property(lambda it: it.gpu), raising=False)
    monkeypatch.setattr(gpu_arrays.Array, "__dlpack__", strict)
    assert same(tilework.cholesky(put(4 * np.eye(3), gpu=1)), 2 * np.eye(3))


@pytest.mark.parametrize(
    ("a", "b", "error", "cause"),
    [
        (np.eye(3), np.ones(3, "f"), TypeError, "must have float64"),
        (np.eye(3, dtype="i"), np.ones(3, "i"), TypeError, "floating-point"),
        (np.eye(3, dtype="e"), np.ones(3, "e"), TypeError, "single or double"),
        (np.eye(3), np.ones(4), ValueError, "shapes"),
        (np.ones((2, 3, 3)), np.ones(3), ValueError, "3 dimensions"),
    ],
)
def test_bad_arguments_say_why(a, b, error, cause):
    with pytest.raises(error, match=cause):
        tilework.solve(put(a), put(b))


def test_arguments_must_be_in_one_place():
    with pytest.raises(TypeError, match="b is on the host"):
        tilework.solve(put(np.eye(3)), np.ones(3))
    with pytest.raises(ValueError, match="on GPU 1"):
        tilework.solve(put(np.eye(3)), put(np.ones(3), gpu=1))


@pytest.mark.parametrize("kind", [tilework.Cholesky, tilework.LU, tilework.QR])
def test_a_factor_of_the_hosts_data_stays_on_the_gpu_for_its_solves(kind):
    a, b = definite(), random((N, 16))
    factor = kind(a)
    for _ in range(2):
        before = count("uploaded_bytes")
        assert np.allclose(a @ factor.solve(b), b)
        # B, and for QR the T of each panel.
        assert 0 < count("uploaded_bytes") - before < 3 * b.nbytes
    if kind is tilework.Cholesky:
        factor.update(np.ones(N))
        assert np.allclose((a + 1) @ factor.solve(b), b)
