"""Decide whether a stretch of speech says a phrase, with any kind of recogniser."""

import itertools
import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from avbio.core.arrays import Floats
from avbio.core.errors import InputError
from avbio.media import SAMPLE_RATE
from avbio.phrases.choices import Recognise, RecogniserChoice
from avbio.phrases.digit_spotting import allowed_edits, spot_digits
from avbio.phrases.digits import STEP_SECONDS, DigitRecogniser, bundled_recogniser
from avbio.phrases.languages import LANGUAGES, as_digits, digit_names, digits_in, language_code
from avbio.phrases.spotting import is_spoken, spot
from avbio.phrases.wav2vec import DEFAULT_RECOGNISER, ctc_recogniser
from avbio.phrases.words import DIGITS, UNSPACED, phrase_words, spoken_words

Span = tuple[float, float]
Find = Callable[[Floats], Span | None]


class Listener(NamedTuple):
    name: str  # of its recogniser
    find: Find  # from samples to the seconds between which the phrase is spoken, if it is
    # Whether its last word has come too. `find` forgives a missing one, and would cut a reader off.
    is_complete: Callable[[Floats], bool]

    @classmethod
    def of(cls, name: str, find: Find) -> "Listener":
        return cls(name, find, lambda samples: find(samples) is not None)


MOST_SECONDS = 30  # a longer answer could hold thousands of guesses
_EXTRA_WORDS, _CHARACTERS_A_WORD = 2, 2
_HALF_WORD = 0.15  # seconds: the digit recogniser marks one moment of each word
_OTHER_LANGUAGES = (
    "For another language, give as the recogniser one from avbio.train_digits, a CTC model's "
    "name, or your own function."
)


def _holds(heard: Sequence[object], words: Sequence[object], spare: int) -> bool:
    parts = [str(each) for each in heard]
    wanted, joined = "".join(map(str, words)), "".join(parts)  # "sun flower" is "sunflower"
    edges = set(np.cumsum([0, *map(len, parts)]).tolist())
    found = any(joined.startswith(wanted, at) and at + len(wanted) in edges for at in edges)
    return found and len(heard) <= len(words) + spare


def transcript_holds(transcript: str, phrase: str, languages: Sequence[str] = LANGUAGES) -> bool:
    """Whether the phrase is an unbroken run, with at most two other words. Digits may be written
    as numerals, or as the words of any one of the languages.

    A transcript has no times, so only a phrase that fills the speech is known to be the face's.
    """
    spare = _EXTRA_WORDS * (_CHARACTERS_A_WORD if UNSPACED.search(transcript) else 1)
    readings = itertools.product(
        *([spoken_words(text, each) for each in (False, True)] for text in (transcript, phrase))
    )
    return any(
        _holds(heard, words, spare)
        or any(_holds(as_digits(heard, each), as_digits(words, each), spare) for each in languages)
        for heard, words in readings
    )


def _with_function(transcribe: Recognise, phrase: str, language: str | None) -> Find:
    if language is not None and any(character.isdecimal() for character in phrase):
        digits_in(language)  # without their names, honest answers would be refused

    def find(samples: Floats) -> Span | None:
        if not isinstance(text := transcribe(samples), str):
            raise InputError(f"the recogniser must return text; got {type(text).__name__}")
        languages = [each for each in LANGUAGES if language in (None, each)]
        return (
            (0, len(samples) / SAMPLE_RATE) if transcript_holds(text, phrase, languages) else None
        )

    return find


def _with_digits(recogniser: DigitRecogniser, digits: Sequence[int]) -> Listener:
    def find(samples: Floats) -> Span | None:
        edits, first, last = spot_digits(recogniser(samples), digits)
        span = max(first * STEP_SECONDS - _HALF_WORD, 0), last * STEP_SECONDS + _HALF_WORD
        return span if edits <= allowed_edits(len(digits)) else None

    def is_complete(samples: Floats) -> bool:
        heard = recogniser(samples)
        whole, without_last = (spot_digits(heard, each)[0] for each in (digits, digits[:-1]))
        return whole <= min(allowed_edits(len(digits)), without_last)

    return Listener(recogniser.name, find, is_complete)


def _with_letters(name: str, words: Sequence[str], language: str | None) -> Find:
    recogniser, rivals = ctc_recogniser(name), []
    if language in LANGUAGES and language != "en":
        rivals = digit_names(language)
        words = [rivals[DIGITS.index(word)] if word in DIGITS else word for word in words]
    elif language not in (None, "en") and set(words) & set(DIGITS):
        digits_in(language)
    if unknown := set("".join(words)) - set(recogniser.alphabet):
        raise InputError(f"{name} has no letter {min(unknown)!r}. {_OTHER_LANGUAGES}")

    def find(samples: Floats) -> Span | None:
        heard = recogniser(samples)
        spotting = spot(heard, words, recogniser.alphabet, rivals)
        if spotting is None or not is_spoken(spotting, len(words)):
            return None
        step = len(samples) / SAMPLE_RATE / len(heard)
        return spotting.first_frame * step, spotting.last_frame * step

    return find


def _digits_of(words: Sequence[str], language: str) -> list[int] | None:
    values = as_digits(words, language if language in LANGUAGES else "en")
    digits = [each for each in values if isinstance(each, int)]
    return digits if len(digits) == len(words) else None


def _apparent_language(words: Sequence[str]) -> str | None:
    """Of a phrase whose language is not stated, if it is all digits."""
    return next((language for language in LANGUAGES if _digits_of(words, language)), None)


def _resolved(choice: RecogniserChoice, is_digits: bool) -> Recognise | str:
    if choice is None:
        return bundled_recogniser() if is_digits else DEFAULT_RECOGNISER
    if not isinstance(choice, str | os.PathLike):
        if not callable(choice):
            raise InputError(f"recogniser must be a name, a path or a function; got {choice!r}")
        return choice
    name = os.fspath(choice)
    is_path = isinstance(choice, os.PathLike) or name.endswith(".npz")
    if os.path.isfile(name) or (is_path and not os.path.isdir(name)):
        return DigitRecogniser.load(name)  # the hub must not be told of a missing path
    return name


def listen_for(phrase: str, recogniser: RecogniserChoice, language: str | None = None) -> Listener:
    """It loads the recogniser, so one that is missing or cannot hear the phrase fails at once."""
    stated = language or getattr(phrase, "language", None)
    stated = stated and language_code(stated)
    words = phrase_words(phrase, digits_one_by_one=stated not in (None, "en"))
    language = stated or _apparent_language(words)
    digits = _digits_of(words, language or "en")
    chosen = _resolved(recogniser, digits is not None)
    if isinstance(chosen, DigitRecogniser):
        if digits is None:
            raise InputError(f"this recogniser hears only digits; got the phrase {phrase!r}")
        if chosen.language != language and (stated or language != "en"):
            raise InputError(
                f"the recogniser knows {chosen.language!r}, not {language!r}. {_OTHER_LANGUAGES}"
            )
        return _with_digits(chosen, digits)
    if not isinstance(chosen, str):
        name = getattr(chosen, "__qualname__", type(chosen).__qualname__)
        return Listener.of(name, _with_function(chosen, phrase, stated))
    is_english = language in (None, "en") and "".join(words).isascii()
    if chosen.partition("@")[0] == DEFAULT_RECOGNISER and not is_english:
        raise InputError(f"{chosen} hears only English. {_OTHER_LANGUAGES}")
    return Listener.of(chosen, _with_letters(chosen, words, language))
