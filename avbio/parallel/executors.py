"""One way to map a function over a caller's executor, a Dask client, or avbio's own processes."""

import os
import pickle
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import closing
from functools import cached_property
from typing import Any, Protocol

from avbio.errors import InputError, WorkerError
from avbio.parallel.threads import Item, Outcome, ordered_map, submitted, thread_count

# Calls under way. It is enough that one long recording does not leave the other workers idle.
_AHEAD = 512
_arrived: dict[str, Callable[[Any], Any]] = {}


class Executor(Protocol):
    """A `concurrent.futures` executor, or a `distributed.Client`."""

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Any: ...


class _Shared:
    """A function that is pickled once, and unpickled once in each worker: it may hold a model."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function, self._token = function, os.urandom(16).hex()

    def __call__(self, item: Any) -> Any:
        return self._function(item)

    @cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps(self._function)

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self._token, self._pickled)


def _arrive(token: str, pickled: bytes) -> Callable[[Any], Any]:
    if (function := _arrived.get(token)) is None:
        _arrived.clear()
        function = _arrived[token] = pickle.loads(pickled)
    return function


def _call(function: Callable[[Any], Any], item: Any) -> Any:
    return function(item)


def _same(value: Any) -> Any:
    return value


def _is_dask(executor: Any) -> bool:
    return hasattr(executor, "scatter")


def kept(executor: Any, value: Item) -> Item:
    """A stand-in for a value that many calls take. Dask then sends it once, and, unlike scattered
    data, makes it again if its worker dies."""
    return executor.submit(_same, value, pure=False) if _is_dask(executor) else value


def on_executor(
    function: Callable[[Item], Outcome],
    items: Iterable[Item],
    executor: Any,
    if_lost: Callable[[Item, WorkerError], Outcome] | None = None,
) -> Iterator[Outcome]:
    """Like `map`. `if_lost` gives the outcome of an item that killed its worker."""
    if not hasattr(executor, "submit"):
        raise InputError(f"executor must be an Executor or a Dask client; got {executor!r}")
    options = {"pure": False} if _is_dask(executor) else {}
    shared = kept(executor, function) if _is_dask(executor) else _Shared(function)
    calls = submitted(lambda item: executor.submit(_call, shared, item, **options), items, _AHEAD)
    try:
        with closing(calls):
            for item, future in calls:
                yield _outcome(item, future, if_lost)
    except (BrokenExecutor, CancelledError) as error:
        raise WorkerError(f"the executor stopped working: {error!r}") from error


def _outcome(
    item: Item, future: Any, if_lost: Callable[[Item, WorkerError], Outcome] | None
) -> Any:
    try:
        return future.result()
    except Exception as error:
        # Dask gives up on a call after it has killed several workers.
        if not isinstance(error, WorkerError) and type(error).__name__ != "KilledWorker":
            raise
        loss = error if isinstance(error, WorkerError) else WorkerError("it kills Dask workers")
    if if_lost is None:
        raise loss
    return if_lost(item, loss)


def on_threads(
    function: Callable[[Item], Outcome],
    items: Sequence[Item],
    threads: int | None,
    executor: Executor | None,
) -> Iterator[Outcome]:
    """On the executor if there is one, and otherwise on threads."""
    if executor is None:
        return ordered_map(function, items, threads)
    return on_executor(function, items, executor)


def on_processes(
    function: Callable[[Item], Outcome],
    items: Sequence[Item],
    workers: int | None,
    executor: Executor | None,
    if_lost: Callable[[Item, WorkerError], Outcome] | None = None,
    portable: bool = True,
) -> Generator[Outcome, None, None]:
    """On the executor if there is one, and otherwise on a process a core.

    portable: false if `function` holds a caller's function, which a new process cannot be relied
    on to import. Threads then do the work.
    """
    size = min(thread_count(workers), len(items))
    if executor is not None or size <= 1 or not portable:
        yield from (
            ordered_map(function, items, workers)
            if executor is None
            else on_executor(function, items, executor, if_lost)
        )
        return
    from avbio.parallel.processes import ProcessPool

    with closing(ProcessPool(size)) as pool:
        yield from on_executor(function, items, pool, if_lost)
