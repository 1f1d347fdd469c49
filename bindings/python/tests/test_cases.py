"""Inputs that invite a wrong answer: rank, singularity, growth, long sums and structure."""

import itertools
import pickle

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose
from support import TYPES, adjoint, assert_same, foster, general, random, sines, wilkinson, wright

import tilework
import tilework.numpy

FITS = [
    lambda a, b: tilework.lstsq(a, b)[::2],
    lambda a, b: tilework.lstsq(a, b, lapack_driver="gelsy")[::2],
    lambda a, b: tilework.numpy.lstsq(a, b)[::2],
    lambda a, b: ((fit := tilework.least_squares(a, b)).solution, fit.rank),
]


@pytest.mark.parametrize("fit", FITS)
def test_close_columns_and_high_powers_are_kept(fit):
    s = sines(5000, 2)
    a = np.float32(np.c_[s[:, 0], s[:, 0] + 3e-5 * s[:, 1]])
    assert_allclose(fit(a, a @ np.float32([1, 3]))[0], [1, 3], rtol=1e-2)
    points = np.linspace(0, 1, 2000)
    a, b = np.float32(points[:, None] ** np.arange(9)), np.cos(8 * np.arccos(2 * points - 1))
    x, rank = fit(a, np.float32(b))
    assert rank == 9 and np.linalg.norm(a @ np.float64(x) - b) < 0.1 * np.linalg.norm(b)


@pytest.mark.parametrize("fit", FITS)
@pytest.mark.parametrize("dtype", TYPES[:2])
def test_a_dummy_trap_is_found_in_a_million_rows(fit, dtype):
    group = np.arange(1_000_000) % 3
    x, rank = fit(np.c_[group >= 0, np.eye(3)[group]].astype(dtype), (4.0 * group).astype(dtype))
    assert rank == 3
    assert_allclose(x, [3, -3, 1, 5], rtol=1e-4)


def test_a_heavy_row_is_a_constraint():
    a = sines(50, 4)
    a[20] *= 1e15
    fit = tilework.least_squares(a, a @ [1, 2, 3, 4])
    assert_allclose(fit.solution, [1, 2, 3, 4], rtol=1e-12)
    with pytest.raises(np.linalg.LinAlgError, match="drowned row 1"):
        tilework.QR(a).solve(a @ [1, 2, 3, 4])


def test_a_column_of_noise_falls_to_the_cut_off():
    k = np.arange(48)
    a = np.c_[np.ones(48), np.cos(np.pi * k), np.sin(np.pi * k)]
    b = 3 + 2 * np.cos(np.pi * k) + 0.01 * sines(48, 1)[:, 0]
    assert_same(tilework.numpy.lstsq(a, b), np.linalg.lstsq(a, b))
    assert_allclose(tilework.numpy.lstsq(a, b)[0], [3, 2, 0], atol=1e-3)


@pytest.mark.parametrize("driver", [None, "gelsy"])
def test_a_column_that_is_cut_off_cannot_overflow(driver):
    a, b = [[1, 0], [0, 1e-305], [0, 0]], [3, 1e10, 0]
    x, _, rank, _ = tilework.lstsq(a, b, cond=1e-10, lapack_driver=driver)
    assert (*x, rank) == (3, 0, 1)
    with pytest.raises(np.linalg.LinAlgError, match="overflow"):
        tilework.least_squares(a, b)


@pytest.mark.parametrize("dtype", TYPES)
def test_least_squares_has_the_parts_of_a_fit(dtype):
    rng = np.random.default_rng(0)
    a, b = general(rng, (40, 5), dtype), random(rng, (40, 2), dtype)
    fit, (x, squares, _, _) = tilework.least_squares(a, b), np.linalg.lstsq(a, b)
    fit = pickle.loads(pickle.dumps(fit))
    assert_same(fit.solution, x)
    assert_allclose(fit.residual_norms**2, squares, rtol=1e-5)
    variances = np.linalg.inv(adjoint(a) @ a).diagonal().real[:, None] * squares / 35
    assert_allclose(fit.standard_errors**2, variances, rtol=1e-4)
    assert fit.rank == 5 and 0.1 < fit.rcond <= 1
    wide = tilework.least_squares(a.T, b[:5, 0])
    assert wide.solution.shape == (40,) and wide.standard_errors is None
    assert tilework.least_squares(np.c_[a, a + 1e-3 * b[:, :1]], b, tolerance=0.01).rank == 5
    for bad in ({"a": a[None]}, {"b": b[1:]}, {"b": b * np.nan}, {"tolerance": -1}):
        with pytest.raises(ValueError):
            tilework.least_squares(**{"a": a, "b": b} | bad)


