"""Recognise a soundtrack that was heard before, from hashes that do not hold its speech.

A fingerprint is 64 bits for each fifth of a second: the signs of fixed random projections of the
sound's fine detail. Its level and slow spectral shape are removed before that.
"""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np

from avbio._native import fastest
from avbio._native.products import matmul
from avbio.core.arrays import Flags, Floats, Image, moving_average, unit_rows
from avbio.core.forks import cached_property
from avbio.core.opencv import cv2
from avbio.features.activity import near_speech
from avbio.features.detail import WINDOW_FRAMES, WINDOW_SHAPE, detail_windows, flattened
from avbio.features.encoder_inputs import MEL_RATE, relative_mel_power, voice_bands
from avbio.media import SAMPLE_RATE

_BITS = 64
_SLOT_FRAMES = 20
_PROBE_EVERY = 2  # frames: a trimmed copy can start anywhere
_MOST_SECONDS = 600
_PHASES, _HOP = _SLOT_FRAMES // _PROBE_EVERY, SAMPLE_RATE // MEL_RATE
# A slot of an exact copy agrees by 0.8, and an unrelated one by 0, give or take 0.125. A run of
# slots counts what they agree by beyond the first number, and is a copy once that is the second.
_PLAIN = (0.36, 0.9), (0.18, 1.9)  # a short, clear copy; and a long one in noise
_DISGUISED = 0.33, 1.3
# A copy is still found at 3% from one of these. They are tried on one stretch, to save time.
_SPEEDS = 1.052 ** np.array([-4, -3, -2, -1, 1, 2, 3, 3.7])
_DISGUISED_FRAMES = 240


@cache
def _directions() -> Floats:
    """From a hash, since a random generator's stream may change between NumPy's releases."""
    digest = hashlib.shake_128(b"avbio fingerprint 1").digest(math.prod(WINDOW_SHAPE) * _BITS // 8)
    return _signs(digest)


def _signs(packed: bytes) -> Floats:
    bits = np.unpackbits(np.frombuffer(packed, np.uint8, len(packed) // 8 * 8)).reshape(-1, _BITS)
    return bits.astype(np.float32) * 2 - 1


@dataclass(frozen=True, eq=False)
class Soundprint:
    """A recording's own fingerprint, and its comparison with stored ones.

    Only speech counts: a chime can be in every recording, and silence can pad a replay.
    """

    samples: Floats
    speaking: Flags
    rate: int  # of `speaking`

    @cached_property
    def _heard(self) -> tuple[Floats, Flags]:
        """The samples near speech, and whether each of their mel frames is speech."""
        near = np.flatnonzero(near_speech(self.speaking, self.rate))[: _MOST_SECONDS * self.rate]
        step = SAMPLE_RATE // self.rate
        rows = np.pad(self.samples, (0, step))[: len(self.speaking) * step].reshape(-1, step)
        return rows[near].ravel(), self.speaking[near].repeat(MEL_RATE // self.rate)

    @cached_property
    def _projections(self) -> Floats:
        samples, speaking = self._heard
        if len(speaking) < MEL_RATE // 2:
            return np.empty((0, _BITS), np.float32)
        return _projected(_bands(samples), speaking)

    def fingerprint(self) -> bytes:
        return np.packbits(self._projections[::_PHASES] > 0).tobytes()

    def _restored(self, frames: int) -> Iterator[Floats]:
        """The projections of its most spoken `frames`, with each disguise undone."""
        samples, speaking = self._heard
        first = int(np.convolve(speaking, np.ones(min(frames, len(speaking))), "valid").argmax())
        speaking, samples = speaking[first:][:frames], samples[first * _HOP :][: frames * _HOP]
        bands = _bands(samples)
        yield _projected(_bands(samples[::-1]), speaking[::-1])
        for speed in _SPEEDS:
            slowed = _stretched(samples, speed)
            spoken = _stretched(speaking.astype(np.float32), speed)
            yield _projected(_bands(slowed), spoken)  # as a tape is, with its pitch
            yield _projected(_stretched(bands, speed), spoken)  # as a player does, without

    def evidence_of_copy(self, stored: bytes) -> float:
        """In fingerprints that are laid end to end. From 1 on, it is a copy."""
        slots = np.frombuffer(stored, np.uint8, len(stored) // 8 * 8).reshape(-1, 8)
        if not len(slots) or not len(self._projections):
            return 0
        plain = [(self._projections, *each) for each in _PLAIN]
        disguised = [(each, *_DISGUISED) for each in self._restored(_DISGUISED_FRAMES)]
        return max(_best_run(tests, slots) for tests in (plain, disguised))

    def repeats(self, stored: bytes) -> bool:
        return self.evidence_of_copy(stored) >= 1


def _bands(samples: Floats) -> Floats:
    return voice_bands(relative_mel_power(samples))


def _stretched(rows: Floats, factor: float) -> Floats:
    table = np.ascontiguousarray(rows, np.float32).reshape(len(rows), -1)
    size = table.shape[1], round(factor * len(rows))
    if rows.ndim == 1:
        return np.ravel(cv2.resize(table.T, size[::-1], interpolation=cv2.INTER_CUBIC))
    return np.asarray(cv2.resize(table, size))


def _projected(bands: Floats, speaking: Flags | Floats) -> Floats:
    """A unit row for every _PROBE_EVERY frames of speech, and zeros where there is none."""
    windows = detail_windows(bands)[::_PROBE_EVERY]
    spoken = moving_average(speaking, WINDOW_FRAMES)[WINDOW_FRAMES // 2 :: _PROBE_EVERY]
    wanted = spoken[: len(windows), None] >= 0.5
    rows: Floats = unit_rows(matmul(flattened(windows), _directions())) * wanted
    return rows


def _best_run(tests: list[tuple[Floats, float, float]], slots: Image) -> float:
    """The most that consecutive slots agree by beyond chance, at any alignment, as a share of what
    is needed. Each test is a probe's projections, its chance and what it needs."""
    kernels, steps = fastest(), max(len(probe) for probe, *_ in tests) // _PHASES
    count = _PHASES * len(tests)
    probes = np.zeros((steps, _BITS + 1, count + -count % kernels.lanes), np.float32)
    for place, (probe, chance, needed) in enumerate(tests):
        # A pause agrees by nothing, and has no chance taken off.
        rows = np.column_stack([probe / math.sqrt(_BITS), probe.any(axis=1) * -chance]) / needed
        rows = rows[: len(rows) // _PHASES * _PHASES].reshape(-1, _PHASES, _BITS + 1)
        probes[: len(rows), :, place * _PHASES :][..., :_PHASES] = rows.swapaxes(1, 2)
    best, found = 0.0, np.zeros(kernels.lanes, np.float32)
    for first in range(0, count if steps else 0, kernels.lanes):
        kernels.best_runs(
            np.ascontiguousarray(probes[..., first:][..., : kernels.lanes]), slots, found
        )
        best = max(best, float(found.max()))
    return best
