"""A pool of processes in which a death costs only the call that was running.

The standard pool fails every pending call instead, runs the caller's script again in each worker,
and cannot give workers their own environment, which is the only way to size BLAS's thread pool.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from avbio.core.errors import WorkerError

_ONE_THREAD = dict.fromkeys(
    [
        "OMP_NUM_THREADS",
        "OPENBLAS_NUM_THREADS",
        "MKL_NUM_THREADS",
        "VECLIB_MAXIMUM_THREADS",
        "OPENCV_FOR_THREADS_NUM",
    ],
    "1",
)
# The worker gets the parent's module path, and so does not look in the working folder by itself.
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


def serve() -> None:
    """Answer calls from standard input until the parent closes it, or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    with (
        suppress(EOFError, BrokenPipeError),
        os.fdopen(os.dup(0), "rb") as requests,
        os.fdopen(os.dup(1), "wb") as answers,
    ):
        # So that nothing else reads a request, and nothing printed passes for an answer.
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        while True:
            request = pickle.load(requests)
            try:
                function, arguments = pickle.loads(request)
                answer: tuple[Any, Exception | None] = function(*arguments), None
            except Exception as error:
                answer = None, error
            pickle.dump(answer, answers)
            answers.flush()


class ProcessPool:
    """Each of its threads talks to one process, and starts another if that one dies."""

    def __init__(self, size: int) -> None:
        self._threads = ThreadPoolExecutor(size)
        self._processes: dict[int, subprocess.Popen[bytes]] = {}
        self._lock, self._closed = threading.Lock(), False

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Any:
        return self._threads.submit(self._call, pickle.dumps((function, arguments)))

    def _process(self) -> "subprocess.Popen[bytes]":
        with self._lock:
            process = self._processes.get(threading.get_ident())
            if self._closed:
                raise WorkerError("the pool has been closed")
            if process is None or process.poll() is not None:
                if process is not None:
                    _end(process)
                process = self._processes[threading.get_ident()] = subprocess.Popen(
                    [sys.executable, "-c", _START, *map(os.path.abspath, sys.path)],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=os.environ | _ONE_THREAD,
                    start_new_session=True,
                )
            return process

    def _call(self, request: bytes) -> Any:
        process = self._process()
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            outcome, error = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            process.kill()
            raise WorkerError(f"the worker process died, with status {process.wait()}") from None
        if error is not None:
            raise error
        return outcome

    def close(self) -> None:
        """At once, whatever is running."""
        with self._lock:
            self._closed = True
        for process in self._processes.values():
            process.kill()
        self._threads.shutdown(cancel_futures=True)
        for process in self._processes.values():
            _end(process)


def _end(process: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError), process:  # leaving the block closes its pipes, and reaps it
        process.kill()