def small_singular_matrices():
    for n in (2, 3, 4):
        vectors = list(itertools.product((1.0, 2, 3), repeat=n))
        yield from itertools.starmap(np.outer, itertools.product(vectors, repeat=2))
    for first, second in itertools.product(itertools.product((1.0, 2, 3), repeat=3), repeat=2):
        yield np.array([first, second, np.add(first, second)])


def test_every_small_singular_matrix_raises():
    for a in small_singular_matrices():
        for module in (tilework, tilework.numpy):
            with pytest.raises(np.linalg.LinAlgError, match="Singular matrix"):
                module.solve(a, a[0])
            with pytest.raises(np.linalg.LinAlgError, match="Singular matrix"):
                module.inv(a)
    with pytest.warns(scipy.linalg.LinAlgWarning, match="pivot 2 cannot be told"):
        tilework.lu_factor([[1, 2], [3, 6]])


def test_a_factor_refuses_a_repeated_variable_unless_it_is_told_not_to():
    a, b = sines(49, 40).T @ sines(49, 40), np.arange(1.0, 41)
    a[30] = a[3]
    a[:, 30] = a[:, 3]
    a[30, 30] *= 1 + 2**-51
    for kind in (tilework.LU, tilework.Cholesky, tilework.QR):
        factor = kind(a)
        for each in (factor, factor, pickle.loads(pickle.dumps(factor))):
            with pytest.raises(tilework.SingularError, match="rounding error") as raised:
                each.solve(b)
        assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
        assert factor.rcond() < 1e-15
        x = factor.without_pivot_check().solve(b)
        assert_allclose(x / x[3], np.eye(40)[3] - np.eye(40)[30], atol=1e-10)
    factor = tilework.Cholesky(a)
    for call in (factor.inverse, factor.inverse_diagonal, lambda: factor.solve_lower(b)):
        with pytest.raises(tilework.SingularError):
            call()
    factor.update(np.eye(40)[30])
    assert_allclose(factor.solve(a[0]), np.eye(40)[0], atol=1e-10)


def test_a_factor_reports_an_overflow():
    with pytest.raises(np.linalg.LinAlgError, match="overflows"):
        tilework.LU([[1e-200]]).solve([1e200])


@pytest.mark.filterwarnings("ignore::tilework.LinAlgWarning")
def test_ill_conditioned_matrices_are_answered():
    points = np.linspace(0, 1, 200)
    a = np.exp(-20 * np.subtract.outer(points, points) ** 2)
    x = tilework.numpy.solve(a, np.sin(points))
    assert abs(a @ x - np.sin(points)).max() < min(np.finfo(float).eps * abs(x).sum(), 1e-6)

    units, x = np.logspace(-40, 40, 200), np.arange(1.0, 201)
    a, b = sines(200, 200) * units, sines(200, 200) @ x
    objects = [lambda a, b, kind=kind: kind(a).solve(b) for kind in (tilework.LU, tilework.QR)]
    for solve in (tilework.solve, tilework.numpy.solve, *objects, lambda a, b: FITS[3](a, b)[0]):
        assert_allclose(solve(a, b) * units, x, rtol=1e-8)

    order = np.arange(1, 3001, dtype=np.float32)
    a = np.minimum.outer(order, order)
    exact = [tilework.LU(a).solve, tilework.Cholesky(a).solve, lambda b: tilework.solve(a, b)]
    assert all(np.array_equal(solve(order), np.eye(3000)[-1]) for solve in exact)


