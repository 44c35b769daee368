"""Decode a container's main picture and sound onto one clock."""

import math
from collections.abc import Generator, Iterable, Iterator
from typing import Any

import av

from avbio.core.parallel.threads import thread_count
from avbio.media.container import decoder_options
from avbio.media.pixels import Display
from avbio.media.recording import Limits, Part, Picture, SoundPiece
from avbio.media.resampling import Resampler
from avbio.media.streams import Frames, origin
from avbio.media.timeline import Clock, Timeline

_MOST_DECODER_THREADS = 8  # more hold more frames in memory, and outrun the tracker
# From this size on, frames that no other is predicted from are not deblocked. That saves a
# twentieth of the decoding, and shrinking the face evens the blocks out anyway.
_LARGE_PICTURE_PIXELS = 720


def _decoder_threads(cap: int | None) -> int:
    """One of a cap's threads reads ahead. Without a cap there are more than cores, since frames
    wait for each other."""
    cores = thread_count(cap)
    return min(cores + 2 if cap is None and cores > 1 else max(cores - 1, 1), _MOST_DECODER_THREADS)


class Decoder:
    """Gives the pictures of `frames` in time order, and their sound in pieces."""

    def __init__(
        self,
        frames: Frames,
        video: av.VideoStream | None,
        limits: Limits,
        threads: int | None,
        is_live: bool = False,
    ) -> None:
        self._frames, self._limits, self._resampler = frames, limits, Resampler(is_live)
        self._timeline = Timeline(origin(frames.container))
        self._count, self._pixels, self._latest, self._heard = 0, 0, -math.inf, 0.0
        # AVI has only each frame's place in the file; FFmpeg's guesses at times are out of order.
        self._by_place, self._first_place = frames.container.format.name == "avi", math.nan
        if video is not None:
            codec = video.codec_context
            limits.check_size(codec.width, codec.height)
            codec.thread_type, codec.thread_count = "AUTO", _decoder_threads(threads)
            is_large = min(codec.width, codec.height) >= _LARGE_PICTURE_PIXELS
            deblocking: dict[str, Any] = {"skip_loop_filter": "noref"} if is_large else {}
            codec.options = decoder_options(limits) | deblocking
            self._frame_seconds = 1 / float(video.guessed_rate or 30)
            self._display = Display(float(video.sample_aspect_ratio or 1))

    def parts(self) -> Generator[Part, None, None]:
        seen, heard = Clock[av.VideoFrame](self._timeline), Clock[av.AudioFrame](self._timeline)
        for frame in self._frames:
            if isinstance(frame, av.VideoFrame):
                self._limits.check_size(frame.width, frame.height)
                yield from self._show(seen.add(frame, self._stamp(frame), self._frame_seconds))
            elif frame.sample_rate > 0:
                self._limits.check_sample_rate(frame.sample_rate)
                yield from self._hear(
                    heard.add(frame, frame.time, frame.samples / frame.sample_rate)
                )
        yield from self._hear(heard.release())
        yield from self._resampler.drain()
        yield from self._show(seen.release())

    def _stamp(self, frame: av.VideoFrame) -> float | None:
        if frame.pts is not None and not self._by_place:
            return frame.time
        if frame.dts is None or frame.time_base is None:
            return None
        seconds = float(frame.dts * frame.time_base)
        if self._by_place and math.isnan(self._first_place):
            self._first_place = seconds - self._timeline.origin
        return seconds - self._first_place if self._by_place else seconds

    def _hear(self, timed: Iterable[tuple[av.AudioFrame, float]]) -> Iterator[SoundPiece]:
        for frame, seconds in timed:
            self._heard += frame.samples / frame.sample_rate
            self._limits.check_time(max(seconds, self._heard))
            yield from self._resampler.add(frame, seconds)

    def _show(self, timed: Iterable[tuple[av.VideoFrame, float]]) -> Iterator[Picture]:
        for frame, seconds in timed:
            self._count += 1
            self._pixels += frame.width * frame.height
            self._limits.check_time(seconds)
            self._limits.check_rate(self._count, self._pixels, max(seconds, self._latest, 0))
            if seconds > self._latest:
                self._latest = seconds
                yield self._display.picture(frame, seconds)
