"""What the learned lip and voice encoders are fed, in training and in use."""

import numpy as np

from avbio._native.products import matmul
from avbio.core.arrays import Floats, moving_average
from avbio.features.spectrum import Framing, loud_level, mel_power, total_power

LIP_RATE = 25
LIP_PIXELS = 40
LIP_CONTEXT = 5  # the most frames each side that an embedding sees
MOUTH = np.s_[..., 10:50, 10:50]  # the middle of a track's crops

MEL_RATE = 100
MEL_BANDS = 40
VOICE_RATE = 50
VOICE_CONTEXT = 16  # mel frames each side that an embedding sees

_FRAMING = Framing(length=400, hop=160)
_MEL_FLOOR = 1e-6  # relative to the loud frames
_AUDIBLE = 1 / 30  # frames with this share of the loud ones' power count fully in the mean


def relative_mel_power(samples: Floats) -> Floats:
    """(frames, MEL_BANDS) at MEL_RATE, scaled so that loud frames sum to 1."""
    power = mel_power(samples, _FRAMING, MEL_BANDS)
    power /= loud_level(power)
    return power


def loudness(power: Floats) -> Floats:
    """At VOICE_RATE, from `relative_mel_power`: an amplitude, about 1 where it is loud."""
    smooth = moving_average(total_power(power), 3)[:: MEL_RATE // VOICE_RATE]
    amplitude: Floats = np.sqrt(smooth.clip(0))
    return amplitude


def voice_bands(power: Floats, whole: Floats | None = None) -> Floats:
    """Logarithms of relative mel power, less their mean: the microphone's colour. That is taken
    from `whole`, if the power is only a part of a recording."""
    logs = np.log(power + np.float32(_MEL_FLOOR))
    all_logs = logs if whole is None else np.log(whole + np.float32(_MEL_FLOOR))
    weights = np.minimum(total_power(power if whole is None else whole) / _AUDIBLE, 1) + 1e-6
    bands: Floats = (logs - matmul(weights, all_logs) / weights.sum()) / 3
    return bands


def plain_bands(power: Floats) -> Floats:
    """Logarithms of relative mel power. Unlike `voice_bands`, one part of a recording changes only
    the level of another."""
    bands: Floats = np.log(power + np.float32(_MEL_FLOOR)) / 3 + 2.5
    return bands
