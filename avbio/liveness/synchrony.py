"""The correlation of lip and voice embeddings at each offset, in standard deviations over chance.

A lag counts steps of the voice: positive when the sound comes after the picture.
"""

from dataclasses import dataclass

import numpy as np

from avbio._native.products import matmul
from avbio.core.arrays import Flags, Floats, Integers, moving_average
from avbio.core.forks import cached_property
from avbio.features.activity import is_speech
from avbio.features.encoder_inputs import LIP_RATE, VOICE_RATE
from avbio.liveness.encoders import Lips, Voice

STEPS_PER_FRAME = VOICE_RATE // LIP_RATE
# Slower changes are pose, light and room, not speech.
TREND_SECONDS = 3.0
# The lips move this long before and after speech is heard.
_AROUND_SPEECH_SECONDS = 0.3
# Frames further apart than this are taken to be independent when working out chance.
_MEMORY_FRAMES = 9
_MOST_FFT_VALUES = 1 << 17  # at once, to bound memory


def directions(embeddings: Floats, used: Flags, trend_rows: float) -> Floats:
    """Without their trend, of about unit length, and zero where unused."""
    width, mask = round(trend_rows) | 1, used[:, None]
    trend = moving_average(embeddings * mask, width) / np.maximum(moving_average(mask, width), 1e-3)
    centred = (embeddings - trend) * mask
    energy = np.square(centred).sum(axis=1, keepdims=True)
    # A long embedding is a surer one, but no single frame may outweigh the rest.
    scaled: Floats = centred / np.sqrt((energy + energy.sum() / max(used.sum(), 1)) / 2 + 1e-9)
    return scaled.astype(np.float32)


def _cross_correlation(frames: Floats, steps: Floats, lags: Integers) -> Floats:
    """The sum over t of frames[t] . steps[STEPS_PER_FRAME * t + lag]."""
    spread = np.zeros((STEPS_PER_FRAME * len(frames), frames.shape[1]), np.float32)
    spread[::STEPS_PER_FRAME] = frames
    size = 1 << int(max(len(spread), len(steps)) + np.abs(lags).max()).bit_length()
    width = max(_MOST_FFT_VALUES // size, 1)
    spectrum = sum(
        np.einsum(
            "df,df->f",
            np.fft.rfft(spread.T[first : first + width], size).conj(),
            np.fft.rfft(steps.T[first : first + width], size),
        )
        for first in range(0, steps.shape[1], width)
    )
    sums: Floats = np.fft.irfft(spectrum, size)[lags]
    return sums


def frame_variance(lips: Floats, voice: Floats) -> float:
    """What a frame adds to the variance of the summed products of two independent sequences,
    by Bartlett's formula. Rows of zeros do not count."""
    count, total = min(len(lips), len(voice)), 0.0
    lips, voice = (np.ascontiguousarray(each[:count], np.float32) for each in (lips, voice))
    for lag in range(min(_MEMORY_FRAMES, count)):
        shared = np.vdot(*(matmul(each[lag:].T, each[: count - lag]) for each in (lips, voice)))
        total += float(shared) * (2 - 2 * lag / _MEMORY_FRAMES if lag else 1)
    pairs = np.count_nonzero(lips.any(axis=1)) * np.count_nonzero(voice.any(axis=1))
    return max(total / max(int(pairs), 1), 1e-6)


def standardised_products(lips: Floats, voice: Floats) -> Floats:
    """Each frame's match, scaled so that by chance n of them sum to about sqrt(n) either way."""
    products: Floats = (lips * voice).sum(axis=1) / np.sqrt(frame_variance(lips, voice))
    return products


def around_speech(speaking: Flags) -> Flags:
    """At VOICE_RATE: where the lips move with it."""
    return moving_average(speaking, 2 * round(_AROUND_SPEECH_SECONDS * VOICE_RATE) + 1) > 1e-6


def summed(products: Floats) -> float:
    """Standardised products as one match, in standard deviations over chance."""
    return float(products.sum() / np.sqrt(max(len(products), 1)))


@dataclass(frozen=True, eq=False)
class Pairing:
    """One face beside the sound."""

    lips: Lips
    voice: Voice

    @cached_property
    def speaking(self) -> Flags:
        return is_speech(self.voice.speech)

    @cached_property
    def heard(self) -> Flags:
        return around_speech(self.speaking)

    @cached_property
    def lip_directions(self) -> Floats:
        return directions(self.lips.embeddings, self.lips.visible, TREND_SECONDS * LIP_RATE)

    @cached_property
    def voice_directions(self) -> Floats:
        return directions(self.voice.embeddings, self.heard, TREND_SECONDS * VOICE_RATE)

    def curve(self, lags: Integers) -> Floats:
        """The standardised correlation at each lag."""
        sums = _cross_correlation(self.lip_directions, self.voice_directions, lags)
        frames = _cross_correlation(
            self.lips.visible[:, None] * 1.0, self.heard[:, None] * 1.0, lags
        )
        variance = frame_variance(self.lip_directions, self.voice_directions[::STEPS_PER_FRAME])
        standardised: Floats = sums / np.sqrt(variance * np.maximum(frames, LIP_RATE))
        return standardised

    def at(self, lag: int) -> tuple[Integers, Integers]:
        """The frames that have a face and speech at this lag, and their steps of the voice."""
        frames = np.flatnonzero(self.lips.visible)
        steps = STEPS_PER_FRAME * frames + lag
        inside = (steps >= 0) & (steps < len(self.heard))
        used = self.heard[steps[inside]]
        return frames[inside][used], steps[inside][used]


def peak_seconds(lags: Integers, curve: Floats, index: int) -> float:
    """The offset of the peak at `index`, refined between steps by a parabola."""
    lag = float(lags[index])
    if 0 < index < len(curve) - 1:
        before, top, after = curve[index - 1 : index + 2].tolist()
        if top >= max(before, after) and top > min(before, after):
            lag += (after - before) / (4 * top - 2 * before - 2 * after)
    return lag / VOICE_RATE
