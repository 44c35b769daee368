"""Require that the face which is in step says a given phrase."""

import math
from dataclasses import replace

import numpy as np

from avbio.core.deadlines import check_deadline
from avbio.features.encoder_inputs import LIP_RATE
from avbio.liveness.result import REASONS, LivenessResult
from avbio.media import SAMPLE_RATE, Sound
from avbio.media.damage import with_damage
from avbio.phrases.listening import MOST_SECONDS, Listener

_MARGIN_SECONDS = 0.3
_EDGE_SECONDS = 0.1  # a recogniser marks the middle of a sound, not its ends
# Over the phrase itself, the face is in sight this much, and matches this well on average. A live
# recording may hold a short dubbed or hidden part, and that must not be where the phrase is.
_LEAST_IN_SIGHT, _LEAST_MATCH = 0.8, 2.0
# A recording made beforehand all but never has the phrase, and a live speaker misses it about
# once in twenty. That ratio replaces the score, so that no threshold on it can pass a replay.
WRONG_PHRASE_SCORE = math.log(0.05)


def with_phrase(result: LivenessResult, sound: Sound, listener: Listener) -> LivenessResult:
    """The result, unless it is "live" without the phrase."""
    if not result:
        return result
    evidence = result.evidence
    speaking = evidence.speaking
    first, last = evidence.times[speaking][[0, -1]] + np.array([-_MARGIN_SECONDS, _MARGIN_SECONDS])
    if last - first > MOST_SECONDS:
        return _failed(result, "too_long")
    first, step = max(first, 0), SAMPLE_RATE // LIP_RATE
    # Only what the face can vouch for is listened to.
    audible = np.repeat(~evidence.unmatched, step)[: len(sound.samples)]
    samples = (sound.samples * audible)[round(first * SAMPLE_RATE) : round(last * SAMPLE_RATE)]
    check_deadline()
    if span := listener.find(samples):
        during = (
            speaking & (evidence.times >= first + span[0]) & (evidence.times <= first + span[1])
        )
        if (
            during.any()
            and evidence.in_sight[during].mean() >= _LEAST_IN_SIGHT
            and evidence.match[during].mean() >= _LEAST_MATCH
        ):
            return replace(
                result,
                phrase_span=(
                    float(first + span[0] - _EDGE_SECONDS),
                    float(first + span[1] + _EDGE_SECONDS),
                ),
            )
    return _failed(result, "wrong_phrase")


def _failed(result: LivenessResult, reason: str) -> LivenessResult:
    verdict, message = REASONS[reason]
    score = None if verdict == "undecided" else WRONG_PHRASE_SCORE
    message = with_damage(message, result.damage)
    return replace(result, verdict=verdict, reason=reason, message=message, score=score)
