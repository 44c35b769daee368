"""Worker processes that are replaced when they die, hang or run out of memory."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, TypeVar

import loky

from avbio.core.errors import DeadlineError, LimitError, WorkerError
from avbio.core.parallel.processes import single_worker
from avbio.service import jobs
from avbio.service.settings import Judging

logger = logging.getLogger(__name__)
Answer = TypeVar("Answer")

_GRACE_SECONDS = 5  # a job stops itself at its timeout, unless it is stuck in a library


class Worker:
    """It runs one call at a time, so a death is that call's fault, and fails no other."""

    def __init__(self, judging: Judging, on_restart: Callable[[], None]) -> None:
        self._judging, self._on_restart = judging, on_restart
        self._turn, self._executor = asyncio.Lock(), None
        self._warming: asyncio.Future[None] | None = None
        self.streams = 0

    async def _start(self) -> None:
        self._executor = executor = single_worker(partial(jobs.start, self._judging))
        await asyncio.wrap_future(executor.submit(jobs.warm_up))

    async def ready(self) -> None:
        self._warming = self._warming or asyncio.ensure_future(self._start())
        try:
            await asyncio.shield(self._warming)
        except Exception as error:
            await self.close()  # the next call tries again
            if isinstance(error, loky.BrokenProcessPool | MemoryError):
                raise WorkerError("a worker cannot start; it may need more memory") from error
            raise

    async def close(self) -> None:
        executor: Any
        executor, warming, self._executor, self._warming = self._executor, self._warming, None, None
        if executor is not None:
            await asyncio.to_thread(executor.shutdown, kill_workers=True)
        if warming is not None:
            await asyncio.gather(warming, return_exceptions=True)

    async def _replace(self, cause: str) -> None:
        logger.warning("a worker %s, and is replaced", cause)
        self._on_restart()
        await self.close()
        self._warming = asyncio.ensure_future(self._start())

    async def _submitted(self, call: Callable[[], Answer]) -> "asyncio.Future[Answer]":
        await self.ready()
        executor: Any = self._executor
        try:
            return asyncio.wrap_future(executor.submit(call))
        except loky.BrokenProcessPool:
            await self._replace("died while it was idle")
            return await self._submitted(call)

    async def call(self, function: Callable[..., Answer], *arguments: object) -> Answer:
        timeout = self._judging.timeout
        async with self._turn:
            running = await self._submitted(partial(function, *arguments))
            if not (await asyncio.wait([running], timeout=timeout + _GRACE_SECONDS))[0]:
                running.add_done_callback(asyncio.Future.exception)
                await self._replace("hung")
                raise DeadlineError(f"the work took longer than {timeout:g} seconds")
            try:
                return running.result()
            except loky.BrokenProcessPool:
                await self._replace("died")
                raise WorkerError("the worker process died on this recording") from None
            except MemoryError:
                await self._replace("ran out of memory")
                raise LimitError("the recording needs more memory than a worker has") from None


class Pool:
    def __init__(self, size: int, judging: Judging, on_restart: Callable[[], None]) -> None:
        self.workers = [Worker(judging, on_restart) for _ in range(size)]
        self._idle: asyncio.Queue[Worker] = asyncio.Queue()
        for worker in self.workers:
            self._idle.put_nowait(worker)

    async def call(self, function: Callable[..., Answer], *arguments: object) -> Answer:
        """On the first worker that comes free."""
        worker = await self._idle.get()
        try:
            return await worker.call(function, *arguments)
        finally:
            self._idle.put_nowait(worker)

    def least_busy(self) -> Worker:
        return min(self.workers, key=lambda worker: worker.streams)


@asynccontextmanager
async def running(*pools: Pool) -> AsyncIterator[None]:
    workers = [worker for pool in pools for worker in pool.workers]
    try:
        for start in await asyncio.gather(*(w.ready() for w in workers), return_exceptions=True):
            if start is not None:
                raise start
        yield
    finally:
        await asyncio.gather(*(worker.close() for worker in workers))
