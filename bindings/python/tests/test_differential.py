"""Hard families of matrices through every name, beside SciPy and NumPy.

The judge is arithmetic with 200 digits. Under our own names a result must be right or an error,
and right whenever the data allow it. Under theirs it must be as right as the data allow.
``TILEWORK_TEST_SEEDS`` sets the number of cases.
"""

import decimal
import os
import warnings

import numpy as np
import pytest
import scipy.linalg
from support import TYPES, adjoint, random

import tilework
import tilework.numpy

# These give rare arrangements of heavy rows.
RARE = [176, 336, 1352, 1778, 2008, 2797, 3268]
SEEDS = sorted({*range(int(os.environ.get("TILEWORK_TEST_SEEDS", 100))), *RARE})


def exact_fit(a, b):
    """The least-squares solution for independent columns, from the normal equations."""
    if a.dtype.kind == "c":
        x = exact_fit(np.block([[a.real, -a.imag], [a.imag, a.real]]), np.r_[b.real, b.imag])
        return x[: a.shape[1]] + 1j * x[a.shape[1] :]
    with decimal.localcontext(decimal.Context(prec=200)):
        rows = np.frompyfunc(decimal.Decimal, 1, 1)(np.float64(np.c_[a, b]))
        rows = rows[:, :-1].T @ rows
        for k in range(len(rows)):
            pivot = rows[k] / rows[k, k]
            rows -= np.outer(rows[:, k], pivot)
            rows[k] = pivot
        return np.float64(rows[:, -1])


