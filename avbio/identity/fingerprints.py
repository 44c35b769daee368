"""Recognise a soundtrack that was heard before, from hashes that do not hold its speech.

A fingerprint is 64 bits for each fifth of a second: the signs of fixed random projections of the
sound's fine detail. Its level and slow spectral shape are removed before that.
"""

import hashlib
import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from avbio._native.products import matmul
from avbio.core.arrays import Flags, Floats, moving_average, unit_rows
from avbio.core.forks import cached_property
from avbio.features.activity import near_speech
from avbio.features.detail import WINDOW_FRAMES, WINDOW_SHAPE, detail_windows, flattened
from avbio.features.encoder_inputs import MEL_RATE, relative_mel_power, voice_bands
from avbio.media import SAMPLE_RATE

_BITS = 64
_SLOT_FRAMES = 20
_PROBE_EVERY = 2  # frames: a trimmed copy can start anywhere
_MOST_SECONDS = 600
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


@dataclass(frozen=True, eq=False)
class Soundprint:
    """A recording's own fingerprint, and its comparison with stored ones.

    Only speech counts: a chime can be in every recording, and silence can pad a replay.
    """

    samples: Floats
    speaking: Flags
    rate: int  # of `speaking`

    @cached_property
    def _projections(self) -> Floats:
        """A unit row for every _PROBE_EVERY frames near speech, and zeros where there is none."""
        near = np.flatnonzero(near_speech(self.speaking, self.rate))[: _MOST_SECONDS * self.rate]
        step = SAMPLE_RATE // self.rate
        rows = np.pad(self.samples, (0, step))[: len(self.speaking) * step].reshape(-1, step)
        if len(near) < self.rate // 2:
            return np.empty((0, _BITS), np.float32)
        windows = detail_windows(voice_bands(relative_mel_power(rows[near].ravel())))
        spoken = moving_average(self.speaking[near].repeat(MEL_RATE // self.rate), WINDOW_FRAMES)
        wanted = spoken[WINDOW_FRAMES // 2 :][: len(windows) : _PROBE_EVERY, None] >= 0.5
        return unit_rows(matmul(flattened(windows[::_PROBE_EVERY]), _directions())) * wanted

    def fingerprint(self) -> bytes:
        return np.packbits(self._projections[:: _SLOT_FRAMES // _PROBE_EVERY] > 0).tobytes()

    def evidence_of_copy(self, stored: bytes) -> float:
        """The best run of consecutive slots, at any alignment, in fingerprints laid end to end."""
        slots, probe = _signs(stored), self._projections
        slots *= (slots.max(axis=1, keepdims=True, initial=-1) > 0) / np.float32(math.sqrt(_BITS))
        phases = _SLOT_FRAMES // _PROBE_EVERY
        # A last column takes chance off each agreement, unless either side is a pause.
        slots = np.column_stack([slots, slots[:, 0] != 0])
        probe = np.column_stack([probe, probe.any(axis=1) * np.float32(-_CHANCE_AGREEMENT)])
        runs, best = np.zeros((phases, len(slots) + 1), np.float32), 0.0
        for first in range(0, len(probe) - phases + 1, phases):
            agreement = probe[first : first + phases] @ slots.T  # BLAS suits so wide a product
            agreement += runs[:, :-1]
            np.maximum(agreement, 0, out=runs[:, 1:])
            best = max(best, float(runs.max()))
        return best

    def repeats(self, stored: bytes) -> bool:
        return self.evidence_of_copy(stored) >= _COPY_EVIDENCE
