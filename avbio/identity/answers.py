"""Whether a recording answers a challenge: in its sound alone, or by the face that is in step."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from avbio.capture.observation import Observation
from avbio.capture.observer import observe_any
from avbio.capture.speech import speech_and_music, speech_shortfall
from avbio.core.arrays import Flags
from avbio.core.deadlines import check_deadline, deadline
from avbio.core.errors import MediaError
from avbio.core.plain import PlainData
from avbio.faces import FaceTrack
from avbio.features.encoder_inputs import LIP_RATE, VOICE_RATE
from avbio.identity.expert import own_expert
from avbio.identity.material import Looks
from avbio.liveness.result import REASONS, WRONG_PHRASE_SCORE, LivenessResult
from avbio.media import SAMPLE_RATE, Limits, Source
from avbio.media.damage import with_damage
from avbio.phrases.listening import MOST_SECONDS, Find, RecogniserChoice, Span, listen_for

_MARGIN_SECONDS = 0.3
_EDGE_SECONDS = 0.1  # a recogniser marks the middle of a sound, not its ends
# Over the phrase itself, the face is in sight this much, and matches this well on average. A live
# recording may hold a short dubbed or hidden part, and that must not be where the phrase is.
_LEAST_IN_SIGHT, _LEAST_MATCH = 0.8, 2.0
_MOST_JUMPS = 2  # a head can jerk once or twice; a phrase that is edited together jumps each word
# The rest of the track is compared with the phrase's face in stretches of this many portraits,
# at a false-accept rate that one person in one sitting all but always meets.
_STRETCH_PORTRAITS, _MOST_STRETCHES, _SAME_FACE_RATE = 3, 12, 0.1


@dataclass(frozen=True, eq=False)
class PhraseResult(PlainData):
    """True only if the verdict is "accept"."""

    verdict: Literal["accept", "reject", "undecided"]
    reason: str
    message: str
    span: Span | None = None  # the seconds between which the phrase was heard
    damage: str | None = None

    def __bool__(self) -> bool:
        return self.verdict == "accept"


def _heard(seen: Observation, find: Find, speaking: Flags, rate: int, audible: Flags) -> Span | str:
    """Where the phrase is, or the reason that it is not."""
    times = np.flatnonzero(speaking) / rate
    first, last = max(times[0] - _MARGIN_SECONDS, 0), times[-1] + _MARGIN_SECONDS
    if last - first > MOST_SECONDS:
        return "too_long"
    window = np.s_[round(first * SAMPLE_RATE) : round(last * SAMPLE_RATE)]
    samples = seen.sound.samples[window]
    check_deadline()
    span = find(samples * audible.repeat(SAMPLE_RATE // rate)[window][: len(samples)])
    return (float(first + span[0]), float(first + span[1])) if span else "wrong_phrase"


def _widened(span: Span) -> Span:
    return max(span[0] - _EDGE_SECONDS, 0), span[1] + _EDGE_SECONDS


def phrase_in_sound(seen: Observation, find: Find) -> PhraseResult:
    speaking = speech_and_music(seen.mel_power)[0] if seen.has_sound else np.zeros(1, bool)
    found: Span | str = "no_speech"
    if speech_shortfall(speaking, VOICE_RATE) != "no_speech":
        found = _heard(seen, find, speaking, VOICE_RATE, np.ones_like(speaking))
    if not isinstance(found, str):
        message = with_damage("The phrase was spoken.", seen.damage)
        return PhraseResult("accept", "spoken", message, _widened(found), seen.damage)
    verdict: Literal["reject", "undecided"] = "reject" if found == "wrong_phrase" else "undecided"
    return PhraseResult(
        verdict, found, with_damage(REASONS[found][1], seen.damage), None, seen.damage
    )


def _is_one_person(track: FaceTrack, span: Span) -> bool:
    """A track can join two people's faces, across a cut or a dissolve."""
    expert = own_expert("face", "bundled")
    sides = [
        [each for each in track.portraits if start <= each.seconds < end]
        for start, end in ((-math.inf, span[0]), span, (span[1], math.inf))
    ]
    stretches = [
        side[at : at + _STRETCH_PORTRAITS]
        for side in sides[::2]
        for at in range(0, len(side) - 1, _STRETCH_PORTRAITS)
    ]
    if not stretches:
        return True
    # The portraits at the phrase's ends stand in if it is too short to have its own.
    own = sides[1] or sides[0][-1:] or sides[2][:1]
    chosen = [own[:: -(-len(own) // 6)], *stretches[:: -(-len(stretches) // _MOST_STRETCHES)]]
    templates = expert.templates(np.array([expert.vector(Looks(portraits=e)) for e in chosen]))
    scores = expert.scores(templates[1:], templates[:1])
    return bool(scores.min() >= expert.thresholds(_SAME_FACE_RATE))


def with_phrase(result: LivenessResult, seen: Observation, find: Find) -> LivenessResult:
    """The result, unless it is "live" without its face saying the phrase in one take."""
    if not result or result.speaker is None:
        return result
    evidence, track = result.evidence, seen.tracks[result.speaker]
    # Only what the face can vouch for is listened to.
    span = _heard(seen, find, evidence.speaking, LIP_RATE, ~evidence.unmatched)
    if isinstance(span, str):
        return _failed(result, span)
    during = evidence.speaking & (evidence.times >= span[0]) & (evidence.times <= span[1])
    if (
        not during.any()
        or evidence.in_sight[during].mean() < _LEAST_IN_SIGHT
        or evidence.match[during].mean() < _LEAST_MATCH
    ):
        return _failed(result, "wrong_phrase")
    start, end = evidence.times[during][[0, -1]]
    breaks, jumps = (((t > start) & (t < end)).sum() for t in (track.breaks, track.jumps()))
    if breaks or jumps > _MOST_JUMPS or not _is_one_person(track, (start, end)):
        return _failed(result, "broken_take")
    return replace(result, phrase_span=_widened(span))


def _failed(result: LivenessResult, reason: str) -> LivenessResult:
    verdict, message = REASONS[reason]
    score = None if verdict == "undecided" else WRONG_PHRASE_SCORE
    message = with_damage(message, result.damage)
    return replace(result, verdict=verdict, reason=reason, message=message, score=score)


def check_phrase(
    recording: Source,
    phrase: str,
    *,
    language: str | None = None,
    recogniser: RecogniserChoice = None,
    limits: Limits | None = None,
    timeout: float | None = None,
) -> PhraseResult:
    """Is the phrase spoken in this recording? It checks the words alone, and not who says them.

    phrase: digits need nothing more. Words need the `phrase` extra, or a `recogniser`.
    language: a code such as "es". By default it is the drawn phrase's own, or English.
    recogniser: a trained `DigitRecogniser` or its path, a CTC model's name or folder, or a
        function from 16 kHz samples to text.
    """
    find = listen_for(phrase, recogniser, language).find
    with deadline(timeout):
        seen = observe_any(recording, limits=limits, threads=1, looks=False)
        if not seen.has_sound:
            raise MediaError(f"{seen.name} has no sound track")
        return phrase_in_sound(seen, find)
