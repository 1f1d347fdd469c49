"""Against scipy.linalg, over shapes, orders and types."""

import inspect

import numpy as np
import pytest
import scipy.linalg
from support import (
    SEEDS,
    TYPES,
    adjoint,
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

NAMES = "cholesky cho_factor cho_solve lu_factor lu_solve qr".split()
NAMES += "solve solve_triangular lstsq inv det eigh eigvalsh svd svdvals pinv pinvh".split()


def agree(name, rng, *arrays, **options):
    compare(getattr(tilework, name), getattr(scipy.linalg, name), rng, *arrays, **options)


@pytest.fixture(params=SEEDS)
def case(request):
    rng = np.random.default_rng(request.param)
    n = size(rng)
    return rng, (*stack(rng, n), n, n), TYPES[request.param % 4]


def right_hand_side(rng, shape, dtype):
    m = shape[-2]
    return random(
        rng, [(m,), (m, 1), (m, 5), (*shape[:-2], m, 40), (2, 1, 1, m, 2)][rng.integers(5)], dtype
    )


@pytest.mark.parametrize("name", NAMES)
def test_signatures_are_scipys(name):
    def arguments(module):
        found = inspect.signature(getattr(module, name)).parameters.values()
        return [(each.name, each.kind, each.default) for each in found]

    assert arguments(tilework) == arguments(scipy.linalg)


def test_cholesky(case):
    rng, shape, dtype = case
    a, options = definite(*case), flags(rng, "lower", "overwrite_a", "check_finite")
    a += np.triu(a, 1) if options["lower"] else np.tril(a, -1)
    agree("cholesky", rng, a, **options)
    c, lower = tilework.cho_factor(a, options["lower"])
    assert_same(c, scipy.linalg.cho_factor(a, lower)[0])
    ours, theirs = (
        lambda c, b, m=m, **k: m.cho_solve((c, lower), b, **k) for m in (tilework, scipy.linalg)
    )
    compare(ours, theirs, rng, c, right_hand_side(*case), **flags(rng, "overwrite_b"))


def test_lu(case):
    rng, shape, dtype = case
    any_shape = general(rng, (*shape[:-1], shape[-1] + rng.integers(20)), dtype)
    agree(
        "lu_factor",
        rng,
        any_shape if rng.integers(2) else adjoint(any_shape),
        **flags(rng, "overwrite_a"),
    )
    lu, piv = tilework.lu_factor(general(*case))
    ours, theirs = (
        lambda lu, b, m=m, **k: m.lu_solve((lu, piv), b, **k) for m in (tilework, scipy.linalg)
    )
    compare(
        ours,
        theirs,
        rng,
        lu,
        right_hand_side(*case),
        trans=int(rng.integers(3)),
        **flags(rng, "overwrite_b"),
    )


@pytest.mark.parametrize("mode", ["full", "economic", "r", "raw"])
def test_qr(case, mode):
    rng, shape, dtype = case
    shape = (*shape[-2 if mode == "raw" else 0 : -1], size(rng))
    # A dominant diagonal keeps the reflectors' signs clear of rounding.
    a = random(rng, shape, dtype) + (8 * max(shape) ** 0.5 * np.eye(*shape[-2:])).astype(dtype)
    agree("qr", rng, a, mode=mode, **flags(rng, "overwrite_a", "check_finite"))


def test_solve_triangular(case):
    rng, shape, dtype = case
    a = (random(*case) / shape[-1] + 2 * np.eye(shape[-1])).astype(dtype)
    options, trans = (
        flags(rng, "lower", "unit_diagonal", "overwrite_b"),
        [0, 1, 2, "N", "T", "C"][rng.integers(6)],
    )
    agree("solve_triangular", rng, a, right_hand_side(*case), trans=trans, **options)


def test_solve_and_inv_recognise_a_structure(case):
    rng, shape, dtype = case
    positive = definite(*case)
    indefinite = positive.copy()
    indefinite[..., -2:, :] *= 0.5
    indefinite[..., :, -2:] *= 0.5
    indefinite[..., -1, -2:-1] = indefinite[..., -2:-1, -1] = 8 * shape[-1] ** 0.5
    nearly = np.tril(positive)
    nearly[..., -2:-1, -1] = 3
    for a in (
        general(*case),
        positive,
        -positive,
        indefinite,
        np.tril(positive),
        np.triu(positive),
        nearly,
        positive + nearly - np.tril(positive),
    ):
        options = flags(rng, "overwrite_a", "overwrite_b", *["transposed"] * (a.dtype.kind == "f"))
        agree("solve", rng, a, right_hand_side(*case), **options)
        agree("inv", rng, a, **flags(rng, "overwrite_a"))


def read_as(a, assume_a, lower):
    half, strict = (np.tril(a), np.tril(a, -1)) if lower else (np.triu(a), np.triu(a, 1))
    return {
        "pos": half + adjoint(strict),
        "her": half + adjoint(strict),
        "sym": half + strict.swapaxes(-1, -2),
        "diagonal": np.tril(np.triu(a)),
        "tridiagonal": np.tril(np.triu(a, -1), 1),
        "lower triangular": np.tril(a),
        "upper triangular": np.triu(a),
    }.get(assume_a, a)


@pytest.mark.parametrize(
    "assume_a",
    [
        "gen",
        "pos",
        "sym",
        "her",
        "diagonal",
        "tridiagonal",
        "banded",
        "lower triangular",
        "upper triangular",
    ],
)
def test_assume_a_says_which_entries_are_read(case, assume_a):
    lower = bool(case[0].integers(2))
    a, b = definite(*case) + np.triu(random(*case), 1), right_hand_side(*case)
    whole, options = read_as(a, assume_a, lower), {"assume_a": assume_a, "lower": lower}
    assert_same(tilework.solve(a, b, **options), scipy.linalg.solve(whole, b, assume_a="gen"))
    assert_same(tilework.inv(a, **options), scipy.linalg.inv(whole, assume_a="gen"))


def test_det(case):
    rng, shape, dtype = case
    a = general(*case) / dtype(8 * shape[-1] ** 0.5)
    agree("det", rng, a, precision=dtype, **flags(rng, "overwrite_a"))


@pytest.mark.parametrize("driver", [None, "gelsy"])
def test_lstsq(case, driver):
    rng, shape, dtype = case
    m, n = shape[-1], size(rng)
    a, b = general(rng, (m, n), dtype), random(rng, [(m,), (m, 3)][rng.integers(2)], dtype)
    if m > n:
        # The residual's relative error is then that of the arithmetic.
        b += 3 * scipy.linalg.qr(a)[0][:, -1].reshape(m, *[1] * (b.ndim - 1))
    agree("lstsq", rng, a, b, lapack_driver=driver)


@pytest.mark.parametrize("shape", [(60, 20), (20, 60), (30, 30), (900, 20)])
@pytest.mark.parametrize("dtype", TYPES)
def test_lstsq_cuts_singular_values_off(shape, dtype):
    rng = np.random.default_rng(1)
    u, _, vh = scipy.linalg.svd(random(rng, shape, dtype), full_matrices=False)
    values = np.where(np.arange(min(shape)) < 7, 1, 0.01).astype(dtype)
    a, b = u * values @ vh, random(rng, (shape[0], 2), dtype)
    agree("lstsq", rng, a, b, cond=0.1)
    deficient = u[:, :7] @ vh[:7]
    assert_same(tilework.lstsq(deficient, b), scipy.linalg.lstsq(deficient, b, cond=1e-4))


def test_stacks_for_lstsq_and_the_modes_of_qr():
    rng = np.random.default_rng(2)
    a, b = general(rng, (2, 3, 9, 4), float), random(rng, (3, 9, 2), float)
    for given in (b, b[0, :, 0]):
        found, expected = tilework.lstsq(a, given), scipy.linalg.lstsq(a, given)
        assert_same(found, tuple(expected))
    assert_same(tilework.qr(a, mode="r")[1, 2], scipy.linalg.qr(a[1, 2], mode="r")[0])


@pytest.mark.parametrize("first", "?bBhHiIlLefdFD")
@pytest.mark.parametrize("second", "bilfdFD")
def test_results_have_scipys_types(first, second):
    a, b = np.eye(3).astype(first), np.arange(3).astype(second)
    for name in ("cholesky", "lu_factor", "qr", "inv", "det"):
        assert_same(getattr(tilework, name)(a), getattr(scipy.linalg, name)(a))
    for name in ("solve", "solve_triangular", "lstsq"):
        assert_same(getattr(tilework, name)(a, b), getattr(scipy.linalg, name)(a, b))


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (3, 0)])
def test_empty_matrices(shape):
    a, b = np.ones(shape), np.ones((shape[0], 2))
    for mode in ("full", "economic", "r", "raw"):
        assert_same(tilework.qr(a, mode=mode), scipy.linalg.qr(a, mode=mode))
    assert_same(tilework.lu_factor(a), scipy.linalg.lu_factor(a))
    assert_same(tilework.lstsq(a, b), scipy.linalg.lstsq(a, b))
    if shape == (0, 0):
        for name in ("cholesky", "inv", "det"):
            assert_same(getattr(tilework, name)(a), getattr(scipy.linalg, name)(a))
        assert_same(tilework.solve(a, b), scipy.linalg.solve(a, b))
    assert tilework.solve(np.eye(3), np.ones((3, 0))).shape == (3, 0)
    assert tilework.solve(np.ones((0, 3, 3)), np.ones(3)).shape == (0, 3)


