"""Acting on a module once the program imports it, without importing it for those that do not."""

import importlib.util
import sys
import threading
from collections.abc import Callable, Sequence
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType


def when_imported(name: str, action: Callable[[], None]) -> None:
    """Runs it now, if the module is there already."""
    if name in sys.modules:
        # Another thread may be in the middle of it.
        importlib.import_module(name)
        action()
    else:
        sys.meta_path.insert(0, _Watcher(name, action))


class _Watcher:
    """Finds the module as the other finders do, and gives it a loader that acts afterwards."""

    def __init__(self, name: str, action: Callable[[], None]) -> None:
        self.name, self.action = name, action
        self.asking: set[int] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self.name or (thread := threading.get_ident()) in self.asking:
            return None
        self.asking.add(thread)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self.asking.remove(thread)
        if spec is not None and spec.loader is not None:
            spec.loader = _Acting(spec.loader, self.action)
        return spec


class _Acting(Loader):
    def __init__(self, loader: Loader, action: Callable[[], None]) -> None:
        self.loader, self.action = loader, action

    def __getattr__(self, name: str) -> object:
        return getattr(self.loader, name)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return self.loader.create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        if module.__spec__ is not None:
            module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        self.action()
