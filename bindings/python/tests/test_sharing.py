"""Arrays and factors that threads share, or that come out of a pickle."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import tilework


class Named(tilework.LU):
    pass


def test_threads_overwrite_blocks_of_one_array():
    factor, b = tilework.cho_factor(4 * np.eye(200)), np.ones((200, 800))
    with ThreadPoolExecutor(4) as pool:
        for _ in range(10):
            blocks = np.split(b, 8, axis=1)
            list(pool.map(lambda b: tilework.cho_solve(factor, b, overwrite_b=True), blocks))
    assert (b == 0.25**10).all()


def test_no_update_is_lost_between_threads():
    factor = tilework.Cholesky(np.eye(300))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(factor.update, [np.eye(300)[0]] * 99))
    assert np.isclose(pickle.loads(pickle.dumps(factor)).L[0, 0], 10)


def test_a_pickle_may_have_unaligned_buffers_and_a_subclass():
    factor, buffers = Named(np.eye(3) + 1), []
    factor.name = "k"
    saved = pickle.dumps(factor, 5, buffer_callback=buffers.append)
    loaded = pickle.loads(saved, buffers=[memoryview(b" " + x.raw())[1:] for x in buffers])
    assert loaded.name == "k" and np.allclose(loaded.solve([4, 4, 4]), 1)
