"""Words that are read out one by one, and a camera that gives few frames."""

from dataclasses import dataclass

import numpy as np

from avbio.core.arrays import Floats, Image, interpolate_rows, moving_average
from avbio.features.encoder_inputs import MEL_RATE

Rng = np.random.Generator
SLOW_RATES = (4.2, 15.0)  # frames a second
_FADE_SECONDS = 0.03


def slow_camera(times: Floats, frames: Image, rate: float, rng: Rng) -> tuple[Floats, Floats]:
    """Fewer frames, each exposed for a random share of its time, and the middle of each."""
    usual = (times[-1] - times[0]) / max(len(times) - 1, 1) + 1e-9
    apart = max(1 / rate / usual, 1)
    exposed = min(max(round(apart * rng.uniform(0.2, 1)), 1), len(times))
    last = len(times) - exposed
    firsts = np.arange(rng.random() * min(apart, last), last + 1, apart).astype(int)
    rows = firsts[:, None] + np.arange(exposed)
    return times[rows].mean(axis=1), frames[rows].mean(axis=1, dtype=np.float32)


def slow_rate(rng: Rng) -> float:
    return float(np.exp(rng.uniform(*np.log(SLOW_RATES))))


@dataclass(frozen=True)
class Pauses:
    """Rests that are put into speech. The sound's clock stands still during each."""

    moments: Floats
    seconds: Floats

    @classmethod
    def at_quiet_moments(cls, power: Floats, rng: Rng) -> "Pauses":
        span = round(rng.uniform(0.45, 0.9) * MEL_RATE)
        level = moving_average(power.sum(axis=1), 5)
        quietest = [at + level[at : at + span].argmin() for at in range(0, len(level), span)]
        rests = rng.uniform(0.15, 0.8) * rng.uniform(0.6, 1.2, len(quietest))
        return cls(np.array(quietest) / MEL_RATE, rests)

    @classmethod
    def none(cls) -> "Pauses":
        return cls(np.zeros(1), np.zeros(1))

    def later(self, original: float) -> float:
        """When a moment comes, with the rests before it."""
        return float(original + self.seconds[self.moments < original].sum())

    def original(self, times: Floats) -> Floats:
        """The reverse of `later`."""
        starts = self.moments + self.seconds.cumsum() - self.seconds
        rested: Floats = (times[:, None] - starts).clip(0, self.seconds).sum(axis=1)
        return times - rested

    def sounding(self, times: Floats) -> Floats:
        """From 0 within a rest to 1 outside."""
        before, after = (self.original(times + side * _FADE_SECONDS) for side in (-1, 1))
        return ((after - before) / (2 * _FADE_SECONDS)).clip(0, 1)

    def power(self, power: Floats, times: Floats) -> Floats:
        """Mel power at these times, with only its quietest moments heard during a rest."""
        spoken = interpolate_rows(power, np.arange(len(power)) / MEL_RATE, self.original(times))
        if not self.seconds.any():
            return spoken
        quiet = np.argsort(power.sum(axis=1))[: max(len(power) // 16, 1)]
        hiss = power[np.resize(quiet, len(times))]
        paused: Floats = hiss + self.sounding(times)[:, None] ** 4 * (spoken - hiss)
        return paused.astype(np.float32)
