"""Our workers as ``threadpoolctl`` sees them: a BLAS, since that is what programs limit."""

import platform
import sys
from typing import Any

from . import _native
from ._context import context, limit_threads


def register() -> None:
    """Versions before 3.2 know only their own list of libraries."""
    threadpoolctl: Any = sys.modules["threadpoolctl"]
    if not hasattr(threadpoolctl, "register"):
        return

    class Controller(threadpoolctl.LibController):  # type: ignore[misc]
        user_api = "blas"
        internal_api = "tilework"
        filename_prefixes = ("_native",)
        check_symbols = ("TILEWORK_PYTHON",)

        def get_num_threads(self) -> int:
            try:
                return context().threads
            except ValueError:
                # A bad setting is for tilework's own calls to report.
                return 1

        def set_num_threads(self, num_threads: int) -> None:
            limit_threads(num_threads)

        def get_version(self) -> str:
            return _native.VERSION

        def set_additional_attributes(self) -> None:
            # Programs read these of every BLAS.
            self.threading_layer, self.architecture = "pthreads", platform.machine()

    threadpoolctl.register(Controller)
    # scikit-learn keeps the libraries that it found at its first look.
    parallel = sys.modules.get("sklearn.utils.parallel")
    if getattr(parallel, "_threadpool_controller", None) is not None:
        vars(parallel)["_threadpool_controller"] = None
