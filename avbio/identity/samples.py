"""Take a voice, a face and a liveness verdict from one observation, all of one person."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from avbio.capture.observation import Observation
from avbio.capture.observer import observe_any
from avbio.capture.speech import detect_speech, speech_shortfall
from avbio.core.arrays import Flags, Floats, Image
from avbio.faces import FaceTrack
from avbio.faces.detection import RIVAL_WIDTH
from avbio.faces.portraits import find_portraits
from avbio.features.activity import near_speech
from avbio.features.encoder_inputs import LIP_RATE, VOICE_RATE
from avbio.identity.embedders import Trait
from avbio.identity.expert import Expert
from avbio.identity.fingerprints import Soundprint
from avbio.liveness.learned import LearnedModel
from avbio.liveness.loading import load_learned_model
from avbio.liveness.phrase import with_phrase
from avbio.liveness.result import LivenessResult
from avbio.media import SAMPLE_RATE, Limits, Source
from avbio.phrases.listening import Listener
from avbio.stats.calibration import DEFAULT_FALSE_ACCEPT_RATE, Thresholds

_PORTRAITS = 10
_MOST_SPEECH_SECONDS = 120  # more tells no more about a voice


@dataclass
class Sample:
    """`parts` has what an expert embeds, by trait; `lacks` has the reason for each missing one."""

    name: str
    parts: dict[str, list[Any]] = field(default_factory=dict)
    lacks: dict[str, str] = field(default_factory=dict)
    speech_seconds: float = 0
    liveness: LivenessResult | None = None
    soundprint: Soundprint | None = None
    damage: str | None = None


@dataclass(frozen=True, eq=False)
class Probe:
    """A sample once the experts have embedded it."""

    vectors: Mapping[Trait, Floats]
    lacks: Mapping[str, str]
    liveness: LivenessResult | None
    damage: str | None

    @classmethod
    def of(cls, sample: Sample, experts: Mapping[Trait, Expert]) -> "Probe":
        vectors = {
            trait: expert.vector(sample.parts[trait])
            for trait, expert in experts.items()
            if trait not in sample.lacks
        }
        return cls(vectors, sample.lacks, sample.liveness, sample.damage)


def observe_traits(
    source: Source,
    traits: Collection[str],
    audio: Source | None = None,
    limits: Limits | None = None,
    threads: int | None = None,
) -> Observation:
    """Decodes no more than those traits need."""
    return observe_any(source, audio, limits, threads, looks=_looks(traits))


def _looks(traits: Collection[str]) -> bool:
    return "face" in traits or "liveness" in traits


def take_sample(
    seen: Observation,
    traits: Collection[str],
    model: LearnedModel | None = None,
    false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
    fitted: Thresholds | None = None,
    listener: Listener | None = None,
) -> Sample:
    """Liveness is judged if it is among the traits, or to find the speaker among several faces."""
    sample = Sample(seen.name, damage=seen.damage)
    if not seen.has_sound:
        sample.lacks |= {"voice": "no_sound", "liveness": "no_sound"}
    if not seen.has_picture:
        sample.lacks |= {"face": "no_picture", "liveness": "no_picture"}
    elif seen.photo is not None:
        sample.lacks["liveness"] = "not_a_video"
        _set_face(sample, [[each] for each in find_portraits(seen.photo.grey)])
    elif _looks(traits):
        if seen.has_sound and ("liveness" in traits or len(seen.tracks) > 1):
            result = (model or load_learned_model()).judge(seen, false_accept_rate, fitted)
            sample.liveness = result = (
                with_phrase(result, seen.sound, listener) if listener else result
            )
            if result.verdict == "undecided":
                sample.lacks["liveness"] = result.reason
            if result and result.speaker is not None:
                _take_speaker(sample, seen, seen.tracks[result.speaker], result)
                return sample
        widths = {track: np.median(track.boxes[:, 2]) for track in seen.tracks}
        rivals = [each for each in widths if widths[each] >= RIVAL_WIDTH * max(widths.values())]
        _set_face(sample, [_portraits(each, each.times) for each in rivals])
    if seen.has_sound and "voice" in traits:
        speaking = detect_speech(seen.mel_power)
        sample.soundprint = Soundprint(seen.sound.samples, speaking, VOICE_RATE)
        _set_voice(sample, seen.sound.samples, speaking, VOICE_RATE)
    return sample


def _portraits(track: FaceTrack, times: Floats) -> list[Image]:
    return [each.image for each in track.portraits_at(times, _PORTRAITS)]


def _set_face(sample: Sample, candidates: list[list[Image]]) -> None:
    if len(candidates) == 1 and candidates[0]:
        sample.parts["face"] = candidates[0]
    else:
        sample.lacks["face"] = "several_faces" if len(candidates) > 1 else "no_face"


def _set_voice(sample: Sample, samples: Floats, speaking: Flags, rate: int) -> None:
    sample.speech_seconds = float(speaking.sum() / rate)
    if reason := speech_shortfall(speaking, rate):
        sample.lacks["voice"] = reason
        return
    steps = int(np.searchsorted(speaking.cumsum(), _MOST_SPEECH_SECONDS * rate))
    # Long silences would be taken for the speech's own level.
    near = near_speech(speaking[:steps], rate).repeat(SAMPLE_RATE // rate)[: len(samples)]
    sample.parts["voice"] = [samples[: len(near)][near]]


def _take_speaker(
    sample: Sample, seen: Observation, track: FaceTrack, result: LivenessResult
) -> None:
    """The face and the voice, only from where the two match and any phrase is being spoken."""
    times, kept, samples = result.evidence.times, ~result.evidence.unmatched, seen.sound.samples
    speaking = detect_speech(seen.mel_power)[:: VOICE_RATE // LIP_RATE]
    sample.soundprint = Soundprint(samples, speaking, LIP_RATE)
    if result.phrase_span:
        kept &= (times >= result.phrase_span[0]) & (times <= result.phrase_span[1])
    own = samples[kept.repeat(SAMPLE_RATE // LIP_RATE)[: len(samples)]]
    _set_voice(sample, own, speaking[kept], LIP_RATE)
    _set_face(sample, [_portraits(track, times[speaking & kept])])
    scores = [face.score for face in result.faces if face.score is not None]
    if sum(score >= result.threshold for score in scores) > 1:
        sample.lacks["face"] = "several_faces"
