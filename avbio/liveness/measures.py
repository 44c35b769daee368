"""The measurements that tell a live speaker from each kind of attack, for one face at one lag."""

import math
from dataclasses import dataclass

import numpy as np

from avbio._native.products import matmul
from avbio.core.arrays import Floats, Integers, moving_average, unit_rows
from avbio.core.forks import cached_property
from avbio.features.encoder_inputs import LIP_RATE, VOICE_RATE
from avbio.liveness.synchrony import Pairing, directions, standardised_products, summed

Features = dict[str, float]

# A long puppet's small leftover match adds up, so it counts as that of this much speech at most.
_AMPLE_SECONDS = 6
# A better match than this says no more about whether a part was dubbed.
_AMPLE_MATCH = 8.0
# The weakest stretch is a little under half of the speech. In long recordings it is shorter,
# but not so short that one glance aside would fail them.
_STRETCH_SHARE, _LONG_STRETCH_SHARE, _LONG_STRETCH_SECONDS = 0.45, 0.15, 5
# How likely a dubbed part is to lie at one end, anywhere, or in two pieces.
_PART_SHARES = (0.6, 0.3, 0.1)
_SOFTNESS, _SHARP_SOFTNESS = 2.5, 4.0
_SYLLABLE_FRAMES = 9
_SUBSPACE_AXES, _SUBSPACE_STEPS = 10, 3
# Another take of the same words drifts this far from the lips, and stays there for about so long.
_DRIFT_STEPS, _DRIFT_FRAMES = 12, 15
_MOST_HEAD_LOG_ODDS = 6  # a hand or a blur can make one glimpse look like anything


def _explained(basis: Floats, values: Floats) -> tuple[float, Floats]:
    """The share of variance that a regression explains beyond chance, and what it leaves."""
    design = np.column_stack([np.ones(len(basis)), basis])
    spreads, turns = np.linalg.eigh(np.einsum("ti,tj->ij", design, design))
    axes = np.einsum("ti,ij->tj", design, turns / np.sqrt(np.maximum(spreads, 1e-12 * spreads[-1])))
    rest = values - matmul(axes, matmul(axes.T, values))
    left = np.square(rest).sum() / (len(values) * values.var(axis=0).sum() + 1e-9)
    return float(1 - left * len(values) / max(len(values) - axes.shape[1], 1)), rest


def _variances(rows: Floats) -> tuple[float, float]:
    """The sum of squares, and what its two main axes leave of it.

    By subspace iteration: LAPACK would wake BLAS's threads for the whole matrix.
    """
    scatter = matmul(rows.T, rows)
    axes = scatter[:, np.argsort(-scatter.diagonal())[:_SUBSPACE_AXES]]
    for _ in range(_SUBSPACE_STEPS):
        axes = np.linalg.qr(matmul(scatter, axes))[0]
    main = np.linalg.eigvalsh(matmul(axes.T, matmul(scatter, axes)))[-2:].sum()
    total, floor = float(scatter.trace()), 1e-9 * len(scatter)
    return total + floor, max(total - float(main), 1e-6 * total) + floor


class _Stretches:
    """Sums over stretches of the speech, which may run from its end round to its start.

    Positions and lengths count frames of speech.
    """

    def __init__(self, speech: Floats) -> None:
        self._speech, self._spoken = speech, np.r_[0, np.tile(speech, 2).cumsum()]
        self.total = total = float(speech.sum())
        longest = max(_LONG_STRETCH_SECONDS * LIP_RATE, _LONG_STRETCH_SHARE * total)
        self.length = min(_STRETCH_SHARE * total, longest)
        self.starts = np.arange(0, total, self.length / 9)
        # Grows with the length as a genuine match does.
        self.size = float(np.sqrt(min(self.length / LIP_RATE, _LONG_STRETCH_SECONDS)))

    def sums(self, values: Floats, starts: Floats, length: float) -> Floats:
        running = np.r_[0, np.tile(values * self._speech, 2).cumsum()]
        ends = np.interp([starts, starts + length], self._spoken, running)
        sums: Floats = ends[1] - ends[0]
        return sums

    def weakest(self, products: Floats, sharpness: float) -> float:
        """The standardised match of the weakest stretch. It is a soft minimum: the more places are
        tried, the more often one is weak by chance."""
        total, length = self.total, self.length
        early, halves = self.starts[self.starts < total / 2], (0, total / 2)
        parts = (
            self.sums(products, np.array([0, total - length]), length),
            self.sums(products, self.starts, length),
            np.sum([self.sums(products, early + half, length / 2) for half in halves], axis=0),
        )
        odds = [
            np.logaddexp.reduce(-sharpness * sums / np.sqrt(length)) + np.log(share / len(sums))
            for sums, share in zip(parts, _PART_SHARES, strict=True)
        ]
        return min(float(-np.logaddexp.reduce(odds) / sharpness), _AMPLE_MATCH)

    def weakest_rows(self, values: Floats) -> Integers:
        start = self.starts[self.sums(values, self.starts, self.length).argmin()]
        first, last = np.searchsorted(self._spoken, [start, start + self.length])
        return np.arange(first, max(last, first + 2)) % len(values)


