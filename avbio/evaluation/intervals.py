"""Confidence intervals that resample people: one person's trials tend to fail together."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from avbio.core.arrays import Floats, Integers, positive_integer, rectangular
from avbio.core.errors import InputError
from avbio.evaluation.rates import (
    checked_scores,
    closest_rates,
    equal_error_rate,
    false_accept_rate,
    false_reject_rate,
)

# The equal error rate of a resample is read off this many thresholds at most.
_MOST_THRESHOLDS = 256


class Estimate(NamedTuple):
    rate: float
    low: float
    high: float


@dataclass(frozen=True)
class _Sampler:
    """Draws the people again and again. A trial counts as often as its people were drawn."""

    draws: Floats  # (people + 1, resamples); the last row is ones, for a trial of one person
    members: list[Integers]  # for each set of trials, (trials, 2) rows of `draws`
    confidence: float

    @classmethod
    def of(
        cls, groups: list[tuple[Floats, ArrayLike]], confidence: float, resamples: int, seed: int
    ) -> "_Sampler":
        if not 0 < confidence < 1:
            raise InputError(f"confidence must be between 0 and 1; got {confidence!r}")
        labels = [rectangular(people, "people") for _, people in groups]
        labels = [each.astype(str) if each.dtype.kind == "O" else each for each in labels]
        for (scores, _), each in zip(groups, labels, strict=True):
            if each.shape not in ((len(scores),), (len(scores), 2)):
                size = len(scores)
                raise InputError(f"people must be ({size},) or ({size}, 2); got {each.shape}")
        names = np.unique(np.concatenate([np.unique(each) for each in labels]))
        members = []
        for each in labels:
            rows = np.searchsorted(names, each.astype(names.dtype)).reshape(len(each), -1)
            other = np.where(rows[:, 0] == rows[:, -1], len(names), rows[:, -1])
            members.append(np.column_stack([rows[:, 0], other]))
        size = positive_integer(resamples, "resamples")
        odds = np.full(len(names), 1 / len(names))
        draws = (
            np.random.default_rng(positive_integer(seed, "seed", 0))
            .multinomial(len(names), odds, size)
            .T
        )
        return cls(np.vstack([draws, np.ones(size)]).astype(np.float32, "C"), members, confidence)

    def shares_below(self, group: int, scores: Floats, thresholds: Floats) -> Floats:
        """(thresholds, resamples): the share of trials refused. NaN if a resample has none."""
        from scipy.sparse import csr_array

        bins = np.where(scores > -np.inf, np.searchsorted(thresholds, scores, "right"), 0)
        people, (first, second) = len(self.draws), self.members[group].T
        cells = np.ones(len(bins), np.float32), (bins * people + first, second)
        counts = csr_array(cells, ((len(thresholds) + 1) * people, people))
        totals = np.cumsum(
            [
                np.einsum("pr,pr->r", counts[row : row + people] @ self.draws, self.draws)
                for row in range(0, counts.shape[0], people)
            ],
            axis=0,
            dtype=np.float64,
        )
        shares: Floats = totals[:-1] / np.where(totals[-1] > 0, totals[-1], np.nan)
        return shares

    def estimate(self, rate: float, resampled: Floats, trials: float) -> Estimate:
        """Never narrower than Wilson's interval, or no errors at all would read as certainty."""
        tail = (1 - self.confidence) / 2
        extra = NormalDist().inv_cdf(tail) ** 2 / trials
        reach = (extra * (rate * (1 - rate) + extra / 4)) ** 0.5
        ends = [(rate + extra / 2 + side * reach) / (1 + extra) for side in (-1, 1)]
        if len(known := resampled[~np.isnan(resampled)]):
            ends += np.quantile(known, [tail, 1 - tail]).tolist()
        return Estimate(rate, max(min(rate, *ends), 0), min(max(rate, *ends), 1))


def false_reject_interval(
    genuine: ArrayLike,
    threshold: float,
    people: ArrayLike,
    *,
    confidence: float = 0.95,
    resamples: int = 1000,
    seed: int = 0,
) -> Estimate:
    """`people` has each trial's person, or (trials, 2) for trials that each involve two."""
    scores = checked_scores(genuine, "scores")
    sampler = _Sampler.of([(scores, people)], confidence, resamples, seed)
    resampled = sampler.shares_below(0, scores, np.array([threshold]))[0]
    return sampler.estimate(false_reject_rate(scores, threshold), resampled, len(scores))


def false_accept_interval(
    impostor: ArrayLike,
    threshold: float,
    people: ArrayLike,
    *,
    confidence: float = 0.95,
    resamples: int = 1000,
    seed: int = 0,
) -> Estimate:
    refused = false_reject_interval(
        impostor, threshold, people, confidence=confidence, resamples=resamples, seed=seed
    )
    rate = false_accept_rate(impostor, threshold)
    return Estimate(rate, min(1 - refused.high, rate), max(1 - refused.low, rate))


def equal_error_interval(
    genuine: ArrayLike,
    impostor: ArrayLike,
    genuine_people: ArrayLike,
    impostor_people: ArrayLike,
    *,
    confidence: float = 0.95,
    resamples: int = 1000,
    seed: int = 0,
) -> Estimate:
    true, false = checked_scores(genuine, "genuine"), checked_scores(impostor, "impostor")
    groups = [(true, genuine_people), (false, impostor_people)]
    sampler, rate = _Sampler.of(groups, confidence, resamples, seed), equal_error_rate(true, false)
    tried = np.r_[true, false]
    if len(tried) > _MOST_THRESHOLDS:  # those that are tried lie closest around this sample's
        spread = np.sinh(np.linspace(-6, 6, _MOST_THRESHOLDS // 2)) / np.sinh(6)
        shares = np.clip(rate + spread * np.where(spread < 0, rate, 1 - rate), 0, 1)
        tried = np.r_[
            np.quantile(true, shares, method="lower"),
            np.quantile(false, 1 - shares, method="higher"),
        ]
    thresholds = np.unique(np.append(tried[tried > -np.inf], np.inf))
    rejects = sampler.shares_below(0, true, thresholds)
    accepts = 1 - sampler.shares_below(1, false, thresholds)
    resampled = (
        np.take_along_axis(accepts + rejects, closest_rates(accepts, rejects)[None], 0)[0] / 2
    )
    return sampler.estimate(rate, resampled, 4 / (1 / len(true) + 1 / len(false)))
