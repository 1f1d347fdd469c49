"""Threads, forks, settings and tuning."""

import ctypes.util
import json
import os
import signal
import sys

import numpy as np
import pytest
from support import run

import tilework


def test_other_threads_run_during_a_call():
    run("""
        import sys, threading
        # The interpreter now changes threads only where a call lets go of it.
        sys.setswitchinterval(1000)
        a, seen = np.asfortranarray(np.eye(1500) * 4), set()
        go, is_done = threading.Event(), False
        def watch():
            go.wait()
            while not is_done:
                seen.add((a[0, 0], a[-1, -1]))
                go.clear(); go.wait(0.0002)
        thread = threading.Thread(target=watch)
        thread.start(); go.set()
        for _ in range(50):
            np.fill_diagonal(a, 4)
            tilework.cho_factor(a, overwrite_a=True)
            if (2, 4) in seen: break
        is_done = True
        assert (2, 4) in seen
    """)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_threads_and_forked_children_factor():
    run("""
        import multiprocessing, concurrent.futures
        def is_right(n):
            a = np.minimum.outer(np.arange(1.0, n + 1), np.arange(1.0, n + 1))
            return np.array_equal(tilework.cholesky(a, lower=True), np.tri(n))
        assert is_right(600)
        with concurrent.futures.ThreadPoolExecutor(4) as threads:
            busy = threads.map(is_right, [600] * 40)
            with multiprocessing.get_context("fork").Pool(3) as pool:
                assert all(pool.map(is_right, [600, 30, 700] * 2))
                error = pool.apply_async(tilework.cholesky, (-np.eye(2),))
                try:
                    error.get()
                    assert False
                except tilework.NotPositiveDefiniteError as found:
                    assert found.index == 1
            assert all(busy)
    """)


def test_a_bad_setting_or_a_missing_gpu_is_an_ordinary_exception():
    program = """
        try:
            tilework.cholesky(np.eye(2000))
        except Exception as error:
            print(type(error).__name__, error)
    """
    assert run(program, TILEWORK_NB="many").stdout.startswith("ValueError invalid TILEWORK_NB")
    said = run(program, TILEWORK_GPUS="63").stdout
    assert said.startswith("RuntimeError cannot use GPU 63")
    assert "libcuda" in said or ctypes.util.find_library("cuda")


def test_tuning_serves_this_process_and_the_next(tmp_path):
    settings = {"XDG_CONFIG_HOME": str(tmp_path), "TILEWORK_VERBOSE": "1", "TILEWORK_NB": ""}
    call = "tilework.lu_factor(np.eye(300, dtype='f')); print(tilework.tile_size(300, 'lu', 'f'))"
    tune = "tilework.tune(routines='lu', dtypes=np.float32, sizes=[300], budget=20)"
    first, second = run(f"{call}; {tune}; {call}", **settings), run(call, **settings)
    assert "(default)" in first.stderr.splitlines()[0]
    nb = second.stdout.strip()
    assert all(f"nb {nb} (measured)" in done.stderr.splitlines()[-1] for done in (first, second))
    assert json.loads((tmp_path / "tilework" / "install-tuning.json").read_text())["machines"]


