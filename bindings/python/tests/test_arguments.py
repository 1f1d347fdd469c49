"""Overwriting, and what is refused."""

import pickle
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from support import IN_PLACE, assert_same, definite

import tilework

A, B = np.array([[4.0, 2.0], [2.0, 10.0]]), np.array([8.0, 22.0])


@pytest.mark.parametrize("form", IN_PLACE)
def test_overwriting_makes_no_copy(form):
    whole = definite(np.random.default_rng(0), (600, 600), float)
    lu = tilework.lu_factor(whole)
    calls = [
        lambda a: tilework.cholesky(a, overwrite_a=True),
        lambda a: tilework.lu_factor(a, overwrite_a=True)[0],
        lambda a: tilework.qr(a, overwrite_a=True, mode="r")[0],
        lambda b: tilework.lu_solve(lu, b, overwrite_b=True),
        lambda b: tilework.solve_triangular(whole, b, overwrite_b=True),
        lambda a: tilework.Cholesky(a, overwrite_a=True).L,
    ]
    for call in calls:
        a = form(whole.copy())
        tracemalloc.start()
        result, peak = call(a), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert np.shares_memory(result, a) and peak < whole.nbytes / 10


def test_arguments_that_share_memory_give_the_right_answer():
    augmented = np.column_stack([A, B])
    x = tilework.solve(augmented[:, :2], augmented[:, 2], overwrite_a=True, overwrite_b=True)
    assert_same(x, np.array([1.0, 2.0]))
    a = A.copy()
    assert_same(tilework.solve(a, a, overwrite_a=True, overwrite_b=True), np.eye(2))
    data = np.array([4.0, 2.0, 10.0])
    hankel = np.lib.stride_tricks.as_strided(data, (2, 2), (8, 8))
    assert_same(tilework.cholesky(hankel, overwrite_a=True), np.array([[2.0, 1.0], [0.0, 3.0]]))
    assert data.tolist() == [4, 2, 10]


@pytest.mark.parametrize("n", [5, 700])
@pytest.mark.parametrize("overwrite", [False, True])
def test_nan_is_named_before_anything_changes(n, overwrite):
    for name in ("cholesky", "lu_factor", "qr", "inv", "det"):
        a = 4 * np.eye(n) + 1
        a[n - 1, 2] = np.nan
        kept = a.copy()
        with pytest.raises(ValueError, match=rf"infs or NaNs: a\[{n - 1}, 2\] is nan"):
            getattr(tilework, name)(a, overwrite_a=overwrite)
        assert np.array_equal(a, kept, equal_nan=True)
    with pytest.raises(ValueError, match=r"b\[1, 0\] is inf"):
        tilework.solve(A, [1, np.inf])


@pytest.mark.filterwarnings("ignore::tilework.LinAlgWarning")
@pytest.mark.parametrize("n", [3, 400])
def test_unchecked_nan_reaches_the_result(n):
    a = 4 * np.eye(n) + np.tri(n) / n
    a[1, 2] = np.nan
    assert np.isnan(tilework.solve(a, np.ones(n), check_finite=False)).any()
    assert np.isnan(tilework.numpy.inv(a)).any() and np.isnan(tilework.numpy.det(a))
    assert np.isnan(tilework.qr(a, check_finite=False)[1]).any()
    with pytest.raises(tilework.NotPositiveDefiniteError):
        tilework.cholesky(a, check_finite=False)


def test_failures_carry_their_index_through_pickle():
    a = np.minimum.outer(np.arange(1.0, 301), np.arange(1.0, 301))
    a[200, 200] -= 2
    with pytest.raises(np.linalg.LinAlgError, match="order 201") as raised:
        tilework.cholesky(np.stack([np.eye(300), a]))
    error = pickle.loads(pickle.dumps(raised.value))
    assert type(error) is tilework.NotPositiveDefiniteError
    assert (error.index, error.position, str(error)) == (201, (1,), str(raised.value))

    singular = [[2, 4, 1], [1, 2, 3], [4, 8, 5]]
    calls = [
        tilework.inv,
        lambda a: tilework.solve(a, [1, 1, 1]),
        lambda a: tilework.LU(a).inverse(),
    ]
    for call in [*calls, lambda a: tilework.solve_triangular(np.diag([1, 0, 0]), a)]:
        with pytest.raises(tilework.SingularError) as raised:
            call(singular)
        assert (raised.value.index, raised.value.position) == (2, ())
    with pytest.warns(tilework.LinAlgWarning, match="pivot 2"):
        tilework.lu_factor(singular)


def test_a_doubtful_solution_warns_at_the_callers_line():
    with pytest.warns(tilework.LinAlgWarning, match="rcond = 5.55e-17") as found:
        tilework.solve([[1, 1], [1, 1 + 2**-52]], [1, 2])
    assert found[0].filename == __file__


@pytest.mark.parametrize(
    "error, words, call",
    [
        (NotImplementedError, "lwork", lambda: tilework.qr(A, lwork=100)),
        (ValueError, "mode", lambda: tilework.qr(A, mode="reduced")),
        (ValueError, "assume_a", lambda: tilework.solve(A, B, assume_a="toeplitz")),
        (ValueError, "assume_a", lambda: tilework.solve(A, B, assume_a="")),
        (ValueError, "lapack_driver", lambda: tilework.lstsq(A, B, lapack_driver="gels")),
        (ValueError, "trans", lambda: tilework.solve_triangular(A, B, trans=3)),
        (ValueError, "square", lambda: tilework.cholesky(np.ones((2, 3)))),
        (ValueError, "two dimensions", lambda: tilework.lu_factor(B)),
        (ValueError, "2 rows", lambda: tilework.solve(A, [1, 2, 3])),
        (ValueError, "from 0 to 1", lambda: tilework.lu_solve((A, [1, 2]), B)),
        (ValueError, "from 0 to 1", lambda: tilework.lu_solve((A, [0, -1]), B)),
        (ValueError, "2 entries", lambda: tilework.lu_solve((A, [0]), B)),
        (ValueError, "masked", lambda: tilework.inv(np.ma.masked_less(A, 3))),
        (TypeError, "dense array", lambda: tilework.inv(scipy.sparse.eye_array(2))),
        (TypeError, "numbers", lambda: tilework.inv([["1", "2"], ["3", "4"]])),
        (ValueError, "routine", lambda: tilework.tile_size(10, "schur")),
        (ValueError, "-1", lambda: tilework.tile_size(-1)),
        (ValueError, "budget", lambda: tilework.tune(budget=-1)),
        (OSError, "cannot write", lambda: tilework.tune(output="/")),
    ],
)
def test_refusals_say_why(error, words, call):
    with pytest.raises(error, match=words):
        call()


def test_every_storage_gives_the_same_solution_and_stays_unchanged():
    def forms(x):
        among_nans = np.full([3 * size for size in x.shape], np.nan)
        view = among_nans[(slice(0, 6, 2), slice(None, None, 3))[: x.ndim]]
        view[...] = x
        return [x, np.asfortranarray(x), view, np.flip(np.flip(x).copy()), x.astype(">f8")]

    a, b = np.array([[2.0, 5, 4], [1, 2, 5], [4, 2, 4]]), np.array([24.0, 20, 20])
    for stored_a in forms(a):
        for stored_b in forms(b):
            np.testing.assert_allclose(tilework.solve(stored_a, stored_b), [1, 2, 3], rtol=1e-14)
            assert np.array_equal(stored_a, a) and np.array_equal(stored_b, b)
