import contextlib
import inspect
import pickle
import signal
import subprocess
import sys
import warnings

import numpy as np
import pytest
import scipy.linalg
from numpy.linalg import det
from support import run

import tilework

RNG = np.random.default_rng(0)


def definite(n, dtype="d"):
    a = RNG.standard_normal((n, n)) + (1j * RNG.standard_normal((n, n)) if dtype in "FD" else 0)
    return (a @ a.conj().T + n * np.eye(n)).astype(dtype)


def counts(name):
    made = tilework.calls().get(name, {"served": 0, "handed_back": 0})
    return np.array([made["served"], made["handed_back"]])


def flat(result):
    return [it for part in result for it in flat(part)] if isinstance(result, tuple) else [result]


def test_it_reaches_imported_functions_and_is_undone():
    before, signature = counts("numpy.linalg.det"), inspect.signature(det)
    with tilework.patch():
        with tilework.patch():
            pass
        assert det([[1, 2], [3, 5]]) == pytest.approx(-1)
        assert inspect.signature(det) == signature
        assert pickle.loads(pickle.dumps(det)) is det
    det(np.eye(2))
    tilework.patch()
    tilework.patch()
    tilework.unpatch()
    det(np.eye(2))
    assert list(counts("numpy.linalg.det") - before) == [1, 0]


def calls_on(a, b):
    c, lu = scipy.linalg.cho_factor(a), scipy.linalg.lu_factor(a)
    tall = np.vstack([a, b.T])
    yield from ((module, "svd", (np.triu(a),), {}) for module in (np.linalg, scipy.linalg))
    for name in ("cholesky", "qr", "inv", "det", "eigh"):
        yield from ((np.linalg, name, (a,), {}), (scipy.linalg, name, (a,), {}))
    for module in (np.linalg, scipy.linalg):
        yield from ((module, "solve", (a, b), {}), (module, "solve", (a, b[:, 0]), {}))
        yield from (
            (module, "lstsq", (tall, tall[::-1, 0]), {}),
            (module, "lstsq", (b.T, b[:2]), {}),
        )
        yield from ((module, "qr", (tall,), {"mode": "r"}), (module, "svd", (b.T, False), {}))
    yield from (
        (np.linalg, name, (np.stack([a, a.conj()]),), {}) for name in ("slogdet", "eigvalsh")
    )
    yield np.linalg, "solve", (np.stack([a, 2 * a]), b[:, 0]), {}
    yield scipy.linalg, "cho_factor", (a,), {"lower": True}
    yield scipy.linalg, "cho_solve", (c, b), {}
    yield scipy.linalg, "lu_factor", (a,), {}
    yield scipy.linalg, "lu_solve", (lu, b, 2), {}
    yield scipy.linalg, "solve_triangular", (a, b, "T", True), {}
    yield scipy.linalg, "solve", (np.triu(a), b), {"assume_a": "pos"}
    for options in ({}, {"permute_l": True}, {"p_indices": True}):
        yield from ((scipy.linalg, "lu", (it,), options) for it in (tall[::-1], tall[::-1].T))


@pytest.mark.parametrize("dtype", "fdFD")
@pytest.mark.parametrize("n", [2, 3, 4, 9, 17, 150])
def test_served_calls_give_what_the_originals_do(n, dtype):
    # Its determinant is in range.
    a, b = definite(n, dtype) / (3 * n), RNG.standard_normal((n, 2)).astype(dtype)
    for module, name, arguments, options in calls_on(a, b):
        function, full_name = getattr(module, name), f"{module.__name__}.{name}"
        expected, before = function(*arguments, **options), counts(full_name)
        with tilework.patch():
            found = function(*arguments, **options)
        assert list(counts(full_name) - before) == [1, 0], full_name
        assert type(found) is type(expected)
        for ours, theirs in zip(flat(found), flat(expected), strict=True):
            assert type(ours) is type(theirs), full_name
            ours, theirs = np.asarray(ours), np.asarray(theirs)
            assert (ours.dtype, ours.shape) == (theirs.dtype, theirs.shape), full_name
            assert ours.flags.c_contiguous == theirs.flags.c_contiguous or name == "lstsq", (
                full_name
            )
            # Vectors are free in their signs, and their own tests judge them.
            if not (name in ("eigh", "svd") and ours.ndim == 2):
                allowed = 200 * n * np.finfo(dtype).eps * abs(theirs * 1.0).max(initial=0)
                assert (abs(ours * 1.0 - theirs) <= allowed).all(), full_name


