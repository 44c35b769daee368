"""Play a soundtrack along a path of offsets, at its own rate and with all of its channels."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer

from avbio.core.arrays import Floats
from avbio.media.recording import Limits
from avbio.media.resampling import JITTER_SECONDS
from avbio.media.streams import Frames, origin
from avbio.media.timeline import Clock, Timeline
from avbio.media.versions import PLAIN_RESAMPLER

_BLOCK = 1 << 15
_FADE_SECONDS = 0.008  # each side of a step: too short to hear as a gap, too long to click


class Stretch(NamedTuple):
    """From `start` of the picture on, the sound comes from `start + offset`, and runs at `rate`."""

    start: float
    offset: float
    rate: float = 1


class _Source:
    """The samples on the file's clock, with silence in its gaps. It is read forwards only."""

    def __init__(self, container: InputContainer, stream: av.AudioStream) -> None:
        self.rate, self.layout = stream.codec_context.sample_rate, stream.codec_context.layout
        Limits().check_sample_rate(self.rate)
        if self.layout.name.endswith(" channels"):  # a WAV file may not say which they are
            with suppress(ValueError):
                self.layout = av.AudioLayout(f"{len(self.layout.channels)}c")
        self._pieces = self._decoded(container, stream)
        self._held: tuple[int, Floats] | None = next(self._pieces, None)

    def silence(self, count: int) -> Iterator[Floats]:
        for first in range(0, count, _BLOCK):
            yield np.zeros((min(count - first, _BLOCK), len(self.layout.channels)))

    def _decoded(
        self, container: InputContainer, stream: av.AudioStream
    ) -> Iterator[tuple[int, Floats]]:
        clock, rate = Clock[av.AudioFrame](Timeline(origin(container))), self.rate
        frames = (each for each in Frames(container, [stream]) if isinstance(each, av.AudioFrame))
        place, form = None, None
        for frame, seconds in clock.timed((f, f.time, f.samples / f.sample_rate) for f in frames):
            Limits().check_time(seconds)
            if form != (form := (frame.format.name, frame.layout.name, frame.sample_rate)):
                converter = av.AudioResampler("dbl", self.layout, rate, **PLAIN_RESAMPLER)
            if place is None or abs(seconds - place / rate) > JITTER_SECONDS:
                place = round(seconds * rate)
            frame.pts = None
            for part in converter.resample(frame):
                yield place, np.asarray(part.to_ndarray(), float).reshape(part.samples, -1)
                place += part.samples

    def read(self, first: int, end: float) -> Iterator[Floats]:
        """Up to `end`, or with infinity to the last sample."""
        while self._held is not None and first < end:
            place, samples = self._held
            if place > first:
                yield from self.silence(count := int(min(place, end)) - first)
                first += count
            elif len(part := samples[first - place : int(min(end, place + len(samples))) - place]):
                yield part
                first += len(part)
            else:
                self._held = next(self._pieces, None)


def _resampled(blocks: Iterator[Floats], rate: float, channels: int) -> Iterator[Floats]:
    import soxr

    stream = soxr.ResampleStream(rate, 1, channels, "float64", "VHQ")
    for block in blocks:
        yield stream.resample_chunk(block)
    yield stream.resample_chunk(np.zeros((0, channels)), last=True)


def _faded(blocks: Iterator[Floats], count: int, begins: bool, ends: bool) -> Iterator[Floats]:
    """By half a cosine. The last `count` samples are held back until it is known that they are."""
    curve, done, held = np.sin(np.linspace(0, math.pi / 2, count))[:, None] ** 2, 0, None
    for block in blocks:
        if begins and done < count:
            block = block * np.pad(curve[done:], ((0, len(block)), (0, 0)), "edge")[: len(block)]
        done += len(block)
        held = block if held is None else np.concatenate([held, block])
        yield held[:-count]
        held = held[-count:]
    if held is not None:
        yield held * curve[: len(held)][::-1] if ends else held


class Warped:
    """Gives (n, channels) float64 blocks, from time zero of the picture. Sound that a step repeats
    is played once, and silence takes the place of what was lost."""

    def __init__(
        self, container: InputContainer, stream: av.AudioStream, stretches: Sequence[Stretch]
    ) -> None:
        self._source, self._stretches = _Source(container, stream), stretches
        self.rate, self.layout = self._source.rate, self._source.layout

    def __iter__(self) -> Iterator[Floats]:
        source, rate, written, used = self._source, self.rate, 0, 0.0
        ends = [*(each.start for each in self._stretches[1:]), math.inf]
        for number, (stretch, end) in enumerate(zip(self._stretches, ends, strict=True)):
            wanted = (stretch.start + stretch.offset) * rate
            first = round(max(wanted, used))
            last = float(np.round(wanted + (end - stretch.start) * rate * stretch.rate))
            gap = round(stretch.start * rate + (first - wanted) / stretch.rate) - written
            blocks, used = source.read(first, last), max(last, used)
            if stretch.rate != 1:
                blocks = _resampled(blocks, stretch.rate, len(self.layout.channels))
            blocks = _faded(blocks, round(_FADE_SECONDS * rate), number > 0, end < math.inf)
            for block in filter(len, blocks):
                yield from source.silence(gap)  # only if sound follows it
                written, gap = written + max(gap, 0) + len(block), 0
                yield block
