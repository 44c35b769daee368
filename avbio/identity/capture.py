"""One decode of a recording gives its voice, its face and its liveness, all of one person."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from avbio.capture.observation import Observation
from avbio.core.arrays import Flags, Floats, Image
from avbio.faces import FaceTrack, track_faces
from avbio.faces.detection import RIVAL_WIDTH
from avbio.faces.portraits import find_portraits
from avbio.features.activity import near_speech
from avbio.features.encoder_inputs import LIP_RATE, VOICE_RATE, relative_mel_power
from avbio.identity.expert import Expert, Trait
from avbio.identity.fingerprints import Soundprint
from avbio.liveness.learned import LearnedModel
from avbio.liveness.model import DEFAULT_FALSE_ACCEPT_RATE, speech_shortfall
from avbio.liveness.phrase import with_phrase
from avbio.liveness.result import LivenessResult
from avbio.media import SAMPLE_RATE, Limits, Reader, Sound, Source
from avbio.phrases.listening import Listener
from avbio.stats.calibration import Thresholds

_PORTRAITS = 10
_MOST_SPEECH_SECONDS = 120  # more tells no more about a voice


@dataclass
class Capture:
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
    """A capture once the experts have embedded it."""

    vectors: Mapping[Trait, Floats]
    lacks: Mapping[str, str]
    liveness: LivenessResult | None
    damage: str | None

    @classmethod
    def of(cls, capture: Capture, experts: Mapping[Trait, Expert]) -> "Probe":
        vectors = {
            trait: expert.vector(capture.parts[trait])
            for trait, expert in experts.items()
            if trait not in capture.lacks
        }
        return cls(vectors, capture.lacks, capture.liveness, capture.damage)


@dataclass(frozen=True)
class Capturer:
    model: LearnedModel
    limits: Limits | None = None
    threads: int | None = None
    fitted: Thresholds | None = None

    def __call__(
        self,
        source: Source,
        traits: Collection[str],
        audio: Source | None = None,
        false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
        listener: Listener | None = None,
    ) -> Capture:
        capture, tracks, sound = self._read(source, audio, "face" in traits or "liveness" in traits)
        if tracks is not None and sound and ("liveness" in traits or len(tracks) > 1):
            result = self.model.judge(
                Observation(tracks, sound, capture.damage, self.threads),
                false_accept_rate,
                self.fitted,
            )
            capture.liveness = result = with_phrase(result, sound, listener) if listener else result
            if result.verdict == "undecided":
                capture.lacks["liveness"] = result.reason
            if result and result.speaker is not None:
                _take_speaker(capture, sound, tracks[result.speaker], result)
                return capture
        if tracks is not None:
            widths = {track: np.median(track.boxes[:, 2]) for track in tracks}
            rivals = [each for each in tracks if widths[each] >= RIVAL_WIDTH * max(widths.values())]
            _set_face(capture, [each.portraits_at(each.times, _PORTRAITS) for each in rivals])
        if sound and "voice" in traits:
            speaking = self.model.encoders.voice(relative_mel_power(sound.samples)).speech > 0.5
            capture.soundprint = Soundprint(sound.samples, speaking, VOICE_RATE)
            _set_voice(capture, sound.samples, speaking, VOICE_RATE)
        return capture

    def _read(
        self, source: Source, audio: Source | None, looks: bool
    ) -> tuple[Capture, list[FaceTrack] | None, Sound | None]:
        """A photo's face goes into the capture. There are tracks only for a video that was
        looked at."""
        with Reader(source, audio, self.limits, self.threads) as reader:
            capture, tracks = Capture(reader.name), None
            if not reader.has_sound:
                capture.lacks |= {"voice": "no_sound", "liveness": "no_sound"}
            if not reader.has_picture:
                capture.lacks |= {"face": "no_picture", "liveness": "no_picture"}
            elif looks and reader.is_photo:
                capture.lacks["liveness"] = "not_a_video"
                _set_face(
                    capture, [[each] for each in find_portraits(next(reader.pictures()).grey)]
                )
            elif looks:
                tracks = track_faces(reader.pictures(), self.limits)
            sound, capture.damage = reader.sound() if reader.has_sound else None, reader.damage
            return capture, tracks, sound


def _set_face(capture: Capture, candidates: list[list[Image]]) -> None:
    if len(candidates) == 1 and candidates[0]:
        capture.parts["face"] = candidates[0]
    else:
        capture.lacks["face"] = "several_faces" if len(candidates) > 1 else "no_face"


def _set_voice(capture: Capture, samples: Floats, speaking: Flags, rate: int) -> None:
    capture.speech_seconds = float(speaking.sum() / rate)
    if reason := speech_shortfall(speaking, rate):
        capture.lacks["voice"] = reason
        return
    steps = int(np.searchsorted(speaking.cumsum(), _MOST_SPEECH_SECONDS * rate))
    # Long silences would be taken for the speech's own level.
    near = near_speech(speaking[:steps], rate).repeat(SAMPLE_RATE // rate)[: len(samples)]
    capture.parts["voice"] = [samples[: len(near)][near]]


def _take_speaker(capture: Capture, sound: Sound, track: FaceTrack, result: LivenessResult) -> None:
    """The face and the voice, only from where the two match and any phrase is being spoken."""
    evidence = result.evidence
    speaking, kept = evidence.speech > 0.5, ~evidence.unmatched
    capture.soundprint = Soundprint(sound.samples, speaking, LIP_RATE)
    if result.phrase_span:
        kept &= (evidence.times >= result.phrase_span[0]) & (
            evidence.times <= result.phrase_span[1]
        )
    samples = sound.samples[kept.repeat(SAMPLE_RATE // LIP_RATE)[: len(sound.samples)]]
    _set_voice(capture, samples, speaking[kept], LIP_RATE)
    _set_face(capture, [track.portraits_at(evidence.times[speaking & kept], _PORTRAITS)])
    scores = [face.score for face in result.faces if face.score is not None]
    if sum(score >= result.threshold for score in scores) > 1:
        capture.lacks["face"] = "several_faces"