@pytest.mark.parametrize(
    "call",
    [
        lambda: np.linalg.inv(np.ones((9, 9))),
        lambda: np.linalg.cholesky(-np.eye(3)),
        lambda: np.linalg.cholesky(np.ones((3, 3))),
        lambda: np.linalg.solve(np.eye(2), np.ones(3)),
        lambda: np.linalg.det(np.eye(2, dtype="e")),
        lambda: scipy.linalg.cho_factor(np.diag([1.0, -1])),
        lambda: scipy.linalg.solve([[1, 0], [0, np.nan]], [1, 1]),
        lambda: scipy.linalg.solve_triangular([[1, 0], [0, 0]], [1, 0]),
        lambda: scipy.linalg.cholesky([[1, 0], [np.inf, 1]]),
        lambda: scipy.linalg.eigh(np.eye(60), -np.eye(60)),
    ],
)
def test_a_failure_is_theirs(call):
    with pytest.raises(Exception, match=".") as expected:
        call()
    with tilework.patch(), pytest.raises(expected.type) as found:
        call()
    assert found.type is expected.type and str(found.value) == str(expected.value)
    assert type(found.value.__context__) is type(expected.value.__context__)


def test_a_warning_is_theirs_and_points_where_it_did():
    def caught():
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("always")
            scipy.linalg.solve(scipy.linalg.hilbert(14), np.ones(14))
        return [(it.category, str(it.message), it.filename, it.lineno) for it in seen]

    expected = caught()
    with tilework.patch():
        assert caught() == expected != []


def test_what_is_handed_back_is_counted_with_its_reason():
    class Labelled(np.ndarray):
        pass

    band = scipy.linalg.toeplitz(np.r_[3.0, 1, np.zeros(200)])
    with tilework.patch():
        assert type(np.linalg.inv(np.eye(2).view(Labelled))) is Labelled
        scipy.linalg.solve(band, band[0])
        scipy.linalg.qr(np.eye(3), lwork=10)
    assert "an argument of the class Labelled" in tilework.calls()["numpy.linalg.inv"]["reasons"]
    assert "a narrow band" in tilework.calls()["scipy.linalg.solve"]["reasons"]
    assert "the option lwork" in tilework.calls()["scipy.linalg.qr"]["reasons"]


@pytest.mark.parametrize("n", [5, 150])
@pytest.mark.parametrize("order", "CF")
def test_only_what_scipy_overwrites_is_overwritten(n, order):
    a, linalg = definite(n), scipy.linalg
    c, lu = linalg.cho_factor(a), linalg.lu_factor(a)
    in_place = [
        lambda x: linalg.cholesky(x, overwrite_a=True),
        lambda x: linalg.lu_factor(x, overwrite_a=True),
        lambda x: linalg.inv(x, overwrite_a=True),
        lambda x: linalg.cho_solve(c, x, overwrite_b=True),
        lambda x: linalg.lu_solve(lu, x[:, 1], overwrite_b=True),
        lambda x: linalg.solve_triangular(a, x[1], overwrite_b=True),
        lambda x: linalg.solve(x, a[0], overwrite_a=True, assume_a="pos"),
    ]
    for call in in_place:
        expected, found = np.array(a, order=order), np.array(a, order=order)
        call(expected)
        with tilework.patch():
            call(found)
        assert np.allclose(found, expected, rtol=1e-10)


def test_a_matrix_that_is_singular_but_for_rounding_is_left_to_them():
    before = counts("numpy.linalg.cholesky")
    with tilework.patch():
        for n in (3, 6):
            with contextlib.suppress(np.linalg.LinAlgError):
                np.linalg.cholesky(np.full((n, n), 0.1) + 2e-17 * np.eye(n))
    assert list(counts("numpy.linalg.cholesky") - before) == [0, 2]


