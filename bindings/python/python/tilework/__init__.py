"""Factorisations, eigenvalues and the SVD on all cores, with the interface of ``scipy.linalg``.

    import tilework
    tilework.patch()  # scipy.linalg and numpy.linalg now use it

Or import SciPy's functions from here, and NumPy's from ``tilework.numpy``. Run ``tilework.tune()``
once on each machine.
"""

from . import _blas as _blas

# isort: split
from numpy.linalg import LinAlgError

from . import _imports, _threadpoolctl
from . import numpy as numpy
from ._decompositions import cho_factor, cholesky, ldl, lu, lu_factor, qr
from ._eigenvalues import eigh, eigvalsh
from ._errors import LinAlgWarning, NotPositiveDefiniteError, PivotGrowthError, SingularError
from ._gpu import release_gpus
from ._least_squares import LeastSquares, least_squares
from ._native import VERSION as _VERSION
from ._objects import LDL, LU, QR, Cholesky, Inertia
from ._patch import calls, patch, unpatch
from ._singular_values import pinv, pinvh, svd, svdvals
from ._solvers import cho_solve, det, inv, lstsq, lu_solve, solve, solve_triangular
from ._tuning import tile_size, tune

__version__: str = _VERSION

_imports.when_imported("threadpoolctl", _threadpoolctl.register)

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
    "calls",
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
    "lu",
    "lu_factor",
    "lu_solve",
    "patch",
    "pinv",
    "pinvh",
    "qr",
    "release_gpus",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
    "tile_size",
    "tune",
    "unpatch",
]
