"""Decode a container's main picture and sound onto one clock."""

import logging
from collections.abc import Iterator
from typing import Any, cast

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from avbio.arrays import Image
from avbio.media.recording import Limits, Picture
from avbio.media.soundtrack import Soundtrack

logger = logging.getLogger(__name__)

# Pixel formats whose first plane is 8-bit luma, which is read in place.
_LUMA_FIRST = {"nv12", "nv21", "gray"} | {
    f"{family}{sampling}p" for family in ("yuv", "yuvj", "yuva") for sampling in (420, 422, 444)
}
# A step back longer than this is a restarted clock, as in joined broadcast files.
_RESTART_SECONDS = 1.0


def main_video(container: InputContainer) -> av.VideoStream | None:
    """The track that a player would show: never cover art, then the default, then the largest."""
    streams = [
        stream
        for stream in container.streams.video
        if stream.codec_context is not None and not stream.disposition & Disposition.attached_pic
    ]
    return max(streams, key=lambda s: (_is_default(s), s.width * s.height), default=None)


def main_audio(container: InputContainer) -> av.AudioStream | None:
    streams = [stream for stream in container.streams.audio if stream.codec_context is not None]
    return max(streams, key=_is_default, default=None)


def _is_default(stream: av.VideoStream | av.AudioStream) -> bool:
    return bool(stream.disposition & Disposition.default)


class _Clock:
    """Turns one stream's timestamps into seconds from the start of the recording."""

    def __init__(self, origins: list[float]) -> None:
        self._origins = origins  # shared, so that both streams bridge a restart alike
        self._restarts = 0
        self._expected = 0.0

    def place(self, stamp: float | None, duration: float) -> float:
        seconds = self._expected if stamp is None else stamp - self._origins[self._restarts]
        if stamp is not None and self._expected > 0 and seconds < self._expected - _RESTART_SECONDS:
            self._restarts += 1
            if self._restarts == len(self._origins):
                self._origins.append(stamp - self._expected)
            seconds = stamp - self._origins[self._restarts]
        self._expected = seconds + duration
        return seconds


def upright_grey(frame: av.VideoFrame, pixel_aspect: float = 1) -> Image:
    turns = round(frame.rotation / 90)
    if frame.format.name not in _LUMA_FIRST or frame.planes[0].line_size < 0:
        frame = frame.reformat(format="gray")
    plane = frame.planes[0]
    grey: Image = np.frombuffer(cast(bytes, plane), np.uint8).reshape(-1, plane.line_size)
    grey = grey[: frame.height, : frame.width]
    if abs(pixel_aspect - 1) > 0.02 and 0.25 <= pixel_aspect <= 4:
        grey = cv2.resize(grey, (max(round(frame.width * pixel_aspect), 1), frame.height))
    return np.rot90(grey, turns) if turns else grey


def origin(container: InputContainer) -> float:
    """The timestamp, in seconds, that counts as time zero."""
    return (container.start_time or 0) / av.time_base


def frames(
    container: InputContainer, streams: list[av.VideoStream | av.AudioStream]
) -> Iterator[av.VideoFrame | av.AudioFrame]:
    """Every frame that can be decoded. Damage costs a packet, or the rest of a cut file."""

    def decoded(stream: Any, packet: object) -> list[av.VideoFrame | av.AudioFrame]:
        try:
            return list(stream.decode(packet))
        except av.FFmpegError as error:
            logger.info("skipped a damaged %s packet: %s", stream.type, error.strerror)
            return []

    try:
        for packet in container.demux(streams):
            yield from decoded(packet.stream, packet)
    except (av.FFmpegError, IndexError) as error:  # IndexError: a stream that began mid-file
        logger.info("the recording ends in damaged data: %s", error)
        for stream in streams:
            yield from decoded(stream, None)


def decode(
    container: InputContainer,
    video: av.VideoStream | None,
    audio: av.AudioStream | None,
    soundtrack: Soundtrack,
    limits: Limits,
    threads: int,
) -> Iterator[Picture]:
    """Yield `video`'s pictures in time order, while `audio` goes into `soundtrack`."""
    origins = [origin(container)]
    picture_clock, sound_clock = _Clock(origins), _Clock(origins)
    frame_seconds, pixel_aspect = 1 / 30, 1.0
    if video is not None:
        limits.check_size(video.width, video.height)
        video.thread_type = "AUTO"
        video.codec_context.thread_count = threads
        video.codec_context.options = {"max_pixels": str(min(limits.max_pixels * 2, 2**31 - 1))}
        frame_seconds = 1 / float(video.guessed_rate or 30)
        pixel_aspect = float(video.sample_aspect_ratio or 1)
    count, latest, heard = 0, -np.inf, 0.0
    for frame in frames(container, [stream for stream in (video, audio) if stream is not None]):
        if isinstance(frame, av.AudioFrame):
            duration = frame.samples / frame.sample_rate
            seconds = sound_clock.place(frame.time, duration)
            heard += duration
            limits.check_time(max(seconds, heard))
            soundtrack.add(frame, seconds)
            continue
        seconds = picture_clock.place(frame.time, frame_seconds)
        count += 1
        limits.check_time(seconds)
        limits.check_size(frame.width, frame.height)
        limits.check_rate(count, max(seconds, latest, 0))
        if seconds > latest:
            latest = seconds
            yield Picture(seconds, upright_grey(frame, pixel_aspect))
