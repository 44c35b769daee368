"""One way to map a function over a caller's executor, a Dask client, or avbio's own processes."""

import os
import pickle
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import closing, suppress
from queue import Empty, SimpleQueue
from typing import Any, Protocol

from avbio.core.errors import InputError, WorkerError
from avbio.core.forks import cached_property
from avbio.core.parallel.threads import Item, Outcome, ordered_map, thread_count

# Calls under way. It is enough that one long recording does not leave the other workers idle.
_AHEAD = 512
_PATIENCE_SECONDS = 0.5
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


def _call_on_dask(function: Callable[[Any], Any], item: Any) -> Any:
    from avbio.core.parallel.dask_memory import reuse_freed_memory

    reuse_freed_memory()
    return function(item)


def _same(value: Any) -> Any:
    return value


def _is_dask(executor: Any) -> bool:
    return hasattr(executor, "scatter")


def check_workers(workers: int | None, executor: object) -> int:
    if executor is not None and not hasattr(executor, "submit"):
        raise InputError(f"executor must be an Executor or a Dask client; got {executor!r}")
    return thread_count(workers, "workers")


def _is_closed(executor: Any) -> bool:
    return _is_dask(executor) and executor.status in ("closing", "closed")


def _submit(executor: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return executor.submit(
            function, *arguments, **{"pure": False} if _is_dask(executor) else {}
        )
    except Exception as error:
        if isinstance(error, RuntimeError) or _is_closed(executor):
            raise WorkerError(f"the executor stopped working: {error!r}") from error
        raise


def _next_ready(ready: "SimpleQueue[int]", executor: Any) -> int:
    """A Dask client that is closed may never call back."""
    while not _is_closed(executor):
        with suppress(Empty):
            return ready.get(timeout=_PATIENCE_SECONDS)
    raise CancelledError("the Dask client was closed")


def kept(executor: Any, value: Item) -> Item:
    """A stand-in for a value that many calls take. Dask then sends it once, and, unlike scattered
    data, makes it again if its worker dies."""
    stand_in: Item = _submit(executor, _same, value) if _is_dask(executor) else value
    return stand_in


def _unheeded(index: int, outcome: object) -> None:
    pass


def on_executor(
    function: Callable[[Item], Outcome],
    items: Sequence[Item],
    executor: Any,
    if_lost: Callable[[Item, WorkerError], Outcome] | None = None,
    on_ready: Callable[[int, Outcome], object] = _unheeded,
) -> Iterator[Outcome]:
    """Like `map`. `if_lost` gives the outcome of an item that killed its worker. `on_ready` gets
    each item's index and outcome as soon as it is known, in whatever order."""
    check_workers(None, executor)
    ready: SimpleQueue[int] = SimpleQueue()
    futures: dict[int, Any] = {}
    known: dict[int, Outcome] = {}
    try:
        shared = kept(executor, function) if _is_dask(executor) else _Shared(function)
        call = _call_on_dask if _is_dask(executor) else _call
        for wanted in range(len(items)):
            for index in range(
                wanted + len(futures) + len(known), min(wanted + _AHEAD, len(items))
            ):
                futures[index] = _submit(executor, call, shared, items[index])
                futures[index].add_done_callback(lambda _, index=index: ready.put(index))
            while wanted not in known:
                index = _next_ready(ready, executor)
                known[index] = _outcome(items[index], futures.pop(index), if_lost)
                on_ready(index, known[index])
            yield known.pop(wanted)
    except Exception as error:
        if isinstance(error, BrokenExecutor | CancelledError) or _is_closed(executor):
            raise WorkerError(f"the executor stopped working: {error!r}") from error
        raise
    finally:
        for future in () if _is_closed(executor) else futures.values():
            future.cancel()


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
    on_ready: Callable[[int, Outcome], object] = _unheeded,
) -> Generator[Outcome, None, None]:
    """On the executor if there is one, and otherwise on a process a core.

    portable: false if the work cannot be sent to a new process, as a caller's function or a pipe
    cannot. Threads then do it.
    """
    size = min(check_workers(workers, executor), len(items))
    if executor is not None:
        yield from on_executor(function, items, executor, if_lost, on_ready)
    elif size > 1 and portable:
        from avbio.core.parallel.processes import ProcessPool

        with closing(ProcessPool(size)) as pool:
            yield from on_executor(function, items, pool, if_lost, on_ready)
    else:
        for index, outcome in enumerate(ordered_map(function, items, workers)):
            on_ready(index, outcome)
            yield outcome
