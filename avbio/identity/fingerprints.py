"""Recognise a soundtrack that was heard before, from hashes that do not hold its speech.

A fingerprint is 64 bits for each fifth of a second: the signs of fixed random projections of the
sound's fine detail. The pitch, the loudness and the slow spectral shape are removed before that.
"""

import hashlib
import math
from functools import cache

import numpy as np

from avbio.arrays import Flags, Floats, moving_average, unit_rows
from avbio.features.detail import WINDOW_FRAMES, WINDOW_SHAPE, detail_windows, flattened
from avbio.features.encoder_inputs import MEL_RATE, relative_mel_power, voice_bands

_BITS = 64
_SLOT_FRAMES = 20
_PROBE_EVERY = 2  # frames: a trimmed copy can start anywhere
_AUDIBLE_POWER = 0.02
_STORED_SECONDS, _COMPARED_SECONDS = 600, 60
# A slot of an exact copy agrees by 0.8, and an unrelated one by 0, give or take 0.125. A run of
# slots counts what they agree by beyond the first number, and is a copy once that is the second.
_CHANCE_AGREEMENT = 0.36
_COPY_EVIDENCE = 0.9


@cache
def _directions() -> Floats:
    """From a hash, since a random generator's stream may change between NumPy's releases."""
    digest = hashlib.shake_128(b"avbio fingerprint 1").digest(math.prod(WINDOW_SHAPE) * _BITS // 8)
    return _signs(digest)


def _signs(packed: bytes) -> Floats:
    bits = np.unpackbits(np.frombuffer(packed, np.uint8, len(packed) // 8 * 8)).reshape(-1, _BITS)
    return bits.astype(np.float32) * 2 - 1


class Soundprint:
    """A recording's own fingerprint, and its comparison with stored ones."""

    def __init__(self, samples: Floats) -> None:
        power = relative_mel_power(samples)
        level = moving_average(power.sum(axis=1), WINDOW_FRAMES)[WINDOW_FRAMES // 2 :]
        windows = detail_windows(voice_bands(power))
        audible: Flags = level[: len(windows)] > _AUDIBLE_POWER
        first = int(audible.argmax()) if audible.any() else 0
        self._windows, self._audible = windows[first:], audible[first:]

    def _projections(self, seconds: int, every: int) -> Floats:
        """Unit rows, and zeros for silence."""
        chosen = slice(0, seconds * MEL_RATE, every)
        return (
            unit_rows(flattened(self._windows[chosen]) @ _directions())
            * self._audible[chosen, None]
        )

    def fingerprint(self) -> bytes:
        return np.packbits(self._projections(_STORED_SECONDS, _SLOT_FRAMES) > 0).tobytes()

    def evidence_of_copy(self, stored: bytes) -> float:
        """The best run of consecutive slots, at any alignment, in fingerprints laid end to end."""
        slots, probe = _signs(stored), self._projections(_COMPARED_SECONDS, _PROBE_EVERY)
        slots *= (slots.max(axis=1, keepdims=True, initial=-1) > 0) / np.float32(math.sqrt(_BITS))
        phases = _SLOT_FRAMES // _PROBE_EVERY
        runs, best = np.zeros((phases, len(slots) + 1), np.float32), 0.0
        for first in range(0, len(probe) - phases + 1, phases):
            agreement = probe[first : first + phases] @ slots.T
            agreement -= np.float32(_CHANCE_AGREEMENT) * (agreement != 0)  # a pause costs nothing
            runs[:, 1:] = np.maximum(runs[:, :-1] + agreement, 0)
            best = max(best, float(runs.max()))
        return best

    def repeats(self, stored: bytes) -> bool:
        return self.evidence_of_copy(stored) >= _COPY_EVIDENCE
