"""Run work on threads, with results in the order of the inputs."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from avbio.errors import InputError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def thread_count(threads: int | None) -> int:
    """`threads`, or the number of cores that this process may use."""
    if threads is None:
        affinity = getattr(os, "sched_getaffinity", None)
        return len(affinity(0)) if affinity else os.cpu_count() or 1
    if not isinstance(threads, int) or threads < 1:
        raise InputError(f"threads must be a whole number from 1 up, or None; got {threads!r}")
    return threads


def submitted(
    submit: Callable[[Item], "Future[Outcome]"], items: Iterable[Item], ahead: int
) -> Generator[tuple[Item, "Future[Outcome]"], None, None]:
    """Each item with its future, in order. At most `ahead` more are under way, to bound memory."""
    pending: deque[tuple[Item, Future[Outcome]]] = deque()
    try:
        for item in items:
            pending.append((item, submit(item)))
            if len(pending) > ahead:
                yield pending.popleft()
        while pending:
            yield pending.popleft()
    finally:
        for _, future in pending:
            future.cancel()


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
    try:
        # A copy of the context carries the caller's deadline.
        calls = submitted(
            lambda item: pool.submit(copy_context().run, function, item), items, 2 * workers
        )
        for _, future in calls:
            yield future.result()
    finally:
        on_exit()
        pool.shutdown(cancel_futures=True)
