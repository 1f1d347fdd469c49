"""What an installed wheel must do. It needs only NumPy."""

import importlib.resources

import numpy as np

import tilework

files = importlib.resources.files(tilework)
assert all((files / name).is_file() for name in ("py.typed", "_native.pyi"))
a = np.eye(600) + 1
with tilework.patch():
    assert np.allclose(np.linalg.solve(a, a.sum(axis=1)), 1)
    assert np.allclose(np.linalg.eigvalsh(a)[-2:], [1, 601])
assert [made["served"] for made in tilework.calls().values()] == [1, 1]
