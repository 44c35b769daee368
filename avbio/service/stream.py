"""The WebSocket through which a browser makes an attempt. docs/service.md has its messages."""

import asyncio
import json
import logging
import time
from contextlib import suppress

from starlette.websockets import WebSocket, WebSocketDisconnect

from avbio.core.errors import AvbioError, FileAccessError, LimitError, WorkerError
from avbio.gallery.attempts import Begun
from avbio.service import jobs, outcomes
from avbio.service.outcomes import Outcome
from avbio.service.state import Service
from avbio.service.workers import Worker

logger = logging.getLogger(__name__)

STREAMS_A_WORKER = 6
_TOKEN_SECONDS, _STREAM_SECONDS = 5, 110  # the second includes the time to read the phrase first
_SILENT_SECONDS = 15  # without a chunk, once they have begun
_MOST_BYTES = 50_000_000
_STORING_SECONDS = 30  # for a database to come back
# The phrase and a refusal are sent at multiples of these, so that their delay does not tell
# whether a name is enrolled.
_READY_STEP_SECONDS, _REFUSAL_STEP_SECONDS = 0.1, 0.5


class _Upload:
    """What has come. It is kept until the attempt ends, so that a new worker can catch up."""

    def __init__(self) -> None:
        self.data, self.changed = bytearray(), asyncio.Event()
        self.is_whole = False

    async def receive(self, socket: WebSocket) -> None:
        """Any text ends it. It returns also if the browser has gone, or takes too long."""
        end = time.monotonic() + _STREAM_SECONDS
        try:
            while len(self.data) <= _MOST_BYTES:
                left = min(
                    end - time.monotonic(), _SILENT_SECONDS if self.data else _STREAM_SECONDS
                )
                message = await asyncio.wait_for(socket.receive(), left)
                if message.get("bytes") is None:
                    self.is_whole = message["type"] == "websocket.receive"
                    return
                self.data += message["bytes"]
                self.changed.set()
            raise LimitError(f"a stream may hold {_MOST_BYTES // 10**6} MB at the most")
        except asyncio.TimeoutError:
            return
        finally:
            self.changed.set()


async def _tell(socket: WebSocket, step: str, **fields: object) -> None:
    """A browser that has gone does not stop its attempt from being judged."""
    with suppress(WebSocketDisconnect, RuntimeError):
        await socket.send_json({"type": step, **fields})


async def _wait_for_step(since: float, step: float) -> None:
    await asyncio.sleep((since - time.monotonic()) % step)


class _Attempt:
    def __init__(self, socket: WebSocket, worker: Worker, begun: Begun) -> None:
        self._socket, self._worker, self._begun = socket, worker, begun
        self._upload, self._fed = _Upload(), 0
        self.ended = time.monotonic()

    async def _feed(self) -> bool:
        """All that has come. True once no more is needed."""
        first, self._fed = self._fed, len(self._upload.data)
        data = bytes(self._upload.data[first:])
        if (state := await self._worker.call(jobs.feed, self._begun, data, not first)) is None:
            self._fed = 0
            return await self._feed()
        is_done, hint, progress = state
        if not is_done:
            await _tell(self._socket, "status", hint=hint, progress=round(progress, 2))
        return is_done

    async def _is_complete(self, receiving: "asyncio.Task[None]") -> bool:
        while True:
            self._upload.changed.clear()
            if self._fed < len(self._upload.data):
                if await self._feed():
                    return True
            elif receiving.done():
                receiving.result()
                return self._upload.is_whole and self._fed > 0
            else:
                await self._upload.changed.wait()

    async def outcome(self) -> Outcome:
        receiving = asyncio.create_task(self._upload.receive(self._socket))
        try:
            if not await self._is_complete(receiving):
                return outcomes.outcome("undecided", "interrupted", "The stream broke off.")
            self.ended = time.monotonic()
            await _tell(self._socket, "checking")
            while (outcome := await self._worker.call(jobs.finish, self._begun)) is None:
                self._fed = 0
                await self._feed()
            self._fed = 0  # the worker has let go of it
            return outcome
        finally:
            receiving.cancel()
            await asyncio.gather(receiving, return_exceptions=True)

    async def release(self) -> None:
        if self._fed:
            with suppress(WorkerError, FileAccessError):
                await self._worker.call(jobs.drop, self._begun.id)


async def _token(socket: WebSocket) -> str:
    with suppress(asyncio.TimeoutError, ValueError, TypeError, KeyError, RecursionError):
        message = await asyncio.wait_for(socket.receive(), _TOKEN_SECONDS)
        return str(json.loads(message["text"])["token"])
    return ""


async def _settle(service: Service, begun: Begun, outcome: Outcome) -> None:
    service.metrics.count(begun.request.kind, outcome)
    end = time.monotonic() + _STORING_SECONDS
    while True:
        try:
            return await asyncio.to_thread(service.gallery.attempts.settle, begun.id, outcome)
        except FileAccessError:
            if time.monotonic() > end:
                raise
            await asyncio.sleep(0.5)


async def _make(service: Service, socket: WebSocket, worker: Worker, begun: Begun) -> None:
    """The browser hears of the end only once the application can read the result."""
    attempt = _Attempt(socket, worker, begun)
    try:
        try:
            if begun.locked is not None:
                outcome = outcomes.of_result(begun.locked)
            else:
                await _tell(socket, "ready", kind=begun.request.kind, phrase=begun.phrase)
                outcome = await attempt.outcome()
        except Exception as error:
            status, outcome = outcomes.of_error(error)
            if status >= 500:
                logger.warning("a stream failed: %r", error)
        await _settle(service, begun, outcome)
        if not outcome["passed"] and begun.request.kind != "check":
            await _wait_for_step(attempt.ended, _REFUSAL_STEP_SECONDS)
        await _tell(socket, "done", **outcomes.for_browser(outcome))
    finally:
        await attempt.release()


async def _with_seat(service: Service, socket: WebSocket, worker: Worker, token: str) -> None:
    started = time.monotonic()
    worker.streams += 1
    try:
        if (begun := await asyncio.to_thread(service.gallery.attempts.begin, token)) is None:
            return await _tell(socket, "done", outcome="expired")
        await _wait_for_step(started, _READY_STEP_SECONDS)
        await _make(service, socket, worker, begun)
    except AvbioError as error:
        logger.warning("a stream failed: %r", error)
        await _tell(socket, "done", outcome="error")
    finally:
        worker.streams -= 1


async def serve_stream(service: Service, socket: WebSocket) -> None:
    await socket.accept()
    token = await _token(socket)
    if (worker := service.streams.least_busy()).streams < STREAMS_A_WORKER:
        await _with_seat(service, socket, worker, token)
    else:  # before the token is spent, so that the browser can try it again
        await _tell(socket, "done", outcome="busy")
    with suppress(WebSocketDisconnect, RuntimeError):
        await socket.close()
