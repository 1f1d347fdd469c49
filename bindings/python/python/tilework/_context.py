"""The workers that all calls share."""

import functools

from . import _native

# Whose functions the direct calls follow, for our own interfaces.
NUMPY = _native.Manner(is_scipy=False, hands_back=False, by_columns=False)
SCIPY = _native.Manner(is_scipy=True, hands_back=False, by_columns=True)
SCIPY_BY_ROWS = _native.Manner(is_scipy=True, hands_back=False, by_columns=False)

_limit: int | None = None


@functools.cache
def context() -> _native.Context:
    """The first call reads the environment and the tuning."""
    whole = _with_threads(None)
    return whole if _limit is None or _limit >= whole.threads else _with_threads(_limit)


def limit_threads(most: int) -> None:
    """For the calls that start from now on. There are never more than without a limit."""
    global _limit
    _limit = max(most, 1)
    context.cache_clear()


def renew() -> None:
    """The next call reads them again."""
    _with_threads.cache_clear()
    context.cache_clear()


@functools.cache
def _with_threads(threads: int | None) -> _native.Context:
    return _native.Context(threads)
