"""Error rates, as fractions. A trial is accepted when its score is at or above the threshold.

Give a trial that was "undecided" the score -inf: it is then counted, and never accepted.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from avbio.arrays import Floats, real_array
from avbio.errors import InputError

__all__ = [
    "equal_error_rate",
    "equal_error_threshold",
    "false_accept_rate",
    "false_reject_rate",
    "half_total_error_rate",
    "twin_equal_error_rates",
]


def _scores(values: ArrayLike, name: str) -> Floats:
    scores = real_array(values, name, (None,)).astype(np.float64, copy=False)
    if np.isnan(scores).any():
        raise InputError(f"{name} contains NaN; give undecided trials the score -inf")
    return scores


def _accepted(scores: Floats, threshold: float) -> int:
    return int(np.count_nonzero((scores >= threshold) & (scores > -np.inf)))


def false_accept_rate(impostor: ArrayLike, threshold: float) -> float:
    scores = _scores(impostor, "impostor")
    return _accepted(scores, threshold) / len(scores)


def false_reject_rate(genuine: ArrayLike, threshold: float) -> float:
    scores = _scores(genuine, "genuine")
    return (len(scores) - _accepted(scores, threshold)) / len(scores)


def _error_curve(genuine: ArrayLike, impostor: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """Every distinct threshold, rising, with its false-accept and false-reject rates."""
    true, false = np.sort(_scores(genuine, "genuine")), np.sort(_scores(impostor, "impostor"))
    thresholds = np.unique(np.concatenate([true, false, [np.inf]]))
    thresholds = thresholds[thresholds > -np.inf]
    accepts = (len(false) - np.searchsorted(false, thresholds)) / len(false)
    return thresholds, accepts, np.searchsorted(true, thresholds) / len(true)


def equal_error_rate(genuine: ArrayLike, impostor: ArrayLike) -> float:
    """The lowest that the larger of the two error rates can be made, without interpolation."""
    _, accepts, rejects = _error_curve(genuine, impostor)
    return float(np.maximum(accepts, rejects).min())


def equal_error_threshold(genuine: ArrayLike, impostor: ArrayLike) -> float:
    """A threshold with that rate: of those, the one with the fewest errors, midway between
    scores."""
    thresholds, accepts, rejects = _error_curve(genuine, impostor)
    worst = np.maximum(accepts, rejects)
    best = int(np.where(worst == worst.min(), accepts + rejects, np.inf).argmin())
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
            scores = _scores(group[kind], name)
            accepted[kind] += _accepted(scores, threshold)
            trials[kind] += len(scores)
    genuine_accepts, impostor_accepts = accepted / trials
    return float(1 - genuine_accepts + impostor_accepts) / 2


def twin_equal_error_rates(
    scores: ArrayLike, owners: ArrayLike, twins: ArrayLike
) -> tuple[float, float]:
    """The twins paper's Twin-EER and General-EER: against the twin, and against everyone else.

    scores: (probes, people). owners: each probe's person. twins: each person's twin, or -1.
    """
    table = real_array(scores, "scores", (None, None))
    owner = np.asarray(owners)
    twin = np.asarray(twins)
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
