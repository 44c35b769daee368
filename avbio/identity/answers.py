"""Whether a recording answers a challenge: in its sound alone, or by the face that is in step."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

import numpy as np

from avbio.capture.observation import Observation
from avbio.capture.observer import observe_any
from avbio.capture.speech import speech_and_music, speech_shortfall
from avbio.core.arrays import Flags
from avbio.core.deadlines import check_deadline, deadline
from avbio.core.errors import MediaError
from avbio.core.plain import PlainData
from avbio.faces import FaceTrack
from avbio.faces.tracks import Portrait
from avbio.features.encoder_inputs import LIP_RATE, VOICE_RATE
from avbio.identity.expert import Templates, own_expert
from avbio.identity.material import Looks
from avbio.liveness.result import REASONS, WRONG_PHRASE_SCORE, LivenessResult
from avbio.media import SAMPLE_RATE, Limits, Source
from avbio.media.damage import with_damage
from avbio.phrases.choices import RecogniserChoice
from avbio.phrases.listening import MOST_SECONDS, Find, Span, listen_for

Item = TypeVar("Item")

_MARGIN_SECONDS = 0.3
_EDGE_SECONDS = 0.1  # a recogniser marks the middle of a sound, not its ends
# Over the phrase itself, the face is in sight this much, and matches this well on average. A live
# recording may hold a short dubbed or hidden part, and that must not be where the phrase is.
_LEAST_IN_SIGHT, _LEAST_MATCH = 0.8, 2.0
# A head can jerk, or be hidden by a hand, once or twice. An edited phrase jumps at each word.
_MOST_INTERRUPTIONS = 2
# Stretches of the track are compared with the phrase's face at these false-accept rates: the first
# where the face was lost in between, and the second where only a dissolve could have changed it.
_ACROSS_BREAK_RATE, _UNBROKEN_RATE = 0.1, 0.4
_STRETCH_PORTRAITS, _MOST_STRETCHES = 3, 12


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


def phrase_in_sound(seen: Observation, find: Find, speaking: Flags) -> PhraseResult:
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
    expert, parts = own_expert("face", "bundled"), defaultdict(list)
    for each in track.portraits:
        side = int(each.seconds >= span[0]) + int(each.seconds > span[1])  # 1 within the phrase
        parts[int((track.breaks <= each.seconds).sum()), side].append(each)
    main = max(parts, key=lambda part: (part[1] == 1, len(parts[part])))
    own = parts.pop(main)
    stretches = [
        (run, portraits[at : at + _STRETCH_PORTRAITS])
        for (run, _), portraits in parts.items()
        for at in range(0, len(portraits) - 1, _STRETCH_PORTRAITS)
    ]

    def template(portraits: list[Portrait]) -> Templates:
        return expert.templates(np.array([expert.vector(Looks(portraits=portraits))]))

    speaker = template(_spread(own, 2 * _STRETCH_PORTRAITS)) if stretches else None
    return speaker is None or all(
        expert.scores(template(portraits), speaker)[0]
        >= expert.thresholds(_UNBROKEN_RATE if run == main[0] else _ACROSS_BREAK_RATE)
        for run, portraits in _spread(stretches, _MOST_STRETCHES)
    )


def _spread(items: list[Item], most: int) -> list[Item]:
    return items[:: -(-len(items) // most)]


def _is_one_take(track: FaceTrack, span: Span) -> bool:
    """A face that is lost, and at once found somewhere else, has been cut to."""
    breaks, jumps = ({*t[(t > span[0]) & (t < span[1])]} for t in (track.breaks, track.jumps()))
    is_edited = bool(breaks & jumps) or len(breaks | jumps) > _MOST_INTERRUPTIONS
    return not is_edited and _is_one_person(track, span)


def with_phrase(result: LivenessResult, seen: Observation, find: Find) -> LivenessResult:
    """The result, unless it is "live" without its face saying the phrase in one take."""
    if not result:
        return result
    assert result.speaker is not None  # it is live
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
    if not _is_one_take(track, tuple(evidence.times[during][[0, -1]])):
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
        return phrase_in_sound(seen, find, speech_and_music(seen.mel_power)[0])
