"""When to judge a stream, and when to stop. No rule here reads a score."""

import math
from typing import NamedTuple

from avbio.phrases.listening import Listener
from avbio.streaming.hearing import Heard

_LONGEST_TAKE_SECONDS = 28  # within what a phrase may last
_PAUSE_SECONDS = 4  # after which the person is taken to have finished


def is_over(heard: Heard) -> bool:
    return heard.pause_seconds >= _PAUSE_SECONDS or heard.seconds >= _LONGEST_TAKE_SECONDS


class Look(NamedTuple):
    rate_share: float  # of the false-accept rate
    is_last: bool


# A group sequential test that spends the false-accept rate: each look is judged at a share of it,
# and the shares sum to one. So the rate holds for any model and any fitted thresholds, however the
# looks depend on each other. These are the seconds of speech that each early look waits for, and
# its share. A larger one decides more people sooner, and leaves less for weak ones at the end.
EARLY_LOOKS = ((1.7, 0.35), (2.6, 0.06), (3.6, 0.05), (5.0, 0.04))
_LEAST_SPEECH_SECONDS, _AMPLE_SPEECH_SECONDS = 1.0, 7.0


class FreeSpeech:
    """For a person who says anything."""

    def __init__(self, is_early: bool) -> None:
        self._looks, self._spent = EARLY_LOOKS if is_early else (), 0

    def last_look(self) -> Look:
        return Look(1 - sum(share for _, share in self._looks[: self._spent]), True)

    def due(self, heard: Heard) -> Look | None:
        enough = _LEAST_SPEECH_SECONDS if is_over(heard) else _AMPLE_SPEECH_SECONDS
        if heard.speech_seconds >= enough:
            return self.last_look()
        waiting = self._looks[self._spent :]
        if waiting and heard.speech_seconds >= waiting[0][0]:
            return Look(waiting[0][1], False)
        return None

    def spend(self) -> None:
        self._spent += 1

    def progress(self, heard: Heard) -> float:
        """Most people are decided at the first look, so it stands for most of the way."""
        if not self._looks:
            return heard.speech_seconds / _AMPLE_SPEECH_SECONDS
        return -math.expm1(-heard.speech_seconds / self._looks[0][0])


_WORD_SECONDS = 0.35  # of speech
# It listens in a pause of this length, or else this often, since noise can hide every pause.
_BREATH_SECONDS, _LISTEN_SECONDS = 0.3, 2.0
_HESITATION_SECONDS = 1.5  # after which a last word that was not heard is taken to be misheard


class Answer:
    """For a person who reads a phrase. There is one look, once it has been said."""

    def __init__(self, listener: Listener, words: int) -> None:
        self._listener, self._words = listener, words
        self._has_waited = False  # in the present pause
        self._listened = 0.0  # the seconds of speech that there were then

    def last_look(self) -> Look:
        return Look(1, True)

    def due(self, heard: Heard) -> Look | None:
        if heard.speech_seconds < _LEAST_SPEECH_SECONDS:
            return None
        if is_over(heard):
            return self.last_look()
        fresh = heard.speech_seconds - self._listened
        if fresh >= (0.1 if heard.pause_seconds >= _BREATH_SECONDS else _LISTEN_SECONDS):
            self._listened = heard.speech_seconds
            if self._listener.is_complete(heard.samples):
                return self.last_look()
        had_waited, self._has_waited = self._has_waited, heard.pause_seconds >= _HESITATION_SECONDS
        if self._has_waited and not had_waited and self._listener.find(heard.samples):
            return self.last_look()
        return None

    def progress(self, heard: Heard) -> float:
        return -math.expm1(-2 * heard.speech_seconds / (self._words * _WORD_SECONDS))
