"""The twins paper's voice features: pitch, LPC and MFCC of 23 ms frames that overlap by half."""

from collections.abc import Callable

import numpy as np

from avbio._native import build, fastest
from avbio.core.arrays import Floats
from avbio.core.errors import InputError
from avbio.features.activity import speech_probability
from avbio.features.spectrum import Framing, loud_level, mel_power, mfcc
from avbio.media import SAMPLE_RATE

FRAMING = Framing(length=368, hop=184)
_LEAST_SPEECH_PROBABILITY = 0.4
_LPC_ORDER = 8
_BLOCK_FRAMES = 256

_LOWEST_HZ, _HIGHEST_HZ = 60, 500
# Two periods of a low voice do not fit in 23 ms, so pitch looks wider around the same centres.
_PITCH_FRAMING = Framing(length=640, hop=FRAMING.hop, pre_emphasis=0)
_LEAST_PERIODICITY = 0.5
_OCTAVE_COST = 0.04  # a signal that repeats every period also repeats every two


def lpc(samples: Floats, order: int = _LPC_ORDER, framing: Framing = FRAMING) -> Floats:
    """(frames, order) coefficients that predict a sample from the ones before, nearest first."""
    kernels, count = build("double"), framing.count(samples)  # the equations are ill-conditioned
    moments = np.empty((count, order + 1))
    kernels.autocorrelations(
        framing.framer(kernels, samples, np.hamming(framing.length)), 0, moments
    )
    moments = moments.T.copy()
    # Levinson-Durbin, on all frames at once.
    coefficients, error = np.zeros((order, count)), moments[0] * (1 + 1e-9) + 1e-30
    for step in range(order):
        known = coefficients[:step]
        reflection = (moments[step + 1] - (known * moments[step:0:-1]).sum(axis=0)) / error
        known -= reflection * known[::-1]
        coefficients[step] = reflection
        error *= 1 - reflection**2
    return coefficients.T


def pitch(samples: Floats) -> Floats:
    """(frames,) in hertz, from the peak of the autocorrelation; NaN where there is no clear one."""
    kernels, window = fastest(), np.hanning(_PITCH_FRAMING.length)
    framer = _PITCH_FRAMING.framer(kernels, samples, window, centred=True)
    lags = np.arange(SAMPLE_RATE // _HIGHEST_HZ - 1, SAMPLE_RATE // _LOWEST_HZ + 2)
    taper = np.correlate(np.pad(window, (0, lags[-1])), window).astype(np.float32)
    costs = (_OCTAVE_COST * np.log2(lags[1:-1])).astype(np.float32)
    hertz = np.empty(_PITCH_FRAMING.count(samples))
    for first in range(0, len(hertz), _BLOCK_FRAMES):
        block = np.empty((min(_BLOCK_FRAMES, len(hertz) - first), len(taper)), np.float32)
        kernels.autocorrelations(framer, first, block)
        curves = block[:, lags[0] :] * (taper[0] / taper[lags[0] :])
        curves /= block[:, :1] + np.float32(1e-20)
        before, middle, after = curves[:, :-2], curves[:, 1:-1], curves[:, 2:]
        peaks = np.where((middle > before) & (middle >= after), middle, np.float32(-1))
        best = (peaks - costs).argmax(axis=1)
        left, top, right = (rows[np.arange(len(block)), best] for rows in (before, peaks, after))
        voiced = top >= _LEAST_PERIODICITY
        between = (right - left) / np.where(voiced, 4 * top - 2 * left - 2 * right, np.inf)
        hertz[first : first + _BLOCK_FRAMES] = np.where(
            voiced, SAMPLE_RATE / (lags[best + 1] + between), np.nan
        )
    return hertz


_FEATURES: dict[str, Callable[[Floats, Floats], Floats]] = {
    "pitch": lambda samples, power: pitch(samples)[:, None],
    "lpc": lambda samples, power: lpc(samples),
    "mfcc": lambda samples, power: mfcc(power / loud_level(power)),
}


def speech_features(samples: Floats, feature: str) -> Floats:
    """(frames, D) of "pitch", "lpc" or "mfcc", without the frames that hold no speech."""
    if feature not in _FEATURES:
        raise InputError(
            f"the voice feature must be one of {', '.join(_FEATURES)}; got {feature!r}"
        )
    power = mel_power(samples, FRAMING, bands=26)
    values = _FEATURES[feature](samples, power)
    kept: Floats = values[
        (speech_probability(power) >= _LEAST_SPEECH_PROBABILITY) & ~np.isnan(values[:, 0])
    ]
    return kept
