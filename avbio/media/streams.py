"""Choose a container's streams, and read their frames in spite of damage."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition

from avbio.core.deadlines import check_deadline

logger = logging.getLogger(__name__)

Stream = av.VideoStream | av.AudioStream
_MISSING_SECONDS = 0.5  # a file that ends this much earlier than its header says was cut short


def main_video(container: InputContainer) -> av.VideoStream | None:
    """The track that a player would show: never cover art, then the default, then the largest."""
    streams = [
        stream
        for stream in container.streams.video
        if stream.codec_context is not None and not stream.disposition & Disposition.attached_pic
    ]
    return max(
        streams,
        key=lambda s: (_is_default(s), s.codec_context.width * s.codec_context.height),
        default=None,
    )


def main_audio(container: InputContainer) -> av.AudioStream | None:
    streams = [stream for stream in container.streams.audio if stream.codec_context is not None]
    return max(streams, key=_is_default, default=None)


def _is_default(stream: Stream) -> bool:
    return bool(stream.disposition & Disposition.default)


def origin(container: InputContainer) -> float:
    """The timestamp, in seconds, that counts as time zero."""
    return (container.start_time or 0) / av.time_base


class Frames:
    """Every frame that can be decoded. Damage costs a packet, or the rest of a cut file.

    Afterwards, `damage` is "cut_short", "corrupt" or None.
    """

    def __init__(self, container: InputContainer, streams: Sequence[Stream]) -> None:
        self._container, self._streams = container, list(streams)
        self._ends: dict[int, int] = {}  # by stream, in its own ticks
        self.damage: str | None = None

    def packets(self) -> Iterator[Any]:
        """Without the empty ones that only flush a decoder."""
        is_torn = False
        try:
            for packet in self._container.demux(self._streams):
                check_deadline()
                if packet.size:
                    is_torn, index = packet.is_corrupt, packet.stream.index
                    end = (packet.pts or packet.dts or 0) + (packet.duration or 0)
                    self._ends[index] = max(self._ends.get(index, end), end)
                    self.damage = "corrupt" if is_torn else self.damage
                    yield packet
        except (av.FFmpegError, IndexError) as error:  # IndexError: a stream that began mid-file
            logger.info("the recording ends in damaged data: %s", error)
            is_torn = True
        if is_torn or self._ends_early():
            self.damage = "cut_short"

    def _ends_early(self) -> bool:
        """Formats differ in whether a duration counts from zero or from the start."""
        ends, start = [], min(origin(self._container), 0)
        for stream in self._streams:
            tick = float(stream.time_base or 0)
            ends.append(self._ends.get(stream.index, 0) * tick - start)
            if stream.duration and stream.duration * tick > ends[-1] + _MISSING_SECONDS:
                return True
        whole = (self._container.duration or 0) / av.time_base
        return len(ends) == len(self._container.streams) and whole > max(ends) + _MISSING_SECONDS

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

    def running_seconds(self) -> Iterator[float]:
        """How long each stream has lasted so far, by its packets, without decoding any."""
        totals: defaultdict[int, float] = defaultdict(float)
        for packet in self.packets():
            # One packet that lasts long is a pause, which the clock bridges.
            totals[packet.stream.index] += min((packet.duration or 0) * float(packet.time_base), 1)
            yield totals[packet.stream.index]
