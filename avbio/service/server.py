"""Run the application until it is told to stop, and let the logins in flight finish first."""

import asyncio
import socket
from collections.abc import Callable

import uvicorn

from avbio.core.errors import WorkerError
from avbio.service.app import create_app
from avbio.service.settings import Settings

_MOST_MESSAGE_BYTES = 4 << 20


class Server(uvicorn.Server):
    def __init__(self, settings: Settings, on_ready: Callable[[], None] = lambda: None) -> None:
        app = create_app(settings)
        self.service, self._on_ready = app.state.service, on_ready
        super().__init__(
            uvicorn.Config(
                app,
                lifespan="off",  # `serve` has it, so that a failure to start is avbio's own error
                log_config=None,
                access_log=False,  # queries hold names
                server_header=False,
                ws_max_size=_MOST_MESSAGE_BYTES,
                ws_per_message_deflate=False,
                timeout_graceful_shutdown=5,
            )
        )

    async def serve(self, sockets: list[socket.socket] | None = None) -> None:
        with self.capture_signals():  # which raises them again at its end
            try:
                async with self.service.lifespan(None):
                    await super().serve(sockets)
            except WorkerError:
                if not self.should_exit:  # a signal also ends workers that are still starting
                    raise

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """uvicorn's own closes every WebSocket at once. A second Ctrl-C still does."""
        draining = asyncio.create_task(self.service.drain())
        while not draining.done() and not self.force_exit:
            await asyncio.wait([draining], timeout=0.1)
        draining.cancel()
        await super().shutdown(sockets)
