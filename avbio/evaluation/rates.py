"""Error rates and their curves. `avbio.metrics` states the rules that they share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from avbio.core.arrays import Floats, Integers, real_array, rectangular
from avbio.core.errors import InputError


def checked_scores(values: ArrayLike, name: str) -> Floats:
    scores = real_array(values, name, (None,)).astype(np.float64, copy=False)
    if np.isnan(scores).any():
        raise InputError(f"{name} contains NaN; give undecided trials the score -inf")
    return scores


def _accepted(scores: Floats, threshold: float) -> int:
    if not isinstance(threshold, Real) or np.isnan(threshold):
        raise InputError(f"a threshold must be a number; got {threshold!r}")
    return int(np.count_nonzero((scores >= threshold) & (scores > -np.inf)))


def false_accept_rate(impostor: ArrayLike, threshold: float) -> float:
    scores = checked_scores(impostor, "impostor")
    return _accepted(scores, threshold) / len(scores)


def false_reject_rate(genuine: ArrayLike, threshold: float) -> float:
    scores = checked_scores(genuine, "genuine")
    return (len(scores) - _accepted(scores, threshold)) / len(scores)


def non_response_rate(scores: ArrayLike) -> float:
    """The share of trials that were "undecided"."""
    return float(np.mean(checked_scores(scores, "scores") == -np.inf))


def _allowed_errors(rate: float, trials: int) -> int:
    if not isinstance(rate, Real) or not 0 <= rate <= 1:
        raise InputError(f"a rate must be a fraction from 0 to 1; got {rate!r}")
    count = round(rate * trials)
    return count - (count / trials > rate)  # by the division that the rates themselves use


def false_accept_threshold(impostor: ArrayLike, rate: float) -> float:
    """The lowest threshold that accepts no more than `rate` of these impostors."""
    scores = checked_scores(impostor, "impostor")
    place = len(scores) - 1 - _allowed_errors(rate, len(scores))
    refused = np.partition(scores, place)[place] if place >= 0 else -np.inf
    return float(np.nextafter(refused, np.inf)) if refused > -np.inf else -np.inf


def false_reject_threshold(genuine: ArrayLike, rate: float) -> float:
    """The highest threshold that refuses no more than `rate` of these genuine trials."""
    scores = checked_scores(genuine, "genuine")
    place = _allowed_errors(rate, len(scores))
    threshold = np.partition(scores, place)[place] if place < len(scores) else np.inf
    if threshold == -np.inf:
        raise InputError(f"no threshold refuses only {rate:g}: more than that are undecided")
    return float(threshold)


class DetCurve(NamedTuple):
    thresholds: Floats
    false_accept_rates: Floats
    false_reject_rates: Floats


class RocCurve(NamedTuple):
    thresholds: Floats
    false_accept_rates: Floats
    true_accept_rates: Floats


def det_curve(genuine: ArrayLike, impostor: ArrayLike) -> DetCurve:
    """Every distinct score as a threshold, rising, and then infinity."""
    true, false = (
        np.sort(checked_scores(genuine, "genuine")),
        np.sort(checked_scores(impostor, "impostor")),
    )
    thresholds = np.unique(np.concatenate([true, false, [np.inf]]))
    thresholds = thresholds[thresholds > -np.inf]
    accepts = (len(false) - np.searchsorted(false, thresholds)) / len(false)
    return DetCurve(thresholds, accepts, np.searchsorted(true, thresholds) / len(true))


def roc_curve(genuine: ArrayLike, impostor: ArrayLike) -> RocCurve:
    thresholds, accepts, rejects = det_curve(genuine, impostor)
    return RocCurve(thresholds, accepts, 1 - rejects)


def closest_rates(accepts: Floats, rejects: Floats) -> Integers:
    """Along the first axis, of rising thresholds, the last place where the rates are closest."""
    distances = np.abs(accepts - rejects).round(12)  # so that rounding does not break a tie
    places: Integers = len(distances) - 1 - distances[::-1].argmin(axis=0)
    return places


def equal_error_rate(genuine: ArrayLike, impostor: ArrayLike) -> float:
    """The mean of the two error rates where they are closest. Of two such thresholds, the higher
    counts."""
    _, accepts, rejects = det_curve(genuine, impostor)
    best = closest_rates(accepts, rejects)
    return float(accepts[best] + rejects[best]) / 2


def equal_error_threshold(genuine: ArrayLike, impostor: ArrayLike) -> float:
    """The threshold of that rate, midway between two scores."""
    thresholds, accepts, rejects = det_curve(genuine, impostor)
    best = int(closest_rates(accepts, rejects))
    return float((thresholds[max(best - 1, 0)] + thresholds[best]) / 2)


def half_total_error_rate(groups: Sequence[tuple[ArrayLike, ArrayLike]]) -> float:
    """The liveness paper's equation 8, from two (genuine, impostor) groups of other people.

    Each group is judged at the other's equal-error threshold, and the errors are pooled.
    """
    if len(groups) != 2:
        raise InputError(f"the half total error rate needs two groups; got {len(groups)}")
    accepted, trials = np.zeros(2), np.zeros(2)
    for group, other in (groups, groups[::-1]):
        threshold = equal_error_threshold(*other)
        for kind, name in enumerate(("genuine", "impostor")):
            scores = checked_scores(group[kind], name)
            accepted[kind] += _accepted(scores, threshold)
            trials[kind] += len(scores)
    genuine_accepts, impostor_accepts = accepted / trials
    return float(1 - genuine_accepts + impostor_accepts) / 2


def cllr(genuine: ArrayLike, impostor: ArrayLike) -> float:
    """The cost, in bits, of taking the scores as natural log-likelihood ratios: 0 is perfect, and
    1 is no better than no score. An undecided trial says nothing either way, and so costs 1."""
    costs = [
        np.logaddexp(0, sign * np.where(scores == -np.inf, 0, scores)).mean()
        for sign, scores in (
            (-1, checked_scores(genuine, "genuine")),
            (1, checked_scores(impostor, "impostor")),
        )
    ]
    return float(np.mean(costs) / np.log(2))


@dataclass(frozen=True)
class PresentationRates:
    """ISO/IEC 30107-3's rates. Each is a share of all its presentations, undecided ones included,
    so `bpcer + bpnrr` is the false-reject rate."""

    bpcer: float  # bona fide presentations that were called attacks
    bpnrr: float  # bona fide presentations that got no answer
    apcer: dict[str, float]  # for each kind of attack, those that were called bona fide
    apnrr: dict[str, float]  # for each kind of attack, those that got no answer

    @property
    def worst_apcer(self) -> float:
        return max(self.apcer.values())


def presentation_rates(
    bona_fide: ArrayLike, attacks: Mapping[str, ArrayLike], threshold: float
) -> PresentationRates:
    """`attacks` has the scores of each kind of attack."""
    if not isinstance(attacks, Mapping) or not attacks:
        raise InputError("attacks must map at least one kind of attack to its scores")
    scores = checked_scores(bona_fide, "bona_fide")
    return PresentationRates(
        bpcer=float(np.mean((scores < threshold) & (scores > -np.inf))),
        bpnrr=non_response_rate(scores),
        apcer={kind: false_accept_rate(each, threshold) for kind, each in attacks.items()},
        apnrr={kind: non_response_rate(each) for kind, each in attacks.items()},
    )


def twin_equal_error_rates(
    scores: ArrayLike, owners: ArrayLike, twins: ArrayLike
) -> tuple[float, float]:
    """The twins paper's Twin-EER and General-EER: against the twin, and against everyone else.

    scores: (probes, people). owners: each probe's person. twins: each person's twin, or -1.
    """
    table = real_array(scores, "scores", (None, None))
    owner = rectangular(owners, "owners")
    twin = rectangular(twins, "twins")
    people = np.arange(table.shape[1])
    if owner.shape != table.shape[:1] or not np.isin(owner, people).all():
        raise InputError("owners needs a column of scores for each probe")
    if (
        twin.shape != people.shape
        or not np.isin(twin, [-1, *people]).all()
        or (twin == people).any()
    ):
        raise InputError("twins needs another column of scores, or -1, for each person")
    is_own, is_twin = owner[:, None] == people, owner[:, None] == twin
    return equal_error_rate(table[is_own], table[is_twin]), equal_error_rate(
        table[is_own], table[~is_own & ~is_twin]
    )