def outcome(call, *arguments):
    """The result, or None for an error; and whether there was a warning."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            return call(*arguments), bool(caught)
        except np.linalg.LinAlgError:
            return None, False


def error(x, truth, units=1):
    x, truth = np.complex128(x), np.complex128(truth)
    return np.linalg.norm((x - truth) * units) / np.linalg.norm(truth * units)


def integers(rng, shape, dtype):
    return np.round(2 * random(rng, shape, dtype)) + rng.integers(3)


def conditioned(rng, shape, dtype, condition):
    """Its singular values fall evenly, or all at the end."""
    u, _, vh = np.linalg.svd(random(rng, shape, np.result_type(dtype, float)), full_matrices=False)
    exponents = np.linspace(0, 1, min(shape)) ** rng.choice([1, 200])
    return u * condition**-exponents @ vh


def powers_of_two(rng, count, dtype, is_wanted):
    most = (12 if np.finfo(dtype).bits == 32 else 40) * is_wanted
    return 2.0 ** rng.integers(-most, most + 1, count)


def solvers(is_definite):
    """Ours, with the peer whose contract each keeps if it has one."""
    yield "LU", lambda a, b: tilework.LU(a).solve(b), None
    yield "QR", lambda a, b: tilework.QR(a).solve(b), None
    yield "LU.inverse", lambda a, b: tilework.LU(a).inverse() @ b, None
    if is_definite:
        yield "Cholesky", lambda a, b: tilework.Cholesky(a).solve(b), None
    for ours, theirs in ((tilework, scipy.linalg), (tilework.numpy, np.linalg)):
        yield f"{ours.__name__}.solve", ours.solve, theirs.solve
        inverses = (lambda a, b, module=module: module.inv(a) @ b for module in (ours, theirs))
        yield f"{ours.__name__}.inv", *inverses


@pytest.fixture(params=SEEDS)
def case(request):
    rng = np.random.default_rng(request.param)
    return rng, int(rng.integers(2, rng.choice([5, 25]))), TYPES[request.param % 4]


def test_exactly_singular(case):
    rng, n, dtype = case
    rank, is_definite = rng.choice([n - 1, rng.integers(1, n)]), rng.random() < 0.4
    left = integers(rng, (n, rank), dtype)
    rows, cols = (powers_of_two(rng, n, dtype, rng.integers(2)) for _ in range(2))
    right, rows = (adjoint(left), cols) if is_definite else (integers(rng, (rank, n), dtype), rows)
    a, b = (rows[:, None] * (left @ right) * cols).astype(dtype), random(rng, (n,), dtype)
    for name, ours, theirs in solvers(is_definite):
        x, warned = outcome(ours, a, b)
        if theirs is None or n <= 4:
            assert x is None, name
        elif "numpy" not in name:
            # SciPy promises a word on the condition, and NumPy none.
            assert x is None or warned, name


@pytest.mark.parametrize("scaling", ["none", "columns", "both"])
def test_nearly_singular_and_badly_scaled(case, scaling):
    rng, n, dtype = case
    epsilon, is_definite = np.finfo(dtype).eps, rng.random() < 0.4
    condition = float(epsilon) ** -rng.uniform(0, 1.2)
    core = conditioned(rng, (n, n), dtype, condition**0.5 if is_definite else condition)
    cols = powers_of_two(rng, n, dtype, scaling != "none")
    rows = powers_of_two(rng, n, dtype, scaling == "both")
    if is_definite:
        core, rows = core @ adjoint(core), cols
        core = (core + adjoint(core)) / 2
    a, b = (
        (rows[:, None] * core * cols).astype(dtype),
        (rows * random(rng, (n,), dtype)).astype(dtype),
    )
    truth = exact_fit(a, b)
    has_weights = (rows != 1).any()
    for name, ours, theirs in solvers(is_definite):
        x, _ = outcome(ours, a, b)
        allowed = 10 * n * epsilon * condition
        if has_weights and name != "Cholesky":
            # A row may lose half its digits before it counts as drowned, as the probes see them.
            allowed *= 30 / epsilon**0.5
        if x is None:
            assert allowed > 0.1 or (has_weights and theirs is None and name != "Cholesky"), name
        elif allowed < 1:
            assert error(x, truth, cols) < allowed, name
        elif theirs is None:
            # Where the data promise no digit, an answer must still be of the right size.
            assert error(x, truth, cols) < 3, name


@pytest.mark.parametrize("weighted", [False, True])
def test_fits_of_full_rank(case, weighted):
    rng, n, dtype = case
    m, epsilon = int(n * rng.choice([1, 2, 10])), np.finfo(dtype).eps
    condition = float(epsilon) ** -rng.uniform(0, 0.7)
    core, cols = conditioned(rng, (m, n), dtype, condition), powers_of_two(rng, n, dtype, True)
    rows = np.ones(m)
    if weighted:
        rows[rng.choice(m, rng.integers(1, n), replace=False)] = float(epsilon) ** -rng.uniform(
            0.5, 2
        )
    a = (rows[:, None] * core * cols).astype(dtype)
    b = (rows * (core @ random(rng, (n,), dtype) + random(rng, (m,), dtype) / condition)).astype(
        dtype
    )
    fit = tilework.least_squares(a, b)
    assert fit.rank == n
    assert error(fit.solution, exact_fit(a, b), cols) < 30 * n * epsilon * condition


def test_heavy_rows_that_are_sparse_repeated_and_at_odds(case):
    rng, n, dtype = case
    m, epsilon = n * int(rng.choice([2, 10])), np.finfo(dtype).eps
    a, b = [random(rng, (m, n), dtype)], [random(rng, (m,), dtype)]
    for _ in range(rng.integers(1, 4)):
        patterns = integers(rng, (rng.integers(1, 3), n), dtype) * (rng.random(n) < 0.5)
        patterns[~patterns.any(axis=1), 0] = 1
        count, weight = rng.choice([1, 2, 3 * n]), float(epsilon) ** -rng.uniform(0.4, 1.5)
        weights = 2.0 ** (round(np.log2(weight)) + rng.integers(0, rng.choice([1, 8]), count))
        a.append(weights[:, None] * patterns[rng.integers(len(patterns), size=count)])
        b.append(weights * random(rng, (count,), dtype))
    order = rng.permutation(sum(map(len, b)))
    a, b = np.concatenate(a).astype(dtype)[order], np.concatenate(b).astype(dtype)[order]
    fit = tilework.least_squares(a, b)
    assert fit.rank == n and error(fit.solution, exact_fit(a, b)) < 1000 * n * epsilon


@pytest.mark.parametrize("scaled", [False, True])
def test_fits_of_deficient_rank(case, scaled):
    rng, n, dtype = case
    m = max(int(n * rng.choice([0.5, 1, 2, 40])), 2)
    rank = int(rng.integers(1, min(m, n)))
    left, right = integers(rng, (m, rank), dtype), integers(rng, (rank, n), dtype)
    condition = np.linalg.cond(left) * np.linalg.cond(right)
    if condition > 1e3:
        left, right, condition = np.eye(m, rank, dtype=dtype), np.eye(rank, n, dtype=dtype), 1
    left = (powers_of_two(rng, m, dtype, scaled)[:, None] * left).astype(dtype)
    a, b = left @ right, (left @ random(rng, (rank,), dtype)).astype(dtype)
    truth = np.linalg.pinv(np.complex128(right)) @ exact_fit(left, b)
    allowed, fit = 100 * n * np.finfo(dtype).eps * condition, tilework.least_squares(a, b)
    assert fit.rank == rank and error(fit.solution, truth) < allowed * (30 if scaled else 1)
    for x, _, found, _ in [] if scaled else [tilework.lstsq(a, b), tilework.numpy.lstsq(a, b)]:
        assert found == rank and error(x, truth) < allowed


def test_lstsq_has_the_cut_offs_of_its_namesakes(case):
    rng, n, dtype = case
    m = int(n * rng.choice([1, 3, 30]))
    units = 10.0 ** -rng.choice([0, 3, 10, 25], n)
    units[rng.integers(n)] = 1
    a = (conditioned(rng, (m, n), dtype, 10.0) * units).astype(dtype)
    b = random(rng, (m,), dtype)
    peers = [(tilework.lstsq, scipy.linalg.lstsq, np.finfo(dtype).eps)]
    peers += [(tilework.numpy.lstsq, np.linalg.lstsq, m * np.finfo(float).eps)]
    for ours, theirs, cut_off in peers:
        (x, _, rank, values), (expected, _, their_rank, _) = ours(a, b), theirs(a, b)
        # The core's condition is 10, so the singular values are within that of the columns' units.
        assert rank == (units > cut_off * units.max()).sum()
        # Their own rounding errors may rise above their cut-off, and then they keep those.
        if their_rank == rank:
            condition, longest = values[0] / values[rank - 1], np.linalg.norm(b) / values[rank - 1]
            assert np.linalg.norm(x - expected) < 10 * n * np.finfo(dtype).eps * condition * longest


def test_the_rank_of_weighted_rows_does_not_depend_on_the_right_hand_side():
    rng = np.random.default_rng(0)
    for _ in range(1000):
        core = rng.integers(0, 5, (27, 15)) @ rng.integers(0, 5, (15, 27))
        rows, cols = 2.0 ** rng.integers(-20, 21, (2, 27))
        a = np.float32(rows[:, None] * core * cols)
        assert tilework.least_squares(a, np.ones(27, np.float32)).rank == 15
