"""Frames, samples or a recorder's chunks, as they come, become parts on one clock."""

import math
from collections.abc import Iterator
from numbers import Real

from numpy.typing import ArrayLike

from avbio.core.arrays import rectangular
from avbio.core.errors import InputError
from avbio.media import memory
from avbio.media.chunks import ChunkDecoder
from avbio.media.recording import Limits, Part, checked_limits
from avbio.media.resampling import Resampler

_LATEST_START_SECONDS = 600  # a first frame that is later than this has another clock's time


class Feed:
    """Arrays have no limit of length by default. Chunks have a file's, since FFmpeg's index of
    them grows."""

    def __init__(self, limits: Limits | None) -> None:
        self._chunk_limits = checked_limits(limits)
        self._limits = limits or Limits(max_seconds=math.inf)
        self._chunks: ChunkDecoder | None = None
        self._resampler = Resampler(is_live=True)
        self._frames, self._pixels, self._latest, self._heard = 0, 0, -math.inf, 0.0

    @property
    def has_ended(self) -> bool:
        """Chunks can end by themselves, in data that cannot be read."""
        return self._chunks is not None and self._chunks.has_ended

    @property
    def damage(self) -> str | None:
        return "corrupt" if self._chunks and self._chunks.is_corrupt else None

    def _refuse_mixture(self, is_mixed: object) -> None:
        if is_mixed:
            raise InputError("a session takes either chunks, or frames and sound; not both")

    def frame(self, image: ArrayLike, seconds: float) -> Iterator[Part]:
        """One from before the sound's start, or no later than the last, is dropped."""
        self._refuse_mixture(self._chunks)
        if not isinstance(seconds, Real) or not math.isfinite(seconds):
            raise InputError(f"seconds must be a finite number; got {seconds!r}")
        if not self._frames and seconds > self._heard + _LATEST_START_SECONDS:
            raise InputError(f"seconds must count from the first sample of sound; got {seconds!r}")
        picture = memory.picture_of(image, float(seconds), self._limits)
        if picture.seconds >= 0 and picture.seconds > self._latest:
            self._latest, self._pixels = picture.seconds, self._pixels + picture.grey.size
            self._limits.check_rate(self._frames, self._pixels, picture.seconds)
            self._frames += 1
            yield picture

    def sound(self, samples: ArrayLike, sample_rate: int) -> Iterator[Part]:
        self._refuse_mixture(self._chunks)
        if (values := rectangular(samples, "samples")).size:
            frame, start = memory.sound_frame(values, sample_rate, self._limits), self._heard
            self._heard += frame.samples / frame.sample_rate
            self._limits.check_time(self._heard)
            yield from self._resampler.add(frame, start)

    def chunk(self, data: bytes | bytearray | memoryview) -> Iterator[Part]:
        self._refuse_mixture(self._frames or self._heard)
        if not isinstance(data, bytes | bytearray | memoryview):
            raise InputError(f"a chunk must be bytes; got {type(data).__name__}")
        self._chunks = self._chunks or ChunkDecoder(self._chunk_limits)
        return self._chunks.add(bytes(data))

    def rest(self) -> Iterator[Part]:
        return self._chunks.rest() if self._chunks else self._resampler.drain()

    def close(self) -> None:
        if self._chunks:
            self._chunks.close()