def test_ctrl_c_ends_a_tuning(tmp_path):
    program = """
        import signal, threading
        # A job in the background starts with this signal ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
        try:
            tilework.tune(budget=1000, sizes=range(500, 3000, 20))
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run(program, XDG_CONFIG_HOME=str(tmp_path)).stdout == "interrupted\n"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_during_an_update_can_update():
    run("""
        import os, signal, threading
        factor, is_over = tilework.Cholesky(np.eye(600)), threading.Event()
        def busy():
            while not is_over.is_set():
                factor.update(np.ones((600, 8)))
        (thread := threading.Thread(target=busy)).start()
        statuses = []
        for _ in range(10):
            if (child := os.fork()) == 0:
                signal.alarm(20)
                factor.update(np.ones(600))
                os._exit(0)
            statuses.append(os.waitpid(child, 0)[1])
        is_over.set()
        assert not any(statuses), statuses
    """)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_during_the_first_calls_makes_its_own():
    run("""
        import contextlib, os, signal, sys, threading, time
        def first_calls():
            tilework.lu_factor(np.eye(3)), tilework.least_squares(np.eye(3), np.ones(3))
            tilework.lstsq(np.eye(3), np.ones(3)), tilework.solve(np.eye(3), np.ones(3))
            for call, a in ((tilework.cho_factor, -np.eye(2)), (tilework.inv, np.zeros((2, 2)))):
                with contextlib.suppress(np.linalg.LinAlgError):
                    call(a)
        sys.setswitchinterval(1e-5)
        for delay in range(100):
            # Each round has a process of its own, in which nothing has been called yet.
            if (fresh := os.fork()) == 0:
                threading.Thread(target=first_calls).start()
                time.sleep(delay * 2e-5)
                if (child := os.fork()) == 0:
                    signal.alarm(20)
                    first_calls()
                    os._exit(0)
                os._exit(os.waitpid(child, 0)[1] != 0)
            assert os.waitpid(fresh, 0)[1] == 0
    """)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    "call",
    [
        "tilework.numpy.solve(a, a)",
        "tilework.numpy.inv(a32)",
        "tilework.numpy.slogdet(a)",
        "tilework.numpy.cholesky(a)",
        "tilework.numpy.qr(a)",
        "tilework.solve(a, a)",
        "tilework.det(a)",
        "tilework.lu_solve(tilework.lu_factor(a, overwrite_a=True), b)",
        "tilework.qr(a)",
        "tilework.lstsq(a, b, lapack_driver='gelsy')",
    ],
)
def test_a_stack_of_tiny_matrices_needs_little_beyond_its_result(call):
    run(
        f"""
        import resource
        def cap(more):
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + more, resource.RLIM_INFINITY))
        def make(count):
            a = np.tile([[2.0, 1], [1, 3]], (count, 1, 1))
            return a, np.float32(a), np.ones((count, 2, 1))
        a, a32, b = make(40_000)
        found = {call}
        parts = [x for x in (found if isinstance(found, tuple) else [found]) if x is not None]
        result = 50 * sum(x.nbytes for x in parts)
        a, a32, b = make(2_000_000)
        cap(result + (48 << 20))
        assert len({call}) > 0
        for room in (0, 1 << 20, result // 2):
            cap(room)
            try:
                {call}
            except MemoryError:
                pass
    """,
        MALLOC_ARENA_MAX="1",
    )


def test_an_error_in_a_long_stack_has_its_position():
    a = np.tile(np.eye(2, dtype=np.float32), (3, 50_000, 4, 1, 1))
    a[2, 41_234, 1] = a[2, 45_000, 0] = 1
    for call in (tilework.numpy.inv, tilework.numpy.cholesky, tilework.inv):
        with pytest.raises(np.linalg.LinAlgError) as raised:
            call(a)
        assert raised.value.position == (2, 41_234, 1)


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs an interval timer")
@pytest.mark.parametrize("threads", ["1", "3"])
def test_a_signal_stops_a_call_before_its_end(threads):
    run(
        """
        import signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        n = 12_000
        a = np.zeros((n, n), order="F")
        for factor in (tilework.cho_factor, tilework.lu_factor):
            np.fill_diagonal(a, 4)
            a[-1, 0] = a[0, -1] = 1
            a[-1, -2] = a[-2, -1] = 2
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            try:
                factor(a, overwrite_a=True, check_finite=False)
            except KeyboardInterrupt:
                # The last step of either would have changed this.
                assert a[-1, -2] == a[-2, -1] == 2
            else:
                raise AssertionError("the call was not interrupted")
        assert tilework.det(2 * np.eye(500)) == 2.0**500
    """,
        TILEWORK_THREADS=threads,
    )
