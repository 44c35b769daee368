"""What a running server holds."""

import asyncio
import tempfile
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path

from avbio.service.metrics import Metrics
from avbio.service.settings import Settings
from avbio.service.workers import Pool, running

_STREAM_PIXELS = 1920 * 1920  # streams share a worker, so each must be quick
_DRAIN_SECONDS = 150  # longer than any stream
_FETCH_SECONDS = 1  # for the application to read the last result


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.metrics = settings, Metrics()
        self.in_flight: Counter[str] = Counter()  # by the kind of request
        self.is_draining = False

    @asynccontextmanager
    async def lifespan(self, _: object) -> AsyncIterator[None]:
        judging, size = self.settings.judging, self.settings.workers
        async with AsyncExitStack() as stack:
            if judging.gallery is None:
                folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="avbio-demo-"))
                judging = replace(judging, gallery=str(Path(folder, "people.db")))
            self.gallery = await asyncio.to_thread(judging.opened)
            pixels = min(judging.limits.max_pixels, _STREAM_PIXELS)
            of_streams = replace(judging, limits=replace(judging.limits, max_pixels=pixels))
            # Apart, so that a long upload does not hold up the people in front of a camera.
            self.uploads = Pool(size, judging, self.metrics.restarts.inc)
            self.streams = Pool(size, of_streams, self.metrics.restarts.inc)
            await stack.enter_async_context(running(self.uploads, self.streams))
            yield

    async def drain(self) -> None:
        """Take no new work, and wait for what is under way."""
        self.is_draining, step = True, 0.1
        if not self._is_working():
            return
        for _ in range(round(_DRAIN_SECONDS / step)):
            if not self._is_working():
                break
            await asyncio.sleep(step)
        await asyncio.sleep(_FETCH_SECONDS)

    def _is_working(self) -> bool:
        return bool(self.in_flight["upload"] or self.in_flight["socket"])
