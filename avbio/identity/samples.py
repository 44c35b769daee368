"""Take a voice, a face and a liveness verdict from one observation, all of one person."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from avbio.capture.observation import Observation
from avbio.capture.observer import observe_any
from avbio.capture.speech import speech_and_music, speech_shortfall
from avbio.core.arrays import Floats
from avbio.core.parallel.threads import ordered_map
from avbio.faces import FaceTrack
from avbio.faces.detection import RIVAL_WIDTH
from avbio.faces.tracks import Portrait
from avbio.features.activity import is_narrowband
from avbio.features.encoder_inputs import LIP_RATE, VOICE_RATE
from avbio.identity.answers import PhraseResult, phrase_in_sound, with_phrase
from avbio.identity.embedders import Trait
from avbio.identity.expert import Expert, Experts
from avbio.identity.fingerprints import Soundprint
from avbio.identity.material import Looks, Material, Speech
from avbio.liveness.learned import LearnedModel
from avbio.liveness.loading import load_learned_model
from avbio.liveness.result import LivenessResult
from avbio.media import Limits, Source
from avbio.phrases.listening import Find
from avbio.stats.calibration import DEFAULT_FALSE_ACCEPT_RATE, Thresholds

_PORTRAITS = 10


@dataclass
class Sample:
    """`lacks` has the reason for each trait that has no `material`."""

    name: str
    material: dict[Trait, Material] = field(default_factory=dict)
    lacks: dict[str, str] = field(default_factory=dict)
    speech_seconds: float = 0
    liveness: LivenessResult | None = None
    soundprint: Soundprint | None = None
    damage: str | None = None
    is_narrowband: bool = False

    def plain_parts(self, trait: Trait) -> list[Any] | str:
        """What a caller's function is given, or the reason that there is nothing."""
        return self.lacks.get(trait) or self.material[trait].plain_parts()


@dataclass(frozen=True, eq=False)
class Probe:
    """A sample once the experts have embedded it."""

    vectors: Mapping[int, Floats]  # by the expert's number
    misses: Mapping[int, str]  # the reason, for each expert that found nothing to embed
    lacks: Mapping[str, str]
    liveness: LivenessResult | None
    damage: str | None
    is_narrowband: bool = False

    @classmethod
    def of(cls, sample: Sample, experts: Experts, threads: int | None = 1) -> "Probe":
        able = {n: expert for n, expert in experts.items() if expert.trait not in sample.lacks}
        # A caller's function is not known to be safe on another thread.
        threads = threads if all(each.networks for each in able.values()) else 1
        made = ordered_map(lambda e: e.vector(sample.material[e.trait]), [*able.values()], threads)
        found = dict(zip(able, made, strict=True))
        return cls(
            {number: each for number, each in found.items() if not isinstance(each, str)},
            {number: each for number, each in found.items() if isinstance(each, str)},
            sample.lacks,
            sample.liveness,
            sample.damage,
            sample.is_narrowband,
        )


def observe_traits(
    source: Source,
    traits: Collection[str],
    experts: Iterable[Expert] = (),
    audio: Source | None = None,
    limits: Limits | None = None,
    threads: int | None = None,
    thorough: bool = True,
) -> Observation:
    """Decodes no more than those traits need, and colour only for an expert that takes it."""
    colour = "face" in traits and any(e.trait == "face" and e.networks for e in experts)
    return observe_any(
        source, audio, limits, threads, looks=_looks(traits), colour=colour, thorough=thorough
    )


def _looks(traits: Collection[str]) -> bool:
    return "face" in traits or "liveness" in traits


def take_sample(
    seen: Observation,
    traits: Collection[str],
    model: LearnedModel | None = None,
    false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
    fitted: Thresholds | None = None,
    find: Find | None = None,
) -> Sample:
    """Liveness is judged if it is among the traits, or to find the speaker among several faces."""
    sample = Sample(seen.name, damage=seen.damage)
    sample.is_narrowband = seen.has_sound and is_narrowband(seen.mel_power)
    if not seen.has_sound:
        sample.lacks |= dict.fromkeys(("voice", "liveness", "phrase"), "no_sound")
    if not seen.has_picture:
        sample.lacks |= {"face": "no_picture", "liveness": "no_picture"}
    elif seen.photo is not None:
        sample.lacks["liveness"] = "not_a_video"
        sample.material["face"] = Looks(seen.photo)
    elif _looks(traits):
        if seen.has_sound and ("liveness" in traits or len(seen.tracks) > 1):
            result = (model or load_learned_model()).judge(seen, false_accept_rate, fitted)
            if find and "liveness" in traits:
                result = with_phrase(result, seen, find)
            sample.liveness = result
            if result.verdict == "undecided":
                sample.lacks["liveness"] = result.reason
            if result and result.speaker is not None and ("liveness" in traits or not find):
                _take_speaker(sample, seen, seen.tracks[result.speaker], result)
                return sample
        widths = {track: np.median(track.boxes[:, 2]) for track in seen.tracks}
        rivals = [each for each in widths if widths[each] >= RIVAL_WIDTH * max(widths.values())]
        _set_face(sample, [each.portraits_at(each.times, _PORTRAITS) for each in rivals])
    if seen.has_sound and ("voice" in traits or find):
        speech = Speech.of(seen.sound.samples, seen.mel_power)
        sample.soundprint = Soundprint(speech.samples, speech.speaking, VOICE_RATE)
        if find and "liveness" not in traits:
            speech = _answer(sample, speech, phrase_in_sound(seen, find, speech.speaking))
        _set_voice(sample, speech)
    return sample


def _answer(sample: Sample, speech: Speech, answer: PhraseResult) -> Speech:
    """The speech of the phrase itself, if it is there."""
    if answer.span is None:
        sample.lacks["phrase"] = answer.reason
        return speech
    times = np.arange(len(speech.speaking)) / speech.rate
    return speech.only((times >= answer.span[0]) & (times <= answer.span[1]))


def _set_face(sample: Sample, candidates: list[list[Portrait]]) -> None:
    if len(candidates) == 1 and candidates[0]:
        sample.material["face"] = Looks(portraits=candidates[0])
    else:
        sample.lacks["face"] = "several_faces" if len(candidates) > 1 else "no_face"


def _set_voice(sample: Sample, speech: Speech) -> None:
    sample.speech_seconds = speech.seconds
    if reason := speech_shortfall(speech.speaking, speech.rate):
        sample.lacks["voice"] = reason
    else:
        sample.material["voice"] = speech


def _take_speaker(
    sample: Sample, seen: Observation, track: FaceTrack, result: LivenessResult
) -> None:
    """The face and the voice, only from where the two match and any phrase is being spoken."""
    times, kept = result.evidence.times, ~result.evidence.unmatched
    speaking, music = (each[:: VOICE_RATE // LIP_RATE] for each in speech_and_music(seen.mel_power))
    sample.soundprint = Soundprint(seen.sound.samples, speaking, LIP_RATE)
    if result.phrase_span:
        kept &= (times >= result.phrase_span[0]) & (times <= result.phrase_span[1])
    _set_voice(sample, Speech(seen.sound.samples, speaking, music, LIP_RATE).only(kept))
    _set_face(sample, [track.portraits_at(times[speaking & kept], _PORTRAITS)])
    scores = [face.score for face in result.faces if face.score is not None]
    if sum(score >= result.threshold for score in scores) > 1:
        sample.lacks["face"] = "several_faces"
