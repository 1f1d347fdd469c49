"""Threads, forks, settings and tuning."""

import ctypes.util
import json

from support import run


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
        import os, signal, threading
        # A job in the background starts with this signal ignored.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            tilework.tune(budget=1000, sizes=range(500, 3000, 20))
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert run(program, XDG_CONFIG_HOME=str(tmp_path)).stdout == "interrupted\n"
