"""Read a `Recording` that is held in arrays."""

import itertools
import math
from collections.abc import Iterable, Iterator
from functools import partial
from numbers import Real

import av
import numpy as np
from numpy.typing import ArrayLike

from avbio.core.arrays import Image, finite_array, positive_integer, rectangular
from avbio.core.errors import InputError
from avbio.core.opencv import cv2
from avbio.media.recording import LEAST_SAMPLE_RATE, Limits, Picture, Recording, SoundPiece
from avbio.media.resampling import Resampler, to_mono

_MAX_CHANNELS = 64


def _rgb(array: Image) -> Image:
    return array[..., :3]


def _grey_image(array: Image) -> Image:
    if array.dtype != np.uint8:
        raise InputError(f"a frame must be uint8, from 0 to 255; got dtype {array.dtype}")
    if array.size and array.ndim == 2:
        return array
    if array.size and array.ndim == 3 and array.shape[2] in (1, 3, 4):
        return array[..., 0] if array.shape[2] == 1 else cv2.cvtColor(array, cv2.COLOR_RGB2GRAY)
    raise InputError(f"a frame must be (height, width) or (height, width, 3); got {array.shape}")


def _frame_times(recording: Recording) -> Iterator[float]:
    rate = recording.frame_rate
    if (rate is None) == (recording.frame_times is None):
        raise InputError("frames need either frame_rate or frame_times")
    if recording.frame_times is not None:
        times = finite_array(recording.frame_times, "frame_times", (None,))
        if times[0] < 0 or (np.diff(times) <= 0).any():
            raise InputError("frame_times must increase, from zero or later")
        return map(float, times)
    if not isinstance(rate, Real) or not 0 < float(rate) < math.inf:
        raise InputError(f"frame_rate must be a positive number; got {rate!r}")
    return (index / float(rate) for index in itertools.count())


def picture_of(frame: ArrayLike, seconds: float, limits: Limits) -> Picture:
    image = rectangular(frame, "a frame")
    grey = _grey_image(image)
    limits.check_time(seconds)
    limits.check_size(grey.shape[1], grey.shape[0])
    return Picture(seconds, grey, partial(_rgb, image) if image.size > grey.size else None)


def pictures(recording: Recording, limits: Limits) -> Iterator[Picture]:
    if not isinstance(recording.frames, Iterable):
        raise InputError("frames must be an array or a sequence of images")
    times, pixels = _frame_times(recording), 0
    for count, frame in enumerate(recording.frames):
        if (seconds := next(times, None)) is None:
            raise InputError(f"there are more frames than the {count} frame_times")
        picture = picture_of(frame, seconds, limits)
        pixels += picture.grey.size
        limits.check_rate(count, pixels, seconds)
        yield picture
    if recording.frame_times is not None and next(times, None) is not None:
        raise InputError("there are more frame_times than frames")


def sound_frame(values: ArrayLike | None, sample_rate: int | None, limits: Limits) -> av.AudioFrame:
    rate = positive_integer(sample_rate, "sample_rate", least=LEAST_SAMPLE_RATE)
    if rate > limits.max_sample_rate:
        raise InputError(f"sample_rate can be {limits.max_sample_rate:.0f} at the most; got {rate}")
    given = rectangular(values, "samples")
    samples = finite_array(given[:, None] if given.ndim == 1 else given, "samples", (None, None))
    if samples.shape[1] > _MAX_CHANNELS:
        raise InputError(f"samples must be (n,) or (n, channels); got {given.shape}")
    if given.dtype == np.int16:
        samples = samples / 32768
    elif given.dtype.kind != "f" or np.abs(samples).max() > 16:
        raise InputError("samples must be floats from -1 to 1, or int16")
    limits.check_time(len(samples) / rate)
    mono = np.ascontiguousarray(to_mono(samples), np.float32)
    frame = av.AudioFrame.from_ndarray(mono[None], "flt", "mono")
    frame.sample_rate = rate
    return frame


def pieces(recording: Recording, limits: Limits) -> Iterator[SoundPiece]:
    resampler = Resampler()
    yield from resampler.add(sound_frame(recording.samples, recording.sample_rate, limits), 0)
    yield from resampler.drain()
