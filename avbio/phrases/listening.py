"""Decide whether a stretch of speech says a phrase, with any kind of recogniser."""

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from avbio.core.arrays import Floats
from avbio.core.errors import InputError, MissingFileError
from avbio.core.files import StrPath
from avbio.media import SAMPLE_RATE
from avbio.phrases.spotting import Spotting, check_spelling, spot
from avbio.phrases.wav2vec import DEFAULT_RECOGNISER, ctc_recogniser
from avbio.phrases.words import phrase_words, spoken_words

Transcribe = Callable[[Floats], str]
RecogniserChoice = StrPath | Transcribe | None
Span = tuple[float, float]

MOST_SECONDS = 30  # a longer answer could hold thousands of guesses
# The doubt that a phrase of six words may leave. More lets accents through, and wrong words too.
_MOST_DOUBT, _USUAL_WORDS = 20.0, 6
_MISFIT_WEIGHT = 2.0
_EXTRA_WORDS = 2


def is_spoken(spotting: Spotting, n_words: int) -> bool:
    doubt = spotting.regret + _MISFIT_WEIGHT * spotting.misfit
    return doubt <= _MOST_DOUBT * math.sqrt(n_words / _USUAL_WORDS)


def transcript_holds(transcript: str, words: Sequence[str]) -> bool:
    """Whether the words are an unbroken run, with at most two other words.

    A transcript has no times, so only a phrase that fills the speech is known to be the face's.
    """
    wanted = "".join(words)  # "sun flower" is "sunflower"
    for one_by_one in (False, True):
        heard = spoken_words(transcript, one_by_one)
        edges, joined = set(np.cumsum([0, *map(len, heard)]).tolist()), "".join(heard)
        found = any(joined.startswith(wanted, at) and at + len(wanted) in edges for at in edges)
        if found and len(heard) <= len(words) + _EXTRA_WORDS:
            return True
    return False


@dataclass(frozen=True)
class Listener:
    """Listens for one phrase. Making it loads the recogniser, so a missing one fails at once."""

    words: list[str]
    recognise: Callable[[Floats], Floats | str]

    @classmethod
    def of(cls, phrase: str, recogniser: RecogniserChoice) -> "Listener":
        words = phrase_words(phrase)
        if not callable(recogniser):
            check_spelling(words)
        return cls(words, load_recogniser(recogniser))

    def find(self, samples: Floats) -> Span | None:
        """The seconds between which the phrase is spoken, if it is."""
        heard, seconds = self.recognise(samples), len(samples) / SAMPLE_RATE
        if isinstance(heard, str):
            return (0, seconds) if transcript_holds(heard, self.words) else None
        spotting, step = spot(heard, self.words), seconds / len(heard)
        if spotting is None or not is_spoken(spotting, len(self.words)):
            return None
        return spotting.first_frame * step, spotting.last_frame * step


def load_recogniser(recogniser: RecogniserChoice) -> Callable[[Floats], Floats | str]:
    if isinstance(recogniser, os.PathLike) and not os.path.isdir(recogniser):
        raise MissingFileError(f"{recogniser}: no such folder")  # the hub must not be told of it
    if recogniser is None or isinstance(recogniser, str | os.PathLike):
        return ctc_recogniser(os.fspath(recogniser or DEFAULT_RECOGNISER))
    if not callable(recogniser):
        raise InputError(
            f"recogniser must be a model's name, a folder or a function; got {recogniser!r}"
        )

    def transcribe(samples: Floats) -> str:
        if not isinstance(text := recogniser(samples), str):
            raise InputError(f"the recogniser must return text; got {type(text).__name__}")
        return text

    return transcribe
