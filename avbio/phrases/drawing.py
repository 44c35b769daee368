"""Draw a random phrase."""

import secrets
from collections.abc import Iterable

from avbio.core.arrays import positive_integer
from avbio.core.errors import InputError
from avbio.phrases.languages import language_code
from avbio.phrases.words import MOST_WORDS, WORDS, phrase_words

_DRAWN_DIGITS, _DRAWN_WORDS, _FEWEST_WORDS = 8, 5, 4
_LEAST_CHOICE = 10  # words to draw from, as many as there are digits
_AMPLE_CHOICE = 40  # from which fewer words are drawn, and none twice


class Phrase(str):
    """The text to show. One from a gallery has the `id` of its challenge."""

    language: str | None = None
    id: str | None = None


def _vocabulary(words: Iterable[str] | str) -> list[str]:
    if isinstance(words, str) and words == "english":
        return list(WORDS)
    if isinstance(words, str) or not isinstance(words, Iterable):
        raise InputError(f'words must be a list of words, or "english"; got {words!r}')
    distinct = {tuple(phrase_words(word)): word.strip() for word in words}
    if len(distinct) < _LEAST_CHOICE:
        raise InputError(f"words must hold {_LEAST_CHOICE} different ones; got {len(distinct)}")
    return list(distinct.values())


def draw_phrase(
    n_words: int | None = None,
    *,
    language: str | None = None,
    words: Iterable[str] | str | None = None,
) -> Phrase:
    """Eight digits, from the system's secure generator.

    language: a code, such as "es", for the language that it will be read in.
    words: draw from these instead: your own, or "english" for a hundred everyday words. Five are
        drawn, or eight if there are under forty.
    """
    choices = list("0123456789") if words is None else _vocabulary(words)
    usual = _DRAWN_DIGITS if len(choices) < _AMPLE_CHOICE else _DRAWN_WORDS
    count = usual if n_words is None else positive_integer(n_words, "n_words", _FEWEST_WORDS)
    if count > MOST_WORDS:
        raise InputError(f"n_words can be {MOST_WORDS} at the most; got {n_words}")
    generator = secrets.SystemRandom()
    is_ample = len(choices) >= max(_AMPLE_CHOICE, count)
    drawn = generator.sample(choices, count) if is_ample else generator.choices(choices, k=count)
    phrase = Phrase(" ".join(drawn))
    phrase.language = None if language is None else language_code(language)
    return phrase
