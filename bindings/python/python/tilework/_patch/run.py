"""Running a program as ``python`` would, under the patch."""

import builtins
import runpy
import sys
from pathlib import Path
from types import ModuleType

from . import patch

_USAGE = """usage: python -m tilework script.py [argument ...]
       python -m tilework -m module [argument ...]

Runs it with scipy.linalg and numpy.linalg on tilework. With TILEWORK_VERBOSE=1, it tells which
calls tilework served, and why not the others."""


def main() -> None:
    match sys.argv[1:]:
        case ["-h" | "--help"]:
            print(_USAGE)
        case ["-m", module, *_]:
            del sys.argv[:2]
            patch()
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        case [script, *_] if not script.startswith("-"):
            del sys.argv[0]
            _run_script(Path(script))
        case _:
            print(_USAGE, file=sys.stderr)
            sys.exit(2)


def _run_script(path: Path) -> None:
    try:
        source = path.read_bytes()
    except OSError as error:
        print(f"tilework: cannot open {path}: {error.strerror}", file=sys.stderr)
        sys.exit(2)
    # Unlike that of runpy, this module stays, for the threads and exit handlers that pickle.
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update(__file__=str(path.absolute()), __builtins__=builtins)
    if not getattr(sys.flags, "safe_path", sys.flags.isolated):
        sys.path[0] = str(path.resolve().parent)
    patch()
    exec(compile(source, path.absolute(), "exec", dont_inherit=True), vars(module))
