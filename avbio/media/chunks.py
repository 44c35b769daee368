"""Decode a browser's recording while its chunks still arrive."""

import queue
import threading
import weakref
from collections.abc import Iterator
from enum import Enum
from typing import Any

import av

from avbio.core.errors import MediaError
from avbio.media.container import decoder_options
from avbio.media.decoding import Decoder
from avbio.media.recording import Limits, Part
from avbio.media.streams import Frames, main_audio, main_video
from avbio.media.versions import ANY_TAGS, OPENS_WITH_OPTIONS

_OPTIONS = {
    "format_whitelist": "mov,matroska",
    "protocol_whitelist": "none",
    # FFmpeg would otherwise hold the first seconds back, to work out the frame rate.
    "fpsprobesize": "0",
    "analyzeduration": "200000",
}
_NOT_A_STREAM = "the chunks must be those of one WebM or fragmented MP4 recording, from its first"


class _State(Enum):
    HUNGRY = "needs the next chunk"
    ENDED = "has given everything"


class _Exchange:
    """FFmpeg pulls its input, so it runs on a thread. That thread and its caller take turns."""

    def __init__(self) -> None:
        self.requests: queue.SimpleQueue[memoryview | bool] = queue.SimpleQueue()
        self.answers: queue.SimpleQueue[Part | _State | Exception] = queue.SimpleQueue()
        self.frames: Frames | None = None
        self._unread, self._is_ended = memoryview(b""), False

    def _take_request(self) -> bool:
        """A chunk; True for "go on"; or False for the end."""
        if not self._is_ended:
            if isinstance(request := self.requests.get(), memoryview):
                self._unread = request
            self._is_ended = request is False
        return not self._is_ended

    def read(self, size: int) -> bytes:
        while not self._unread and not self._is_ended:
            self.answers.put(_State.HUNGRY)
            self._take_request()
        data, self._unread = self._unread[:size], self._unread[size:]
        return bytes(data)

    def run(self, limits: Limits) -> None:
        try:
            self._take_request()
            for part in self._parts(limits):
                self.answers.put(part)
                if not self._is_ended and not self._take_request():  # nobody listens any more
                    break
            self.answers.put(_State.ENDED)
        except Exception as error:
            self.answers.put(error)

    def _parts(self, limits: Limits) -> Iterator[Part]:
        source: Any = self
        options = decoder_options(limits) if OPENS_WITH_OPTIONS else {}
        try:
            container = av.open(
                source, "r", options=options, container_options=_OPTIONS, **ANY_TAGS
            )
        except av.FFmpegError:
            raise MediaError(_NOT_A_STREAM) from None
        with container:
            video, audio = main_video(container), main_audio(container)
            if video is None or audio is None:
                raise MediaError(f"the recording has no {'sound track' if video else 'picture'}")
            self.frames, count = Frames(container, [video, audio]), 0
            for part in Decoder(self.frames, video, limits, 1, is_live=True).parts():
                count += 1
                yield part
            if not count:  # as from an MP4 whose index comes last
                raise MediaError(f"nothing could be decoded: {_NOT_A_STREAM}")


class ChunkDecoder:
    """Takes WebM or fragmented MP4, cut at any byte. It works only while it is being read."""

    def __init__(self, limits: Limits) -> None:
        self._exchange = exchange = _Exchange()
        self._failure: Exception | None = None
        self.has_ended = False
        threading.Thread(target=exchange.run, args=[limits], daemon=True).start()
        # At exit the thread must stay asleep: Python would end it in the middle of FFmpeg.
        self._end = weakref.finalize(self, exchange.requests.put, False)
        self._end.atexit = False

    @property
    def is_corrupt(self) -> bool:
        """A stream may stop anywhere, so one that is cut short is not damaged."""
        return self._exchange.frames is not None and self._exchange.frames.damage == "corrupt"

    def add(self, chunk: bytes) -> Iterator[Part]:
        """All that can be decoded so far. Read it to its end, or `close`."""
        self._exchange.requests.put(memoryview(chunk))
        for part in self._answers():
            yield part
            self._exchange.requests.put(True)

    def rest(self) -> Iterator[Part]:
        """What was held back, once there are no more chunks."""
        self._end()
        return self._answers()

    def close(self) -> None:
        """Waits for the thread, and drops what it still gives."""
        self._end()
        while not self.has_ended:
            answer = self._exchange.answers.get()
            self.has_ended = answer is _State.ENDED or isinstance(answer, Exception)

    def _answers(self) -> Iterator[Part]:
        while not self.has_ended and (answer := self._exchange.answers.get()) is not _State.HUNGRY:
            if isinstance(answer, Exception):
                self.has_ended, self._failure = True, answer
            elif answer is _State.ENDED:
                self.has_ended = True
            else:
                yield answer
        if self._failure:
            raise self._failure
