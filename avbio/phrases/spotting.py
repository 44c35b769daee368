"""Score an expected phrase against alternatives, on a recogniser's letter probabilities.

A recogniser spells names and short words as it likes, so its transcript is seldom exact. It is
far more reliable at saying that no other word fits a place better than the expected one.
"""

import math
import string
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from avbio.core.arrays import Floats, Integers
from avbio.phrases.words import DIGITS, WORDS

# The columns of the letter probabilities: a pause or nothing new, then a to z.
ALPHABET = " " + string.ascii_lowercase

_SOUNDS_LIKE = """
    a ay, b be bee, c see sea, d de dee, e ee, f ef eff, g gee jee, h aitch ach, i eye, j jay,
    k kay cay, l el ell, m em, n en, o oh, p pe pea pee, q cue queue, r ar are, s es ess, t te tea,
    u you, v ve vee, w doubleyou, x ex, y why wy, z zed zee,
    one won, two to too, four for, eight ate
"""
_SPELLINGS = {
    word: tuple(group.split()) for group in _SOUNDS_LIKE.split(",") for word in group.split()
}
_COMMON = """
    the of and in is it that was he she on as with at by we this but not they from have no yes
    all so my up out now can will do go get make take day man time good black white red green blue
"""
_ALTERNATIVES = (*WORDS, *DIGITS, *string.ascii_lowercase, *_COMMON.split())
# What each letter that is heard before or after the phrase costs.
_EXTRA_LETTER = 3.0
# The doubt that a phrase of six words may leave. More lets accents through, and wrong words too.
_MOST_DOUBT, _USUAL_WORDS = 20.0, 6
_MISFIT_WEIGHT = 2.0


@dataclass(frozen=True)
class Spotting:
    misfit: float  # log-odds of the recogniser's own spelling against the phrase, a letter
    regret: float  # log-odds that another word fits better, summed over the places
    first_frame: int
    last_frame: int


@lru_cache(maxsize=512)
def _states(words: tuple[str, ...], alphabet: str, backwards: bool) -> Integers:
    """(spellings, states) columns of letters with a gap after each, padded in front with -1."""
    known = _SPELLINGS if set(ALPHABET) <= set(alphabet) else {}
    spellings = [spelling for word in words for spelling in known.get(word, [word])]
    states = np.full((len(spellings), 2 * max(map(len, spellings)) + 2), -1)
    for row, spelling in zip(states, spellings, strict=True):
        row[-2 * len(spelling) :] = 0
        row[-2 * len(spelling) :: 2] = [
            alphabet.index(c) for c in spelling[:: -1 if backwards else 1]
        ]
    return states


def _after(
    logs: Floats, before: Floats, words: tuple[str, ...], alphabet: str, backwards: bool = False
) -> Floats:
    """Given the best score of the first t frames, the same with any one of the words added."""
    states = _states(words, alphabet, backwards)
    padding, after = states < 0, np.full(len(before), -np.inf)
    scores = np.full(states.shape, -np.inf)
    for frame, row in enumerate(logs):
        scores[padding] = before[frame]
        best = np.maximum(scores[:, 2:], scores[:, 1:-1])
        best[:, ::2] = np.maximum(best[:, ::2], scores[:, :-2:2])  # a letter needs no gap before it
        scores[:, 2:] = best + row[states[:, 2:]]
        after[frame + 1] = scores[:, -2:].max()
    return after


def spot(
    log_probabilities: Floats,
    words: Sequence[str],
    alphabet: str = ALPHABET,
    rivals: Sequence[str] = (),
) -> Spotting | None:
    """From (frames, letters) over `alphabet`. None if there are too few frames for the words.

    `rivals` are further words that each place is tried with.
    """
    spelled = (word for word in (*_ALTERNATIVES, *rivals) if set(word) <= set(alphabet))
    others = tuple(spelled) or tuple(alphabet[1:])
    logs = log_probabilities - log_probabilities.max(axis=1, keepdims=True)
    chains = []
    for frames, ordered, backwards in ((logs, words, False), (logs[::-1], words[::-1], True)):
        chain = [np.r_[0, np.maximum(frames[:, 0], -_EXTRA_LETTER).cumsum()]]
        for word in ordered:
            chain.append(_after(frames, chain[-1], (word,), alphabet, backwards))
        chains.append(chain)
    # prefixes[i][t] has the words before place i in the first t frames; suffixes the rest in the
    # rest.
    prefixes, suffixes = chains[0], [scores[::-1] for scores in chains[1][::-1]]
    starts, ends = prefixes[0] + suffixes[0], prefixes[-1] + suffixes[-1]
    if (best := ends.max()) == -np.inf:
        return None
    replaced = [
        (_after(logs, prefixes[i], others, alphabet) + suffixes[i + 1]).max()
        for i in range(len(words))
    ]
    first = np.flatnonzero(starts >= starts.max() - 1e-6)[-1]
    last = np.flatnonzero(ends >= best - 1e-6)[0]
    misfit = (prefixes[0][first] + suffixes[-1][last] - best) / sum(map(len, words))
    return Spotting(
        float(misfit), float(np.maximum(replaced - best, 0).sum()), int(first), int(last)
    )


def is_spoken(spotting: Spotting, n_words: int) -> bool:
    doubt = spotting.regret + _MISFIT_WEIGHT * spotting.misfit
    return doubt <= _MOST_DOUBT * math.sqrt(n_words / _USUAL_WORDS)
