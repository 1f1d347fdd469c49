"""Changing what a function does, while it stays the same object.

Its code is replaced, so every reference to it follows. Whatever knows the function by its identity
goes on working: pickle, Numba, and the libraries whose arrays override NumPy's functions.
"""

import inspect
from collections import Counter
from collections.abc import Callable
from inspect import Parameter
from types import CodeType, FunctionType
from typing import Any


class UnservedError(Exception):
    """A server raises it, with the reason, to hand a call back."""


_TEMPLATE = """
def function{signature}:
    try:
{checks}
        _found = {hook}.serve({known})
    except {hook}.Caught as _cause:
        {hook}.hand_back(_cause)
    else:
        {hook}.served += 1
        return _found
    return {hook}.original({arguments})
"""
_CHECK = """\
        if {name} is not {hook}.defaults["{name}"]:
            raise {hook}.Unserved("the option {name}")
"""


def _package(names: dict[str, Any]) -> str:
    return str(names.get("__name__")).partition(".")[0]


def can_hook(module: str, public: Callable[..., Any]) -> bool:
    """The program may have put something of its own in the module."""
    function = inspect.unwrap(public)
    if not isinstance(function, FunctionType) or function.__closure__:
        return False
    return str(function.__globals__.get("__name__")).startswith(module)


class Hook:
    """One function, the server that goes before it, and the count of its calls.

    The server has those of the function's parameters that it knows, by the same names. A call that
    sets any other is handed back.
    """

    Caught = Exception
    Unserved = UnservedError

    def __init__(self, name: str, public: Callable[..., Any], serve: Callable[..., Any]) -> None:
        self.name, self.serve, self.served = name, serve, 0
        self.reasons: Counter[str] = Counter()
        # The wrappers dispatch to other libraries' arrays, or loop over a stack.
        self.function = function = inspect.unwrap(public)
        self.original = FunctionType(
            function.__code__, function.__globals__, None, function.__defaults__
        )
        self.original.__kwdefaults__ = function.__kwdefaults__
        parameters = inspect.signature(function).parameters
        self.defaults = {name: it.default for name, it in parameters.items()}
        key = f"_tilework_{function.__name__}"
        function.__globals__[key] = self
        self.codes = function.__code__, self._code(key, list(parameters.values()))

    def switch(self, is_on: bool) -> None:
        self.function.__code__ = self.codes[is_on]
        # `inspect` then finds the source.
        if is_on:
            vars(self.function)["__wrapped__"] = self.original
        else:
            vars(self.function).pop("__wrapped__", None)

    def hand_back(self, cause: Exception) -> None:
        """An exception of the program's own code, such as a signal's handler, goes on up."""
        is_ours, raised_at = isinstance(cause, UnservedError), cause.__traceback__
        while not is_ours and raised_at is not None:
            if _package(raised_at.tb_frame.f_globals) not in ("tilework", "numpy", "scipy"):
                raise cause
            raised_at = raised_at.tb_next
        self.reasons[str(cause) if is_ours else f"a failure ({type(cause).__name__})"] += 1

    def _code(self, hook: str, parameters: list[Parameter]) -> CodeType:
        known = inspect.signature(self.serve).parameters
        # The function keeps its own defaults.
        bare = [Parameter(it.name, it.kind) for it in parameters]
        source = _TEMPLATE.format(
            hook=hook,
            signature=inspect.Signature(bare),
            checks="".join(
                _CHECK.format(hook=hook, name=it.name) for it in bare if it.name not in known
            ),
            known=", ".join(
                name if name in self.defaults else repr(it.default) for name, it in known.items()
            ),
            arguments=", ".join(
                f"{it.name}={it.name}" if it.kind == it.KEYWORD_ONLY else it.name for it in bare
            ),
        )
        # `warnings` passes over the frames of a file with these words in its name, so a warning of
        # the original still points at its caller.
        module = compile(source, "<tilework.patch, skipped as importlib._bootstrap is>", "exec")
        code = next(it for it in module.co_consts if isinstance(it, CodeType))
        return code.replace(co_name=self.function.__name__)
