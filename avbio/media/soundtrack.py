"""Lay pieces of sound on the recording's clock, without storing long silences."""

import numpy as np

from avbio.core.arrays import Floats
from avbio.core.buffers import extended
from avbio.media.gaps import Shortening
from avbio.media.recording import SAMPLE_RATE, Sound, SoundPiece

# This much silence is stored, so that an ordinary recording is one stretch and needs no copy.
_STORED_SILENCE = 30 * SAMPLE_RATE
_SAMPLE_BYTES = 4


class Soundtrack:
    """Where pieces overlap, the earlier one stays."""

    def __init__(self) -> None:
        self._samples = bytearray()  # of float32; unlike an array, it grows in place
        self._stretches = [[0, 0]]  # each one's start and end on the clock, in samples
        self._end, self._silence_left = 0, _STORED_SILENCE

    def add(self, piece: SoundPiece) -> None:
        start = max(piece.start, self._end)
        samples = piece.samples[start - piece.start :]
        if not len(samples):
            return
        self._end = start + len(samples)
        if not samples.any():
            return
        gap = start - self._stretches[-1][1]
        if gap > self._silence_left:
            self._stretches.append([start, start])
        elif gap:
            self._silence_left -= gap
            self._samples = extended(self._samples, bytes(gap * _SAMPLE_BYTES))
        self._samples = extended(self._samples, samples.tobytes())
        self._stretches[-1][1] = self._end

    def between(self, first: int, last: int) -> Sound:
        """By those samples' places on the clock."""
        stored, place = np.frombuffer(self._samples, np.float32), 0
        samples = np.zeros(last - first, np.float32)
        for start, end in self._stretches:
            if (low := max(start, first)) < (high := min(end, last)):
                samples[low - first : high - first] = stored[place + low - start :][: high - low]
            place += end - start
        return Sound(samples)

    def forget(self, first: int) -> None:
        """What comes before that place."""
        count = sum(min(end, first) - start for start, end in self._stretches if start < first)
        self._samples = self._samples[count * _SAMPLE_BYTES :]
        kept = [[max(start, first), end] for start, end in self._stretches if end > first]
        self._stretches, self._end = kept or [[first, first]], max(self._end, first)

    def laid_out(self, frame_times: Floats) -> tuple[Sound, Shortening]:
        """The sound so far, and what was done to the clock that it shares with those frames."""
        stored = np.frombuffer(self._samples, np.float32)
        spans = np.array([*self._stretches, [self._end, self._end]])
        shortening = Shortening.of(
            spans[: len(spans) if self._end else 0] / SAMPLE_RATE, frame_times
        )
        if len(stored) == self._end:
            return Sound(stored), shortening
        starts = (shortening(spans[:, 0] / SAMPLE_RATE) * SAMPLE_RATE).round().astype(int)
        lengths = spans[:, 1] - spans[:, 0]
        samples = np.zeros((starts + lengths).max(), np.float32)
        for start, part in zip(starts, np.split(stored, lengths.cumsum()[:-1]), strict=True):
            samples[start : start + len(part)] = part
        return Sound(samples), shortening
