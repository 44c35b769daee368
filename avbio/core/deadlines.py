"""A time limit on one call. Long loops look at it between their steps."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Real

from avbio.core.errors import DeadlineError, InputError

_current = ContextVar("deadline", default=(math.inf, math.inf))  # when it ends, and its length


def checked_timeout(timeout: float | None) -> float:
    if timeout is not None and not (isinstance(timeout, Real) and timeout > 0):
        raise InputError(f"timeout must be a positive number of seconds, or None; got {timeout!r}")
    return math.inf if timeout is None else float(timeout)


@contextmanager
def deadline(timeout: float | None) -> Iterator[None]:
    seconds = checked_timeout(timeout)
    token = _current.set(min(_current.get(), (time.monotonic() + seconds, seconds)))
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def paused() -> Iterator[None]:
    """Inside `deadline`, for the loading of models, whose time does not count."""
    (end, seconds), start = _current.get(), time.monotonic()
    _current.set((math.inf, math.inf))
    try:
        yield
    finally:
        _current.set((end + time.monotonic() - start, seconds))


def check_deadline() -> None:
    end, seconds = _current.get()
    if time.monotonic() > end:
        raise DeadlineError(f"the work took longer than timeout={seconds:g} seconds")
