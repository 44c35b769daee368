"""The measurements that tell a live speaker from each kind of attack, for one face at one lag."""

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
_SOFTNESS = 2.5
_SYLLABLE_FRAMES = 9
_SUBSPACE_AXES, _SUBSPACE_STEPS = 10, 3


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

    def dub_features(self) -> Features:
        return {"correlation": self.correlation, "coupling": self.coupling}

    def puppet_features(self) -> Features:
        return self._puppet_features(np.arange(len(self.speech)))

    def half_puppet_features(self) -> Features:
        """A puppet's, over the stretch that looks least like a real mouth."""
        stretches = _Stretches(self.speech)
        worst = self._puppet_features(stretches.weakest_rows(self.articulation))
        return worst | {
            "whole_articulation": float(np.average(self.articulation, weights=self.speech)),
            "stretch_size": stretches.size,
            "sized_articulation": stretches.size * worst["articulation"],
        }

    def half_dub_features(self) -> Features:
        """The match of the weakest part, and of the whole at the same length."""
        stretches, (frames, steps) = _Stretches(self.speech), self.frames_and_steps
        total, length = stretches.total, stretches.length
        # By direction alone, so that a blurred stretch is not taken for a dubbed one.
        products = standardised_products(
            unit_rows(self.pairing.lip_directions[frames]),
            unit_rows(self.pairing.voice_directions[steps]),
        )
        early, halves = stretches.starts[stretches.starts < total / 2], (0, total / 2)
        parts = (
            stretches.sums(products, np.array([0, total - length]), length),
            stretches.sums(products, stretches.starts, length),
            np.sum([stretches.sums(products, early + half, length / 2) for half in halves], axis=0),
        )
        # A soft minimum: the more places are tried, the more often one is weak by chance.
        odds = [
            np.logaddexp.reduce(-_SOFTNESS * sums / np.sqrt(length)) + np.log(share / len(sums))
            for sums, share in zip(parts, _PART_SHARES, strict=True)
        ]
        weakest = min(float(-np.logaddexp.reduce(odds) / _SOFTNESS), _AMPLE_MATCH)
        whole = min(
            float(np.average(products, weights=self.speech) * np.sqrt(length)), _AMPLE_MATCH
        )
        return {
            "weakest_match": weakest,
            "whole_match": whole,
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
