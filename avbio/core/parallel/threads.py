"""Run work on threads, with results in the order of the inputs."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from avbio.core.errors import InputError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def thread_count(threads: int | None, name: str = "threads") -> int:
    """`threads`, or the number of cores that this process may use."""
    if threads is None:
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if not isinstance(threads, int) or threads < 1:
        raise InputError(f"{name} must be a whole number from 1 up, or None; got {threads!r}")
    return threads


def ordered_map(
    function: Callable[[Item], Outcome],
    items: Sequence[Item],
    threads: int | None = None,
    on_exit: Callable[[], object] = lambda: None,
) -> Iterator[Outcome]:
    """Like `map`. Sums over the results therefore do not depend on the thread count.

    After an error or Ctrl-C, `on_exit` can tell running calls to end, since they are waited for.
    """
    workers = min(thread_count(threads), len(items))
    if workers <= 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[Outcome]] = deque()  # kept short, to bound memory
    try:
        if workers == len(items):  # new threads often start on one core, and this one has its own
            pending.extend(pool.submit(copy_context().run, function, item) for item in items[1:])
            yield function(items[0])
            items = ()
        for item in items:
            # A copy of the context carries the caller's deadline.
            pending.append(pool.submit(copy_context().run, function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        on_exit()
        pool.shutdown(cancel_futures=True)