@pytest.mark.parametrize("a", [wilkinson(70), wilkinson(1100), wright(400), foster(80)], ids=len)
def test_growth_is_got_round_or_named(a):
    n, logarithm = len(a), np.log(scipy.linalg.svdvals(a)).sum()
    for module in (tilework, tilework.numpy):
        assert_allclose(module.solve(a, a.sum(axis=1)), 1, rtol=1e-12)
        assert_allclose(module.inv(a) @ a, np.eye(n), atol=1e-12)
    assert_allclose(tilework.solve(a.copy("F"), a.sum(axis=1), overwrite_a=True), 1, rtol=1e-12)
    assert_allclose(tilework.solve(a, a.sum(axis=0), transposed=True), 1, rtol=1e-12)
    x = tilework.numpy.solve(np.stack([np.eye(n), a]), np.c_[a.sum(axis=1), np.full(n, np.nan)])
    assert np.allclose(x[1, :, 0], 1, rtol=1e-12, atol=0) and np.isnan(x[..., 1]).all()
    assert tilework.numpy.slogdet(a).logabsdet == pytest.approx(logarithm, rel=1e-12)

    factor = tilework.LU(a)
    for call in (factor.inverse, factor.rcond, lambda: factor.solve(a[0])):
        with pytest.raises(tilework.PivotGrowthError, match="growth") as raised:
            call()
    assert pickle.loads(pickle.dumps(raised.value)).growth == raised.value.growth > 1e12
    with pytest.warns(scipy.linalg.LinAlgWarning, match="growth"):
        tilework.lu_factor(a)


@pytest.mark.filterwarnings("ignore::tilework.LinAlgWarning")
def test_a_drowned_row_is_got_round_or_named():
    growing = wilkinson(45) * np.where(np.arange(45) == 0, 1e15, 1)[:, None]
    for a in (
        growing,
        np.array([[2, 1e15, 1e15], [1, 1, 2], [1, 3, 1]]),
        np.array([[1, 1e20], [1, 1]]),
    ):
        x = np.sin(np.arange(1.0, len(a) + 1))
        for module in (tilework, tilework.numpy):
            assert_allclose(module.solve(a, a @ x), x, rtol=1e-11)
        with pytest.raises(np.linalg.LinAlgError):
            tilework.LU(a).solve(a @ x)
    a = np.array([[0, 1e18], [1, 2], [3, 1], [1, 1]])
    with pytest.raises(np.linalg.LinAlgError, match="drowned"):
        tilework.QR(a).solve(a @ [1, 2])
    assert tilework.lstsq(np.c_[np.ones(5), np.arange(5) / 4] * 7e307, np.ones(5))[2] == 2


def test_a_factor_that_has_grown_has_its_determinant():
    assert tilework.LU(wilkinson(70)).det() == 2.0**69
    assert tilework.det(wilkinson(70)) == pytest.approx(2.0**69, rel=1e-13)
    with pytest.raises(tilework.PivotGrowthError, match="overflowed"):
        tilework.LU(wilkinson(1100)).slogdet()


def test_long_columns_in_single_precision_keep_q_orthogonal():
    a = np.float32(np.arange(1 << 20)[:, None] % np.arange(1, 5) == 0)
    for q in (tilework.qr(a, mode="economic")[0], tilework.QR(a).thin_q()):
        assert abs(np.float64(q).T @ np.float64(q) - np.eye(4)).max() < 5e-6


@pytest.mark.filterwarnings("ignore::tilework.LinAlgWarning")
@pytest.mark.parametrize("module", [tilework, tilework.numpy])
def test_each_matrix_of_a_stack_keeps_its_structure(module):
    lower, s = 0.7 * np.eye(30) + 3 * np.tri(30, k=-1), sines(30, 30)
    z = s + 1j * sines(31, 30)[1:]
    stack = np.stack([lower, lower.T, s + s.T, s @ s.T, z + z.T, z + adjoint(z), z])
    inverses = module.inv(stack)
    assert np.array_equal(inverses, [module.inv(a) for a in stack])
    assert not np.triu(inverses[0], 1).any() and not np.tril(inverses[1], -1).any()
    assert all(np.array_equal(x, x.T) for x in (*inverses[2:5], module.inv(s + s.T)))
    assert np.array_equal(inverses[5], adjoint(inverses[5]))
    assert_allclose(inverses[2:] @ stack[2:], [np.eye(30)] * 5, atol=1e-10)
    assert np.array_equal(module.solve(stack, s), [module.solve(a, s) for a in stack])
    for name, image in (("sym", np.transpose), ("her", adjoint)):
        x = tilework.inv(z, assume_a=name)
        assert np.array_equal(x, image(x))


def test_an_infinite_entry_gives_an_infinite_determinant():
    a = np.array([[np.inf, 0], [0, 2]])
    assert tilework.numpy.det(a) == np.inf and tilework.numpy.det(-a[::-1]) == -np.inf
    assert tilework.numpy.slogdet(a) == (1, np.inf)
