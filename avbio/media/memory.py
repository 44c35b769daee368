"""Read a `Recording` that is held in arrays."""

import itertools
import math
from collections.abc import Iterable, Iterator
from numbers import Real

import av
import numpy as np
from numpy.typing import ArrayLike

from avbio.core.arrays import Image, finite_array, positive_integer, rectangular
from avbio.core.errors import InputError
from avbio.core.opencv import cv2
from avbio.media.recording import Limits, Picture, Recording
from avbio.media.soundtrack import Soundtrack, to_mono

_MAX_CHANNELS, _MAX_SAMPLE_RATE = 64, 768_000


def grey_image(image: ArrayLike) -> Image:
    array = rectangular(image, "a frame")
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


def pictures(recording: Recording, limits: Limits) -> Iterator[Picture]:
    if not isinstance(recording.frames, Iterable):
        raise InputError("frames must be an array or a sequence of images")
    times = _frame_times(recording)
    for count, frame in enumerate(recording.frames):
        seconds, grey = next(times, None), grey_image(frame)
        if seconds is None:
            raise InputError(f"there are more frames than the {count} frame_times")
        limits.check_time(seconds)
        limits.check_rate(count, seconds)
        limits.check_size(grey.shape[1], grey.shape[0])
        yield Picture(seconds, grey)
    if recording.frame_times is not None and next(times, None) is not None:
        raise InputError("there are more frame_times than frames")


def add_samples(recording: Recording, soundtrack: Soundtrack, limits: Limits) -> None:
    rate = positive_integer(recording.sample_rate, "sample_rate", least=4000)
    if rate > _MAX_SAMPLE_RATE:
        raise InputError(f"sample_rate can be {_MAX_SAMPLE_RATE} at the most; got {rate}")
    given = rectangular(recording.samples, "samples")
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
    soundtrack.add(frame, 0)
