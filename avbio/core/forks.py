"""Keep a forked child from inheriting a lock that another thread of its parent holds."""

import functools
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any


class _Gate:
    """Any number of threads may be inside. A fork waits until no other thread is."""

    def __init__(self) -> None:
        self._inside: set[int] = set()
        self.reset()

    def reset(self) -> None:
        self._changed, self._forks = threading.Condition(), 0

    @contextmanager
    def entered(self) -> Iterator[None]:
        thread = threading.get_ident()
        if thread in self._inside:
            yield
            return
        try:
            with self._changed:
                self._changed.wait_for(lambda: not self._forks)
                self._inside.add(thread)
            yield
        finally:
            with self._changed:
                self._inside.discard(thread)
                self._changed.notify_all()

    def close(self) -> None:
        with self._changed:
            self._forks += 1
            self._changed.wait_for(lambda: self._inside <= {threading.get_ident()})

    def open(self) -> None:
        with self._changed:
            self._forks -= 1
            self._changed.notify_all()


_gate = _Gate()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_gate.close, after_in_parent=_gate.open, after_in_child=_gate.reset)

# For a short block that holds a lock, in Python or in a library. The block must not wait for
# another thread to enter one.
no_fork = _gate.entered

if TYPE_CHECKING:
    from functools import cached_property as cached_property
else:

    class cached_property(functools.cached_property):
        """Without the lock that all instances share before Python 3.12."""

        def __init__(self, function: Callable[[Any], Any]) -> None:
            super().__init__(function)
            self.lock = nullcontext()
