"""Score an expected run of digits against every other, on a CTC recogniser's probabilities.

The score sums, over all that might have been said, its probability times a weight that falls with
each edit that turns it into the phrase. The probabilities sum to one, so no sound, however
ambiguous, can score well for many phrases.
"""

import math
from collections.abc import Sequence

import numpy as np

from avbio.core.arrays import Floats
from avbio.phrases.digits import BLANK, OTHER_WORD

_EDIT = 0.01  # the weight of a digit that is changed or missing
_EXTRA_INSIDE = 0.03  # of a word that is added within the phrase
_EXTRA_DIGIT, _EXTRA_WORD = 0.3, 0.85  # of a digit, and of another word, before or after it
_SILENT = 1 - 1e-5


def allowed_edits(n_digits: int) -> float:
    """Eight digits may have two faults, which a random phrase meets about once in 10,000.

    On the training speakers, that lets through 0.5% of phrases with half of their digits changed.
    """
    return max(min((n_digits - 3) / 2, 0.3 * n_digits), 0.5)


def _emissions(probabilities: Floats) -> tuple[Floats, Floats]:
    """Each digit's probability, and the weight of a word there if it lies outside the phrase.

    A digit in an unfamiliar accent is often heard as some other word, so every word counts as the
    digit that it is most like.
    """
    digits, other = probabilities[:, :OTHER_WORD] + 1e-30, probabilities[:, OTHER_WORD]
    words = digits.sum(axis=1) + other
    outside = _EXTRA_DIGIT + (_EXTRA_WORD - _EXTRA_DIGIT) * other / words
    return digits * (words / digits.sum(axis=1))[:, None], outside


def _forward(probabilities: Floats, digits: Sequence[int]) -> Floats:
    """(steps + 1, digits + 1): the weight of having come through that many digits by that step."""
    emitted, outside = _emissions(probabilities)
    places = np.arange(len(digits) + 1)
    skips = np.triu(_EDIT ** np.abs(places - places[:, None]).astype(float))
    matches = np.where(np.arange(OTHER_WORD) == np.array(digits)[:, None], 1, _EDIT)
    extra, totals = np.full((len(places), 1), _EXTRA_INSIDE), [skips[0]]
    in_word = np.zeros((len(places), OTHER_WORD))  # by the digit that the last step held
    for step, blank in enumerate(probabilities[:, BLANK]):
        starting = totals[-1][:, None] - in_word  # one digit on two steps running is one word
        extra[0] = extra[-1] = outside[step]
        advanced = skips[1:].T @ (starting[:-1] * matches)
        in_word = emitted[step] * (in_word + starting * extra + advanced)
        totals.append(blank * totals[-1] + in_word.sum(axis=1))
    return np.array(totals)


def spot_digits(probabilities: Floats, digits: Sequence[int]) -> tuple[float, int, int]:
    """The edits that the phrase seems to need, and the steps at which it starts and ends."""
    is_silent = probabilities[:, BLANK] > _SILENT
    steps = np.flatnonzero(~(is_silent & np.r_[False, is_silent[:-1]]))
    ahead = _forward(probabilities[steps], digits)
    behind = _forward(probabilities[steps[::-1]], digits[::-1])[::-1, ::-1]
    joint = ahead * behind + 1e-300
    shares = joint / joint.sum(axis=1, keepdims=True)
    first, last = np.argmax(shares[1:, 0] < 0.5), np.argmax(shares[1:, -1] > 0.5)
    edits = math.log(ahead[-1, -1] + 1e-300) / math.log(_EDIT)
    return edits, int(steps[first]), int(steps[last if last > first else -1])
