"""Eigenvalues, singular values and pivoted QR, against SciPy and NumPy. Vectors are judged by what
they do, since their signs are free."""

import numpy as np
import pytest
import scipy.linalg
from support import (
    SEEDS,
    TYPES,
    adjoint,
    any_form,
    assert_same,
    compare,
    definite,
    flags,
    general,
    random,
    size,
    stack,
)

import tilework


@pytest.fixture(params=SEEDS[:24])
def case(request):
    rng = np.random.default_rng(request.param)
    m, n = size(rng), size(rng)
    return rng, (*stack(rng, max(m, n)), m, n), TYPES[request.param % 4]


def hermitian(rng, shape, dtype):
    a = random(rng, (*shape[:-1], shape[-2]), dtype)
    return a + adjoint(a)


def assert_alike(found, expected):
    assert [(x.dtype, x.shape) for x in found] == [(x.dtype, x.shape) for x in expected]


def assert_orthonormal(q):
    gram = adjoint(q) @ q
    assert_same(gram, np.broadcast_to(np.eye(q.shape[-1], dtype=q.dtype), gram.shape).copy())


def test_eigh(case):
    rng, shape, dtype = case
    a, options = hermitian(*case), flags(rng, "lower", "overwrite_a", "check_finite")
    given, n = np.tril(a) if options["lower"] else np.triu(a), shape[-2]
    if rng.integers(2):
        options["subset_by_index"] = sorted(rng.integers(n, size=2))
    w, v = found = tilework.eigh(any_form(rng, given), **options)
    options.pop("overwrite_a")
    assert_alike(found, scipy.linalg.eigh(given, **options))
    assert np.array_equal(w, tilework.eigvalsh(given, **options))
    first, last = options.get("subset_by_index", (0, n - 1))
    bound = 50 * max(n, 10) * np.finfo(dtype).eps * abs(a).max()
    assert abs(w - scipy.linalg.eigvalsh(a)[..., first : last + 1]).max() <= bound
    assert abs(a @ v - v * w[..., None, :]).max() <= bound
    assert_orthonormal(v)

    triangle = "L" if options["lower"] else "u"
    found = tilework.numpy.eigh(any_form(rng, given), triangle)
    assert_alike(found, np.linalg.eigh(given, triangle))
    assert_same(found.eigenvectors * found.eigenvalues[..., None, :] @ adjoint(found[1]), a)
    compare(tilework.numpy.eigvalsh, np.linalg.eigvalsh, rng, given, UPLO=triangle)


@pytest.mark.parametrize("kind", [1, 2, 3])
def test_generalised_eigh(case, kind):
    rng, shape, dtype = case
    a, options = hermitian(*case), flags(rng, "lower", "overwrite_a", "overwrite_b")
    b = definite(rng, a.shape[-2:] if rng.integers(2) else a.shape, dtype)
    compare(tilework.eigvalsh, scipy.linalg.eigvalsh, rng, a, b, type=kind, **options)
    w, v = tilework.eigh(a, b, type=kind)
    scaled = v * w[..., None, :]
    assert_same(*[(a @ v, b @ scaled), (a @ b @ v, scaled), (b @ a @ v, scaled)][kind - 1])


def test_svd(case):
    rng, shape, dtype = case
    a, full = random(*case), bool(rng.integers(2))
    for ours, theirs in [(tilework, scipy.linalg), (tilework.numpy, np.linalg)]:
        u, s, vh = found = ours.svd(any_form(rng, a), full)
        assert_alike(found, theirs.svd(a, full))
        assert_same(u[..., : s.shape[-1]] * s[..., None, :] @ vh[..., : s.shape[-1], :], a)
        assert_orthonormal(u)
        assert_orthonormal(adjoint(vh))
        compare(ours.svd, theirs.svd, rng, a, compute_uv=False)
        compare(ours.svdvals, theirs.svdvals, rng, a)
    a = hermitian(*case)
    u, s, vh = tilework.numpy.svd(np.tril(a), hermitian=True)
    assert_same((u * s[..., None, :] @ vh, s), (a, np.linalg.svdvals(a)))


