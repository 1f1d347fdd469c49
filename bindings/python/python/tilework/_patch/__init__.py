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
from .hook import Hook, can_hook

# Each module that is patched, and ours that serves it.
_SERVERS = {"numpy.linalg": ".numpy_linalg", "scipy.linalg": ".scipy_linalg"}

_hooks: list[Hook] = []
_lock = threading.RLock()
_patches: set["Patch"] = set()


class Calls(TypedDict):
    """Those of one function."""

    served: int
    handed_back: int
    reasons: dict[str, int]


class Patch:
    """What ``patch`` gives. The end of its ``with`` block undoes that one call."""

    def __enter__(self) -> None:
        pass

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        _patches.discard(self)
        _switch()


def patch() -> Patch:
    """Makes ``scipy.linalg`` and ``numpy.linalg`` use tilework, until ``unpatch()`` or the end of a
    ``with`` block.

    It reaches every thread, every module that has imported their functions, and the workers that
    ``multiprocessing`` and ``joblib`` start from now on. A call that tilework does not serve, or
    would serve more slowly, goes to the original function. So does one that fails or warns.
    """
    _prepare()
    # A function that was mocked before may be back.
    for name in filter(sys.modules.__contains__, _SERVERS):
        _hook(name)
    _patches.add(made := Patch())
    _switch()
    return made


def unpatch() -> None:
    """Undoes ``patch()``, however often that was called."""
    _patches.clear()
    _switch()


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


def _switch() -> None:
    # A process is started with a copy of its parent's settings, which is pickled unless it forks.
    settings = vars(multiprocessing.current_process())["_config"]
    with _lock:
        is_on = bool(_patches)
        for hook in _hooks:
            hook.switch(is_on)
        settings.pop("tilework", None)
        if is_on:
            settings["tilework"] = _Inherited()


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
    module = importlib.import_module(name)
    servers = importlib.import_module(_SERVERS[name], __name__).SERVERS
    with _lock:
        hooked = {hook.name for hook in _hooks}
        for server in servers:
            full_name, public = f"{name}.{server.__name__}", getattr(module, server.__name__)
            if full_name not in hooked and can_hook(name, public):
                _hooks.append(Hook(full_name, public, server))
        _switch()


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
