"""The workers that all calls share."""

import functools

from . import _native


@functools.cache
def context() -> _native.Context:
    """The first call reads the environment and the tuning."""
    return _native.Context()
