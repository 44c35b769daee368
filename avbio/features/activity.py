"""Energy-based voice activity."""

import numpy as np

from avbio.core.arrays import Flags, Floats, Integers, moving_average
from avbio.features.spectrum import loud_level

SILENCE, ONSET, SPEECH, POSSIBLE_END, RESUMED = range(5)
_HOLD_FRAMES = 4
# For each state: where it goes below the threshold, above it, and once it has lasted the hold.
_MOVES = (
    (SILENCE, ONSET, SILENCE),
    (SILENCE, ONSET, SPEECH),
    (POSSIBLE_END, SPEECH, SPEECH),
    (POSSIBLE_END, RESUMED, SILENCE),
    (POSSIBLE_END, RESUMED, SPEECH),
)

# Speech stands this far above the quietest frames, and is no further below the loudest.
_ABOVE_NOISE_DECIBELS = 6
_BELOW_LOUD_DECIBELS = 28
_SOFTNESS_DECIBELS = 2
_NARROWBAND_SHARE = 3e-4


def activity_states(signal: Floats) -> Integers:
    """The five states of a detector that thresholds `signal` at its median."""
    states, state, held = np.empty(len(signal), np.intp), SILENCE, 0
    for frame, above in enumerate((signal > np.median(signal)).tolist()):
        following = _MOVES[state][above]
        if following == state and held >= _HOLD_FRAMES:
            following = _MOVES[state][2]
        held = held + 1 if following == state else 1
        states[frame] = state = following
    return states


def speech_probability(power: Floats) -> Floats:
    """(frames,) from (frames, bands) power. It tells sound from pauses, not speech from music."""
    energy = moving_average(power.sum(axis=1), 3) / loud_level(power)
    decibels = 10 * np.log10(np.maximum(energy, 1e-10))
    threshold = max(np.quantile(decibels, 0.05) + _ABOVE_NOISE_DECIBELS, -_BELOW_LOUD_DECIBELS)
    probability: Floats = 0.5 + 0.5 * np.tanh((decibels - threshold) / (2 * _SOFTNESS_DECIBELS))
    return probability


def is_narrowband(power: Floats) -> bool:
    """Whether mel power up to 8 kHz has all but nothing above a telephone's band."""
    totals = power.sum(axis=0)
    return bool(totals[-len(totals) // 7 :].sum() < _NARROWBAND_SHARE * totals.sum())


def is_speech(probability: Floats) -> Flags:
    return probability > 0.5


def near_speech(speaking: Flags, rate: int) -> Flags:
    """Everything but the middle of pauses that last over a second."""
    return moving_average(speaking, rate | 1) > 1e-6
