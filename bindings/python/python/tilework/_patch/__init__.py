"""Making ``scipy.linalg`` and ``numpy.linalg`` use tilework."""

import atexit
import functools
import importlib
import multiprocessing
import os
import sys
import threading
from types import TracebackType
from typing import TypedDict

from .._imports import when_imported
from .hook import Hook

# Each module that is patched, and ours that serves it.
_SERVERS = {"numpy.linalg": ".numpy_linalg", "scipy.linalg": ".scipy_linalg"}

_hooks: list[Hook] = []
_lock = threading.RLock()
_is_on = False


class Calls(TypedDict):
    """Those of one function."""

    served: int
    handed_back: int
    reasons: dict[str, int]


class Patch:
    """What ``patch`` gives. As a context manager, it ends with things as they were before."""

    def __init__(self, was_on: bool) -> None:
        self._was_on = was_on

    def __enter__(self) -> None:
        pass

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        _switch(self._was_on)


def patch() -> Patch:
    """Makes ``scipy.linalg`` and ``numpy.linalg`` use tilework, until ``unpatch()`` or the end of a
    ``with`` block.

    It reaches every thread, every module that has imported their functions, and the workers that
    ``multiprocessing`` and ``joblib`` start from now on. A call that tilework does not serve, or
    would serve more slowly, goes to the original function. So does one that fails or warns.
    """
    _prepare()
    return Patch(_switch(True))


def unpatch() -> None:
    """Undoes ``patch()``, however often that was called."""
    _switch(False)


def calls() -> dict[str, Calls]:
    """For each function that has been called under the patch in this process, by its full name:
    how often it was ``served`` and ``handed_back``, and how often for each of the ``reasons``."""
    return {
        hook.name: Calls(
            served=hook.served, handed_back=hook.reasons.total(), reasons=dict(hook.reasons)
        )
        for hook in _hooks
        if hook.served or hook.reasons
    }


def _switch(is_on: bool) -> bool:
    """Tells whether it was on."""
    global _is_on
    # A process is started with a copy of its parent's settings, which is pickled unless it forks.
    settings = vars(multiprocessing.current_process())["_config"]
    with _lock:
        was_on, _is_on = _is_on, is_on
        for hook in _hooks:
            hook.switch(is_on)
        settings.pop("tilework", None)
        if is_on:
            settings["tilework"] = _Inherited()
    return was_on


class _Inherited:
    """Unpickling it patches."""

    def __reduce__(self) -> tuple[object, ...]:
        return _inherit, ()


def _inherit() -> _Inherited:
    patch()
    return _Inherited()


@functools.cache
def _prepare() -> None:
    for name in _SERVERS:
        when_imported(name, functools.partial(_hook, name))
    if os.environ.get("TILEWORK_VERBOSE", "0") not in ("", "0"):
        atexit.register(_report)


def _hook(name: str) -> None:
    servers = importlib.import_module(_SERVERS[name], __name__).SERVERS
    with _lock:
        for server in servers:
            full_name = f"{name}.{server.__name__}"
            if all(hook.name != full_name for hook in _hooks):
                _hooks.append(Hook(full_name, getattr(sys.modules[name], server.__name__), server))
        _switch(_is_on)


def _report() -> None:
    for name, made in calls().items():
        line = f"tilework: {name}: {made['served']} served, {made['handed_back']} handed back"
        reasons = "".join(f"; {count} for {why}" for why, count in made["reasons"].items())
        print(line + reasons, file=sys.stderr)


def _new_lock() -> None:
    global _lock
    _lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_lock)
