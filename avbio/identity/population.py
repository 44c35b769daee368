"""Adapt a threshold to the gallery's own people.

People who share a device, a room or an accent all score high against each other, and an expert's
thresholds know nothing of that. A person's neighbours show it: both the probe and the person's own
template are scored against theirs. Only the highest of those scores count, so unlike people do not
dilute them, though enough of them end the caution of a small gallery. The result is never below the
expert's own threshold.

Distances are in widths of the expert's impostor scores, from their median to their top hundredth.
"""

from typing import NamedTuple

import numpy as np

from avbio.core.arrays import Floats, Integers
from avbio.identity.expert import Expert, Templates
from avbio.identity.roster import NEIGHBOURS_EACH_WAY


class _Circle(NamedTuple):
    size: int  # the neighbours who are nearest in the order of enrolment
    highest: int  # how many of their scores give its level
    headroom: float  # that a threshold needs above that level


# These trade owners who are refused against impostors who pass in a uniform group. The inner circle
# keeps the rate for a small group that is enrolled together into a large gallery.
_CIRCLES = _Circle(10, 3, 0.3), _Circle(2 * NEIGHBOURS_EACH_WAY, 5, 0.15)
_DOUBT = 0.35  # more headroom, shared out over a circle's people
_GAIN = 1.5  # scores that are higher also spread wider
_ENOUGH_NEIGHBOURS = 18  # with fewer, part of the expert's `caution` applies
_RIVAL_LEAD = 0.4  # a probe that is this much more like a neighbour is that neighbour's
# The likest neighbours may be the same person under other names, if they are this far above the
# usual threshold. A whole group cannot be.
_ALIAS_HEADROOMS = np.array([0.7] * 2 + [1.3] * 6)


def impostor_shift(
    expert: Expert,
    templates: Templates,
    scores: Floats,
    row: int,
    neighbours: Integers,
    is_narrowband: bool,
) -> float:
    """How much higher impostors of that person score than the expert expects: zero or more.

    `scores` are the probe's against all `templates`. `neighbours` are rows, nearest first.
    """
    usual, width = expert.thresholds(0.01), expert.impostor_width
    likeness = expert.scores(templates[neighbours], templates[row : row + 1])
    likest = np.argsort(-likeness)[: len(_ALIAS_HEADROOMS)]
    aliases = likest[likeness[likest] > usual + _ALIAS_HEADROOMS[: len(likest)] * width]
    both = np.delete([scores[neighbours], likeness], aliases, axis=1)
    shifts = [expert.caution(is_narrowband) * max(1 - both.shape[1] / _ENOUGH_NEIGHBOURS, 0)]
    if both.size:
        shifts.append(both[0].max() - _RIVAL_LEAD * width - usual)
        for circle in _CIRCLES:
            inside = np.sort(both[:, : circle.size], axis=1)
            headroom = (circle.headroom + _DOUBT / inside.shape[1]) * width
            shifts.append(_GAIN * (inside[:, -circle.highest :].mean() + headroom - usual))
    return float(max(shifts))
