"""A pool of processes in which a death costs only the call that was running.

loky starts workers without running the caller's script again, and with an environment of their
own, which is the only way to size BLAS's threads. But one death fails all the calls of a loky
executor, so each worker here has an executor to itself.
"""

import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import loky

from avbio.core.errors import WorkerError

_ENVIRONMENT = dict.fromkeys(
    [
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "OPENCV_FOR_THREADS_NUM",
        "PYTHONSAFEPATH",  # the working folder may be full of uploads
    ],
    "1",
)


def _start_worker(parent: int, prepare: Callable[[], object] | None) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    if os.name == "posix":
        threading.Thread(target=end_with_parent, daemon=True).start()
    if prepare:
        prepare()


def single_worker(prepare: Callable[[], object] | None = None) -> Any:
    """An executor of one process, which runs on one core and ends with its parent."""
    return loky.ProcessPoolExecutor(
        1, initializer=_start_worker, initargs=[os.getpid(), prepare], env=_ENVIRONMENT
    )


class ProcessPool:
    """Each of its threads has one worker, and starts another if that one dies."""

    def __init__(self, size: int) -> None:
        self._threads = ThreadPoolExecutor(size)
        self._workers: dict[int, Any] = {}
        self._lock, self._closed = threading.Lock(), False

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Any:
        return self._threads.submit(self._call, function, arguments)

    def _call(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        thread = threading.get_ident()
        try:
            with self._lock:
                if self._closed:
                    raise WorkerError("the pool has been closed")
                if thread not in self._workers:
                    self._workers[thread] = single_worker()
                future = self._workers[thread].submit(function, *arguments)
            return future.result()
        except loky.BrokenProcessPool as error:
            with self._lock:
                self._workers.pop(thread).shutdown()
            raise WorkerError("the worker process died") from error

    def close(self) -> None:
        """At once, whatever is running."""
        with self._lock:
            self._closed = True
            for worker in self._workers.values():
                worker.shutdown(kill_workers=True)
        self._threads.shutdown(cancel_futures=True)
