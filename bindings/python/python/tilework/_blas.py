"""Keeping the idle threads of NumPy's and SciPy's OpenBLAS off the cores that our workers need.

After each call they spin for a tenth of a second, unless ``OPENBLAS_THREAD_TIMEOUT`` says
otherwise when they start. This module is imported before NumPy, and sets it.
"""

import ctypes
import os
import sys
import threading

_SETTING = "OPENBLAS_THREAD_TIMEOUT"
# 2¹⁹ cycles are about as long as our own workers spin.
_SPIN = "19"
# The extensions that are linked to it.
_USERS = ("numpy.linalg._umath_linalg", "scipy.linalg._fblas")


def _shorten_spinning() -> None:
    if _SETTING in os.environ:
        return
    os.environ[_SETTING] = _SPIN
    # Ending its threads under a call of another thread would hang.
    if threading.active_count() > 1:
        return
    for module in filter(None, map(sys.modules.get, _USERS)):
        library = ctypes.PyDLL(module.__file__)
        if hasattr(library, "openblas_read_env") and hasattr(library, "blas_thread_shutdown_"):
            library.openblas_read_env()
            # As before a fork. Its next call starts them again.
            library.blas_thread_shutdown_()


_shorten_spinning()