def test_pseudo_inverses_and_ranks(case):
    rng, shape, dtype = case
    rank = int(rng.integers(1, min(shape[-2:]) + 1))
    left, right = (np.linalg.qr(random(rng, (*shape[:-2], k, rank), dtype)).Q for k in shape[-2:])
    values = np.linspace(1, 2, rank).astype(dtype)
    a, h = left * values @ adjoint(right), left * (values * (-1) ** np.arange(rank)).astype(dtype)
    h = h @ adjoint(left)
    for cut_off in [{"rtol": 1e-3}, {"atol": 1.50001}]:
        compare(tilework.pinv, scipy.linalg.pinv, rng, a, **cut_off)
        compare(tilework.pinvh, scipy.linalg.pinvh, rng, np.triu(h), lower=False, **cut_off)
    assert np.all(tilework.pinv(a, rtol=1e-3, return_rank=True)[1] == rank)
    compare(tilework.numpy.pinv, np.linalg.pinv, rng, a, rcond=1e-3)
    compare(tilework.numpy.pinv, np.linalg.pinv, rng, np.tril(h), rtol=1e-3, hermitian=True)
    for options in [{}, {"tol": 1.50001}, {"rtol": 0.70001}]:
        compare(tilework.numpy.matrix_rank, np.linalg.matrix_rank, rng, a, **options)
    assert np.all(tilework.numpy.matrix_rank(h, hermitian=True, rtol=1e-3) == rank)


@pytest.mark.parametrize("mode", ["full", "economic", "r", "raw"])
def test_pivoted_qr(case, mode):
    rng, shape, dtype = case
    # These lengths leave no near tie between pivots.
    a = general(*case) * (1.1 ** rng.permutation(shape[-1])).astype(dtype)
    found = tilework.qr(any_form(rng, a), mode=mode, pivoting=True)
    first = (0,) * (a.ndim - 2)
    expected = scipy.linalg.qr(a[first], mode=mode, pivoting=True)
    assert len(found) == len(expected)
    assert_same((found[-2][first], found[-1][first]), expected[-2:])
    if mode in ("full", "economic"):
        assert_same(found[0] @ found[1], np.take_along_axis(a, found[2][..., None, :], -1))


def test_an_interval_is_open_below_and_must_fit_a_stack():
    a = np.diag([3.0, 1, 2])
    w, v = tilework.eigh(a, subset_by_value=(1, 3))
    assert w.tolist() == [2, 3] and abs(v).tolist() == [[0, 1], [0, 0], [1, 0]]
    assert tilework.eigh(a, subset_by_value=(5, np.inf))[1].shape == (3, 0)
    assert tilework.eigvalsh([a, a + 0.1 * np.eye(3)], subset_by_value=(1.5, 9)).shape == (2, 2)
    with pytest.raises(ValueError, match="from 1 to 2 eigenvalues"):
        tilework.eigvalsh([a, a - np.eye(3)], subset_by_value=(1.5, 9))


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0), (0, 2, 2), (2, 0, 0)])
def test_empty_arrays_give_numpys_shapes(shape):
    a = np.empty(shape)
    for full in (False, True):
        assert_same(tuple(tilework.numpy.svd(a, full)), tuple(np.linalg.svd(a, full)))
    assert_same(tilework.numpy.pinv(a), np.linalg.pinv(a))
    if shape[-1] == shape[-2]:
        assert_same(tuple(tilework.numpy.eigh(a)), tuple(np.linalg.eigh(a)))


def test_what_is_not_finite_is_an_error_only_where_it_is_read():
    a = np.array([[2.0, np.nan], [1, 2]])
    for function in (tilework.eigh, tilework.svd, tilework.pinv, tilework.pinvh):
        with pytest.raises(ValueError, match=r"a\[0, 1\] is nan"):
            function(a)
    assert np.allclose(tilework.eigvalsh(a, check_finite=False), [1, 3])
    assert np.allclose(tilework.numpy.eigvalsh(a), [1, 3])
    with pytest.raises(tilework.LinAlgError, match=r"row 1, column 2, in matrix \[1\] of"):
        tilework.numpy.svd([np.eye(2), a])
    with pytest.raises(tilework.NotPositiveDefiniteError, match="order 2"):
        tilework.eigh(np.eye(2), np.diag([1.0, -1]))


@pytest.mark.parametrize(
    "options",
    [
        {"subset_by_index": (0, 2)},
        {"subset_by_value": (1, 1)},
        {"subset_by_index": (0, 0), "subset_by_value": (0, 1)},
        {"driver": "gvd"},
        {"driver": "evd", "subset_by_index": (0, 0)},
        {"b": np.eye(2), "type": 4},
        {"b": np.eye(3)},
    ],
)
def test_eigh_refuses_what_scipy_does(options):
    for eigh in (tilework.eigh, scipy.linalg.eigh):
        with pytest.raises(
            ValueError, match=r"subset|driver|type|order|indices|bounds|index|wrong|requires"
        ):
            eigh(np.eye(2), **options)


def test_lstsq_needs_no_svd_of_numpys(monkeypatch):
    a, b = np.diag([1, 1e-3, 1e-9]), np.ones(3)
    expected = scipy.linalg.lstsq(a, b, cond=1e-6)
    monkeypatch.delattr(np.linalg, "svd")
    assert_same(tilework.lstsq(a, b, cond=1e-6)[::3], expected[::3])
