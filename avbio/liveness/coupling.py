"""A coupled HMM against its uncoupled twin, over the embeddings, at every offset."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from avbio.core.arrays import Floats, interpolate_rows
from avbio.core.forks import cached_property
from avbio.features.encoder_inputs import VOICE_RATE
from avbio.liveness.synchrony import STEPS_PER_FRAME, Pairing
from avbio.stats import CoInertia, CoupledHMM, GaussianMixture
from avbio.weights.storage import Arrays, nested, part

# More states tell dubs apart slightly better alone, add no more to the fusion, and cost their
# fourth power in time.
_STATES, _DIMENSIONS, _ITERATIONS = 8, 16, 10
_LAGS = np.arange(-40, 41)
_CHANCE = np.abs(_LAGS) > 8  # far enough from the peak to show what a dub would score
_MOST_STEPS = 20 * VOICE_RATE  # by then the correlation leaves no doubt


def paired_streams(pairing: Pairing, lag: int) -> list[Floats]:
    """Lips and voice at VOICE_RATE, where there is both a face and speech."""
    frames, _ = pairing.at(lag)
    times = (STEPS_PER_FRAME * frames[:, None] + np.arange(STEPS_PER_FRAME)).ravel()[:_MOST_STEPS]
    lips, voice = pairing.lip_directions, pairing.voice_directions
    return [
        interpolate_rows(lips, np.arange(len(lips)) * float(STEPS_PER_FRAME), times * 1.0),
        voice[np.minimum(times + lag, len(voice) - 1)],
    ]


@dataclass(frozen=True, eq=False)
class Coupling:
    coinertia: CoInertia
    coupled: CoupledHMM

    @cached_property
    def voice_alone(self) -> CoupledHMM:
        """The uncoupled model's second stream. Its first scores alike at every offset."""
        both = self.coupled
        moves = both.own_transitions(both.steady_state())
        return CoupledHMM.from_parameters(both.initial[1:], moves[1:], both.emissions[1:])

    def match(self, pairing: Pairing, lag: int) -> float:
        """The log-likelihood ratio at `lag`, in standard deviations over that at other offsets."""
        lips, voice = self.coinertia.transform(*paired_streams(pairing, lag))
        # The sound wraps round, so that every offset is scored on the same frames.
        streams = lips, voice[np.arange(_LAGS[0], len(voice) + _LAGS[-1]) % len(voice)]
        starts = np.column_stack([np.zeros_like(_LAGS), _LAGS - _LAGS[0]])
        together = self.coupled.shifted_log_likelihoods(streams, starts, len(lips))
        apart = self.voice_alone.shifted_log_likelihoods(streams[1:], starts[:, 1:], len(lips))
        ratios = (together - apart).sum(axis=1)
        peak = ratios[np.abs(_LAGS) <= 1].max()
        return float((peak - ratios[_CHANCE].mean()) / (ratios[_CHANCE].std() + 1e-3))

    @classmethod
    def fit(cls, pairings: Sequence[Pairing], seed: int, threads: int | None) -> "Coupling":
        """From pairings that are in step."""
        raw = [paired_streams(pairing, 0) for pairing in pairings if len(pairing.at(0)[0])]
        coinertia = CoInertia(_DIMENSIONS).fit(*map(np.concatenate, zip(*raw, strict=True)))
        recordings = [coinertia.transform(*streams) for streams in raw]
        # One codebook starts both streams, so that a state means the same sound in each.
        codebook = GaussianMixture(_STATES, n_iterations=_ITERATIONS, seed=seed)
        codebook.fit(
            np.concatenate([(lips + voice) / 2 for lips, voice in recordings]), threads=threads
        )
        states = [
            np.stack([codebook.posteriors(s).argmax(axis=1) for s in one], axis=1)
            for one in recordings
        ]
        coupled = CoupledHMM(
            (_STATES, _STATES), 1, n_iterations=_ITERATIONS, variance_floor=1e-2, seed=seed
        )
        return cls(coinertia, coupled.fit(recordings, states, threads=threads))

    def to_arrays(self) -> dict[str, Any]:
        return nested("coinertia", self.coinertia.to_arrays()) | nested(
            "hmm", self.coupled.to_arrays()
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Coupling":
        return cls(
            CoInertia.from_arrays(part("coinertia", arrays)),
            CoupledHMM.from_arrays(part("hmm", arrays)),
        )
