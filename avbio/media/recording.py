"""The plain data that goes into the reader and comes out of it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Real

from numpy.typing import ArrayLike

from avbio.core.arrays import Floats, Image
from avbio.core.errors import InputError, LimitError

SAMPLE_RATE = 16_000
LEAST_SAMPLE_RATE = 4000


@dataclass(frozen=True)
class Limits:
    """The largest recording that is read. They are checked on what is decoded, not on headers."""

    max_seconds: float = 2 * 3600
    max_pixels: int = 8192 * 6144
    max_frame_rate: float = 500
    max_faces: int = 16
    max_pixel_rate: float = 8192 * 4320 * 60  # a second: 8K at 60 frames, or 4K at 240
    max_sample_rate: float = 768_000

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not isinstance(value, Real) or not float(value) > 0:
                raise InputError(f"{name} must be a positive number; got {value!r}")

    def check_time(self, seconds: float) -> None:
        if seconds > self.max_seconds:
            raise LimitError(f"the recording is longer than max_seconds={self.max_seconds:g}")

    def check_size(self, width: int, height: int) -> None:
        if width * height > self.max_pixels:
            raise LimitError(f"a {width}x{height} picture is past max_pixels={self.max_pixels}")

    def check_rate(self, frames: int, pixels: int, seconds: float) -> None:
        """Of all the frames up to that time, and all their pixels."""
        if frames > self.max_frame_rate * (seconds + 1):
            raise LimitError(f"the video is faster than max_frame_rate={self.max_frame_rate:g}")
        if pixels > self.max_pixel_rate * (seconds + 1):
            raise LimitError(
                f"the video has more pixels a second than max_pixel_rate={self.max_pixel_rate:.0f}"
            )

    def check_sample_rate(self, rate: int) -> None:
        if rate > self.max_sample_rate:
            raise LimitError(f"{rate} Hz is past max_sample_rate={self.max_sample_rate:.0f}")
        if rate < LEAST_SAMPLE_RATE:
            raise LimitError(f"a sample rate of {rate} Hz is under {LEAST_SAMPLE_RATE}, the least")


def checked_limits(limits: Limits | None) -> Limits:
    if not isinstance(limits, Limits | None):
        raise InputError(f"limits must be an avbio.Limits; got {limits!r}")
    return limits or Limits()


@dataclass(frozen=True, kw_only=True, eq=False)
class Recording:
    """Frames and samples that are already in memory. Both start at time zero.

    frames: uint8 images, each (height, width) grey or (height, width, 3) RGB.
    frame_rate, frame_times: frames a second, or each frame's time in seconds.
    samples: (n,) or (n, channels); floats from -1 to 1, or int16.
    """

    frames: Iterable[ArrayLike] | None = None
    frame_rate: float | None = None
    frame_times: ArrayLike | None = None
    samples: ArrayLike | None = None
    sample_rate: int | None = None


@dataclass(frozen=True, eq=False)
class Picture:
    """One upright frame with square pixels. `grey` may be a view into the decoder's memory."""

    seconds: float
    grey: Image
    to_colour: Callable[[], Image] | None = None

    def colour(self) -> Image:
        """(height, width, 3) RGB. It is converted only now."""
        return self.to_colour() if self.to_colour else self.grey[..., None].repeat(3, axis=2)


@dataclass(frozen=True, eq=False)
class SoundPiece:
    """Mono float32 samples at SAMPLE_RATE."""

    start: int  # in samples, on the pictures' clock
    samples: Floats


Part = Picture | SoundPiece


@dataclass(frozen=True, eq=False)
class Sound:
    """Mono float32 samples at SAMPLE_RATE. The first is at time zero on the pictures' clock."""

    samples: Floats

    @property
    def seconds(self) -> float:
        return len(self.samples) / SAMPLE_RATE