def test_seeded_samples_stay_the_same():
    def samples():
        return np.random.default_rng(0).multivariate_normal(np.zeros(5), covariance, 3)

    covariance = definite(5)
    expected = samples()
    with tilework.patch():
        assert (samples() == expected).all()


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
def test_a_timeout_is_not_taken_for_a_failure():
    run(
        """
        import pytest, signal
        def stop(*_):
            raise ValueError("time is up")
        signal.signal(signal.SIGALRM, stop)
        a = np.random.rand(2500, 2500)
        for given in (a, [a[0].tolist()] * 2500):
            with tilework.patch(), pytest.raises(ValueError, match="time is up"):
                signal.setitimer(signal.ITIMER_REAL, 0.02)
                np.linalg.svd(given)
        assert not tilework.calls()
        """
    )


def test_mocks_overlapping_blocks_and_source():
    run(
        """
        import inspect, unittest.mock
        with unittest.mock.patch("numpy.linalg.eigh"):
            first = tilework.patch()
        second = tilework.patch()
        first.__exit__(None, None, None)
        np.linalg.eigh(np.eye(2))
        assert "UPLO" in inspect.getsource(np.linalg.eigh)
        second.__exit__(None, None, None)
        np.linalg.eigh(np.eye(2))
        assert tilework.calls()["numpy.linalg.eigh"]["served"] == 1
        """
    )


SCRIPT = """
import multiprocessing, sys
import numpy as np

def served(_):
    import scipy.linalg
    scipy.linalg.det(np.eye(2))
    return sys.modules["tilework"].calls()["scipy.linalg.det"]["served"]

if __name__ == "__main__":
    assert "scipy" not in sys.modules
    for method in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert pool.map(served, [0]) == [1]
    from joblib import Parallel, delayed
    assert min(Parallel(2)(map(delayed(served), range(2)))) >= 1
    np.linalg.inv(np.eye(2, dtype=np.int8))
    print(sys.argv[1:], served(0))
    sys.exit(3)
"""


def test_a_script_and_its_workers_run_under_the_patch(tmp_path, monkeypatch):
    (tmp_path / "script.py").write_text(SCRIPT)
    monkeypatch.setenv("TILEWORK_VERBOSE", "1")
    command = [sys.executable, "-m", "tilework", tmp_path / "script.py", "-m", "x"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (3, "['-m', 'x'] 1\n"), done.stderr
    assert "inv: 0 served, 1 handed back; 1 for entries of the type int8" in done.stderr
    command[3] = tmp_path / "missing.py"
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 2 and "cannot open" in done.stderr


def test_threadpoolctl_sees_and_limits_the_workers():
    done = run(
        """
        import threadpoolctl
        def ours():
            pools = threadpoolctl.threadpool_info()
            return [it["num_threads"] for it in pools if it["internal_api"] == "tilework"]
        with threadpoolctl.threadpool_limits(1, user_api="blas"):
            assert ours() == [1]
            tilework.cholesky(np.eye(900))
        assert ours() == [3]
        tilework.cholesky(np.eye(900))
        """,
        TILEWORK_THREADS="3",
        TILEWORK_VERBOSE="1",
    )
    lines = done.stderr.splitlines()
    assert " 1 thread" in lines[0] and " 3 threads" in lines[-1]


@pytest.mark.skipif(sys.platform != "linux", reason="needs the OpenBLAS of Linux's wheels")
@pytest.mark.parametrize(("setting", "expected"), [(None, 19), ("25", 25)])
def test_numpys_blas_spins_briefly_unless_the_user_says_otherwise(setting, expected, monkeypatch):
    monkeypatch.delenv("OPENBLAS_THREAD_TIMEOUT")
    program = f"""
        import ctypes, scipy.linalg
        a = np.ones((400, 400))
        assert (a @ a == 400).all()
        for module in (np.linalg._umath_linalg, scipy.linalg._fblas):
            read = getattr(ctypes.CDLL(module.__file__), "openblas_thread_timeout", None)
            assert read() == {expected} if read else module is not scipy.linalg._fblas
        """
    run(program, **({"OPENBLAS_THREAD_TIMEOUT": setting} if setting else {}))
