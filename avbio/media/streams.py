"""Choose a container's streams, and read their frames in spite of damage."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition

from avbio.core.deadlines import check_deadline
from avbio.media.lengths import MISSING_SECONDS
from avbio.media.recording import Limits

logger = logging.getLogger(__name__)

Stream = av.VideoStream | av.AudioStream
_PADDING_SECONDS = 1.0  # packets may hold this much that is never played


def shows_video(stream: av.VideoStream) -> bool:
    """False for cover art."""
    return not stream.disposition & Disposition.attached_pic


def _pixels(stream: av.VideoStream) -> int:
    return stream.codec_context.width * stream.codec_context.height


def main_video(container: InputContainer) -> av.VideoStream | None:
    """The track that a player would show: never cover art, then the default, then the largest."""
    streams = [s for s in container.streams.video if s.codec_context is not None and shows_video(s)]
    return max(streams, key=lambda stream: (_is_default(stream), _pixels(stream)), default=None)


def main_audio(container: InputContainer) -> av.AudioStream | None:
    streams = [stream for stream in container.streams.audio if stream.codec_context is not None]
    return max(streams, key=_is_default, default=None)


def _is_default(stream: Stream) -> bool:
    return bool(stream.disposition & Disposition.default)


def origin(container: InputContainer) -> float:
    """The timestamp, in seconds, that counts as time zero."""
    return (container.start_time or 0) / av.time_base


def stated_seconds(container: InputContainer) -> float:
    return (container.duration or 0) / av.time_base


def may_be_past(container: InputContainer, limits: Limits) -> bool:
    """Whether it claims to be too long, or has pictures so large that decoding just enough of them
    to see their rate would be expensive."""
    video = main_video(container)
    is_large = video is not None and _pixels(video) * limits.max_frame_rate > limits.max_pixel_rate
    return is_large or stated_seconds(container) > limits.max_seconds


class Frames:
    """Every frame that can be decoded. Damage costs a packet, or the rest of a cut file.

    Afterwards, `damage` is "cut_short", "corrupt" or None.
    """

    def __init__(
        self, container: InputContainer, streams: Sequence[Stream], states_length: bool = False
    ) -> None:
        self._states_length = states_length
        self.container, self._streams = container, list(streams)
        self._ends: dict[int, int] = {}  # by stream, in its own ticks
        self.damage: str | None = None

    def packets(self) -> Iterator[Any]:
        """Without the empty ones that only flush a decoder."""
        is_torn = False
        try:
            for packet in self.container.demux(*self._streams) if self._streams else ():
                check_deadline()
                if packet.size:
                    # Without a stated length, FFmpeg reads raw samples until a read comes up short.
                    is_torn, index = packet.is_corrupt and self._states_length, packet.stream_index
                    end = (packet.pts or packet.dts or 0) + (packet.duration or 0)
                    self._ends[index] = max(self._ends.get(index, end), end)
                    self.damage = "corrupt" if is_torn else self.damage
                    yield packet
        except (av.FFmpegError, IndexError) as error:  # IndexError: a stream that began mid-file
            logger.info("the recording ends in damaged data: %s", error)
            is_torn = True
        if is_torn or (self._states_length and self._ends_early()):
            self.damage = "cut_short"

    def _ends_early(self) -> bool:
        """Formats differ in whether a duration counts from zero or from the start."""
        ends, start = [], min(origin(self.container), 0)
        for stream in self._streams:
            tick = float(stream.time_base or 0)
            ends.append(self._ends.get(stream.index, 0) * tick - start)
            if stream.duration and stream.duration * tick > ends[-1] + MISSING_SECONDS:
                return True
        whole = stated_seconds(self.container)
        return len(ends) == len(self.container.streams) and whole > max(ends) + MISSING_SECONDS

    def _decoded(self, stream: Any, packet: object) -> list[av.VideoFrame | av.AudioFrame]:
        try:
            frames = list(stream.decode(packet))
        except av.FFmpegError as error:
            logger.info("skipped a damaged %s packet: %s", stream.type, error.strerror)
            self.damage = self.damage or "corrupt"
            return []
        for frame in frames:
            frame.time_base = stream.time_base  # a flush leaves it out
            self.damage = self.damage or ("corrupt" if frame.is_corrupt else None)
        return frames

    def __iter__(self) -> Iterator[av.VideoFrame | av.AudioFrame]:
        for packet in self.packets():
            yield from self._decoded(packet.stream, packet)
        for stream in self._streams:
            yield from self._decoded(stream, None)

    def check_packets(self, limits: Limits) -> None:
        """Apply the limits on length and rate without decoding anything."""
        totals: defaultdict[int, float] = defaultdict(float)
        frames, seconds, last = 0, 0.0, math.inf
        for packet in self.packets():
            stream, tick = packet.stream, float(packet.time_base)
            # One packet that lasts long is a pause, which the clock bridges.
            totals[stream.index] += min((packet.duration or 0) * tick, 1)
            limits.check_time(totals[stream.index] - _PADDING_SECONDS)
            stamp = packet.pts if packet.dts is None else packet.dts
            if stream.type == "video" and stamp is not None:
                ticks = stamp - last if stamp > last else packet.duration or 0  # a clock restarts
                frames, seconds, last = frames + 1, seconds + ticks * tick, stamp
                limits.check_rate(frames, frames * _pixels(stream), seconds)
