"""Factorisations, eigenvalues and the SVD on all cores, with the interface of ``scipy.linalg``.

    from tilework import cho_factor, cho_solve

``tilework.numpy`` has that of ``numpy.linalg``. Run ``tilework.tune()`` once on each machine.
"""

from numpy.linalg import LinAlgError

from . import numpy as numpy
from ._decompositions import cho_factor, cholesky, ldl, lu_factor, qr
from ._eigenvalues import eigh, eigvalsh
from ._errors import LinAlgWarning, NotPositiveDefiniteError, PivotGrowthError, SingularError
from ._least_squares import LeastSquares, least_squares
from ._native import VERSION as _VERSION
from ._objects import LDL, LU, QR, Cholesky, Inertia
from ._singular_values import pinv, pinvh, svd, svdvals
from ._solvers import cho_solve, det, inv, lstsq, lu_solve, solve, solve_triangular
from ._tuning import tile_size, tune

__version__: str = _VERSION

# Without `numpy`, which `import *` would bind over NumPy itself.
__all__ = [
    "LDL",
    "LU",
    "QR",
    "Cholesky",
    "Inertia",
    "LeastSquares",
    "LinAlgError",
    "LinAlgWarning",
    "NotPositiveDefiniteError",
    "PivotGrowthError",
    "SingularError",
    "cho_factor",
    "cho_solve",
    "cholesky",
    "det",
    "eigh",
    "eigvalsh",
    "inv",
    "ldl",
    "least_squares",
    "lstsq",
    "lu_factor",
    "lu_solve",
    "pinv",
    "pinvh",
    "qr",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
    "tile_size",
    "tune",
]
