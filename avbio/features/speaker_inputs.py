"""What the default voice expert is fed, in training and in use."""

from typing import NamedTuple

import numpy as np

from avbio._native.products import matmul
from avbio.core.arrays import Floats
from avbio.features.activity import speech_probability
from avbio.features.dynamics import derivative
from avbio.features.spectrum import Framing, dct_basis, loud_level, mel_power

SPEAKER_BANDS = 64
_FRAMING = Framing(length=480, hop=160)
_FLOOR = 2e-6  # relative to the loud frames
_LEAST_SPEECH_PROBABILITY = 0.1


def speaker_bands(samples: Floats) -> Floats:
    """(frames, SPEAKER_BANDS) log mel power, 100 frames a second, without the pauses."""
    power = mel_power(samples, _FRAMING, SPEAKER_BANDS, low_hz=50)
    spoken = speech_probability(power) >= _LEAST_SPEECH_PROBABILITY
    bands: Floats = np.log(
        power[spoken if spoken.any() else slice(None)] / loud_level(power) + _FLOOR
    )
    return bands


class Cepstra(NamedTuple):
    """A way to turn `speaker_bands` into frames for a mixture."""

    size: int
    slopes: int  # how many of them also give their slope
    centred: bool  # without their mean, which is partly the channel and partly the voice

    def __call__(self, bands: Floats) -> Floats:
        values = matmul(bands, dct_basis(SPEAKER_BANDS)[: self.size].T)
        return np.hstack(
            [values - self.centred * values.mean(axis=0), derivative(values[:, : self.slopes])]
        )