@dataclass(frozen=True, eq=False)
class Measures:
    pairing: Pairing
    lag: int
    correlation: float
    coupling: float

    @cached_property
    def frames_and_steps(self) -> tuple[Integers, Integers]:
        return self.pairing.at(self.lag)

    @cached_property
    def speech(self) -> Floats:
        return self.pairing.voice.speech[self.frames_and_steps[1]] + 1e-3

    @cached_property
    def products(self) -> Floats:
        frames, steps = self.frames_and_steps
        return standardised_products(
            self.pairing.lip_directions[frames], self.pairing.voice_directions[steps]
        )

    @cached_property
    def articulation(self) -> Floats:
        return self.pairing.lips.articulation[self.frames_and_steps[0]]

    @cached_property
    def _shape_changes(self) -> Floats:
        return directions(self.pairing.lips.shapes, self.pairing.lips.visible, _SYLLABLE_FRAMES)

    @property
    def movement(self) -> float:
        """How much the mouth's picture changes from syllable to syllable."""
        shapes = self.pairing.lips.shapes
        changes = (shapes - moving_average(shapes, _SYLLABLE_FRAMES))[self.frames_and_steps[0]]
        return float(np.median(np.square(changes).sum(axis=1)))

    @cached_property
    def conditions(self) -> Features:
        """What the recording allows of any evidence: how much speech, and how few frames."""
        seconds = self.pairing.lips.frame_seconds[self.frames_and_steps[0]]
        size = _Stretches(self.speech).size
        return {"size": size, "slowness": math.log(max(float(np.median(seconds)) * LIP_RATE, 1))}

    def dub_features(self) -> Features:
        return {"correlation": self.correlation, "coupling": self.coupling}

    @cached_property
    def _whole_puppet_features(self) -> Features:
        return self._puppet_features(np.arange(len(self.speech)))

    def puppet_features(self) -> Features:
        return self._whole_puppet_features

    def retake_features(self) -> Features:
        return self._retake_features

    @cached_property
    def _retake_features(self) -> Features:
        """Other words with the lips' rhythm match only in loudness. Another take of the same words
        matches only slow movements, and at an offset that wanders."""
        (frames, steps), pairing = self.frames_and_steps, self.pairing
        lips, voice = unit_rows(pairing.lip_directions[frames]), unit_rows(pairing.voice_directions)
        by_lag = np.column_stack(
            [
                np.einsum("td,td->t", lips, np.take(voice, steps + drift, axis=0, mode="clip"))
                for drift in range(-_DRIFT_STEPS, _DRIFT_STEPS + 1, 2)
            ]
        )
        local = moving_average(by_lag * self.speech[:, None], _DRIFT_FRAMES)
        quick = (each - moving_average(each, _SYLLABLE_FRAMES) for each in (lips, voice[steps]))
        ample = min(1, _AMPLE_SECONDS * LIP_RATE / len(frames)) ** 0.5
        own, best = (
            e.sum() / self.speech.sum() for e in (local[:, _DRIFT_STEPS // 2], local.max(1))
        )
        return {
            "ample_correlation": self.correlation * ample,
            "quick_match": summed(standardised_products(*quick)) * ample,
            "match_beyond_loudness": self._whole_puppet_features["match_beyond_loudness"],
            "mean_cosine": float(own),
            "gain_by_drifting": float(best - own),
        }

    def head_features(self, kind: int) -> Features:
        """The head network's log-odds against one kind of composite, over the speech."""
        weights = self.speech * self.pairing.lips.glimpsed[self.frames_and_steps[0]] + 1e-9
        return {"head": float(np.average(self._head(kind), weights=weights))}

    def _head(self, kind: int) -> Floats:
        log_odds: Floats = self.pairing.lips.head[self.frames_and_steps[0], kind]
        return log_odds.clip(-_MOST_HEAD_LOG_ODDS, _MOST_HEAD_LOG_ODDS)

    def half_puppet_features(self) -> Features:
        """A puppet's, over the stretch that looks least like a real mouth."""
        stretches = _Stretches(self.speech)
        rows = stretches.weakest_rows(self.articulation)
        worst = self._puppet_features(rows)
        return worst | {
            "weakest_head": float(self._head(0)[rows].mean()),
            "whole_articulation": float(np.average(self.articulation, weights=self.speech)),
            "stretch_size": stretches.size,
            "sized_articulation": stretches.size * worst["articulation"],
        }

    def half_dub_features(self) -> Features:
        """The match of the weakest part, and of the whole at the same length."""
        stretches, (frames, steps) = _Stretches(self.speech), self.frames_and_steps
        streams = self.pairing.lip_directions[frames], self.pairing.voice_directions[steps]
        # By direction alone, so that a blurred stretch is not taken for a dubbed one.
        products = standardised_products(*map(unit_rows, streams))
        # A slow camera keeps only the slow movements.
        slow = standardised_products(*(each + moving_average(each, 5) for each in streams))
        weakest = stretches.weakest(products, _SOFTNESS)
        whole = float(np.average(products, weights=self.speech) * np.sqrt(stretches.length))
        return {
            "weakest_weighted_match": stretches.weakest(self.products, _SHARP_SOFTNESS),
            "weakest_slow_match": stretches.weakest(slow, _SHARP_SOFTNESS),
            "weakest_match": weakest,
            "whole_match": min(whole, _AMPLE_MATCH),
            "stretch_size": stretches.size,
            "sized_weakest_match": stretches.size * weakest,
        }

    def _puppet_features(self, rows: Integers) -> Features:
        """A puppet's mouth has few shapes, follows loudness too well, and knows nothing more."""
        frames, steps = (indices[rows] for indices in self.frames_and_steps)
        lips, voice = self.pairing.lip_directions[frames], self.pairing.voice_directions[steps]
        loudness, shapes = self.pairing.voice.loudness, self._shape_changes[frames]

        def nearby(level: Floats, *shifts: int) -> Floats:
            return np.take(level, steps[:, None] + shifts, mode="clip")

        levels = np.hstack(
            [nearby(loudness, -6, -4, -2, 0, 2, 4, 6), nearby(loudness**0.4, -3, 0, 3)]
        )
        lips_by_loudness, other_lips = _explained(levels, lips)
        beyond_loudness = standardised_products(other_lips, _explained(levels, voice)[1])
        syllables = loudness - moving_average(
            loudness, _SYLLABLE_FRAMES * VOICE_RATE // LIP_RATE | 1
        )
        swings = nearby(syllables, *range(-5, 6))
        followed = np.square(matmul(swings.T, shapes)).sum(axis=1) / (
            np.square(swings).sum(axis=0) + 1e-9
        )
        variance, minor_variance = _variances(shapes)
        roughness = (np.square(np.diff(lips, axis=0)).sum() + 1e-9) / (np.square(lips).sum() + 1e-9)
        ample = min(1, _AMPLE_SECONDS * LIP_RATE / len(rows)) ** 0.5
        return {
            "articulation": float(np.average(self.articulation[rows], weights=self.speech[rows])),
            "match_beyond_loudness": summed(beyond_loudness) * ample,
            "lips_explained_by_loudness": lips_by_loudness,
            "shapes_following_loudness": float(followed.max() / variance),
            "log_shape_variety": float(np.log(minor_variance / variance)),
            "log_roughness": float(np.log(roughness)),
        }