def test_numbers_are_matrices_of_one_entry():
    assert_same(tilework.cholesky(9), scipy.linalg.cholesky(9))
    for b in (6, [2, 4], [[2, 4], [6, 8]]):
        assert_same(tilework.solve(2, b), scipy.linalg.solve(2, b))


def test_cases_that_scipy_gets_wrong():
    assert tilework.det(np.diag([1e200, 1e200, -1e-200, 1e-200])) == pytest.approx(-1, rel=1e-12)
    a = np.column_stack([np.ones(4), 2.0**-70 * np.arange(4)])
    fit = tilework.least_squares(a, [3, 3, 5, 9])
    assert (*fit.solution, *fit.residual_norms, fit.rank) == pytest.approx(
        (2, 2.0**71, 2, 2), 1e-13
    )
    # Under SciPy's name, its cut-off stands.
    assert_same(tilework.lstsq(a, [3, 3, 5, 9]), scipy.linalg.lstsq(a, [3, 3, 5, 9]))


def test_lstsq_takes_odd_cut_offs_and_missing_values_as_scipy_does():
    a, b = np.vander(np.arange(5.0), 2), np.c_[[1, 3, 2, 5, 4.0], [1, np.nan, 0, 0, 0]]
    for cond in (0, 1, 2):
        assert_same(tilework.lstsq(a, b[:, 0], cond), scipy.linalg.lstsq(a, b[:, 0], cond))
    x = tilework.lstsq(a, b, check_finite=False)[0]
    assert np.allclose(x[:, 0], [0.8, 1.4]) and np.isnan(x[:, 1]).all()


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("trans", [0, 1])
def test_lu_solve_finds_any_entry_that_is_not_finite_even_beside_zeros(bad, trans):
    for n, count in ((3, 1), (20, 1), (20, 5)):
        for place in np.ndindex(n, n):
            lu, b = np.eye(n), np.zeros((n, count))
            lu[place] = bad
            with pytest.raises(ValueError, match=rf"lu\[{place[0]}, {place[1]}\]"):
                tilework.lu_solve((lu, np.arange(n)), b, trans)


@pytest.mark.parametrize("shape", [(4, 4), (7, 3), (3, 7), (150, 140), (2, 3, 5, 4), (2, 4, 5)])
@pytest.mark.parametrize("options", [{}, {"permute_l": True}, {"p_indices": True}])
def test_lu_with_its_permutation(shape, options):
    a = np.random.default_rng(0).standard_normal(shape)
    assert_same(tilework.lu(a, **options), scipy.linalg.lu(a, **options))
