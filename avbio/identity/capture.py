"""One decode of a recording gives its voice, its face and its liveness, all of one person."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from avbio.arrays import Flags, Floats, Image, moving_average
from avbio.faces import FaceTrack, track_faces
from avbio.faces.detection import RIVAL_WIDTH
from avbio.faces.portraits import find_portraits
from avbio.features.encoder_inputs import LIP_RATE, VOICE_RATE, relative_mel_power
from avbio.liveness.learned import LearnedModel
from avbio.liveness.model import DEFAULT_FALSE_ACCEPT_RATE, speech_shortfall
from avbio.liveness.observation import Observation
from avbio.liveness.phrase import with_phrase
from avbio.liveness.result import LivenessResult
from avbio.media import SAMPLE_RATE, Limits, Reader, Sound, Source
from avbio.phrases.listening import Listener

_MOST_PORTRAITS = 10
_MOST_SPEECH_SECONDS = 120  # more tells no more about a voice


@dataclass
class Capture:
    """`parts` has what an expert embeds, by trait; `lacks` has the reason for each missing
    trait."""

    name: str
    parts: dict[str, list[Any]] = field(default_factory=dict)
    lacks: dict[str, str] = field(default_factory=dict)
    speech_seconds: float = 0
    sound: Sound | None = None
    liveness: LivenessResult | None = None


@dataclass(frozen=True)
class Capturer:
    model: LearnedModel
    limits: Limits | None = None
    threads: int | None = None

    def __call__(
        self,
        source: Source,
        traits: Collection[str],
        audio: Source | None = None,
        false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
        listener: Listener | None = None,
    ) -> Capture:
        tracks: list[FaceTrack] = []
        with Reader(source, audio, self.limits, self.threads) as reader:
            capture, looks = Capture(reader.name), "face" in traits or "liveness" in traits
            if looks and not reader.has_picture:
                capture.lacks |= {"face": "no_picture", "liveness": "no_picture"}
            elif looks and reader.is_photo:
                capture.lacks["liveness"] = "not_a_video"
                _set_face(
                    capture, [[each] for each in find_portraits(next(reader.pictures()).grey)]
                )
            elif looks:
                tracks = track_faces(reader.pictures(), self.limits)
            is_video = looks and reader.has_picture and not reader.is_photo
            if reader.has_sound:
                capture.sound = reader.sound()
            else:
                capture.lacks = {"voice": "no_sound", "liveness": "no_sound"} | capture.lacks
        if is_video and capture.sound and ("liveness" in traits or len(tracks) > 1):
            capture.liveness = self.model.judge(
                Observation(tracks, capture.sound), false_accept_rate
            )
            if listener:
                capture.liveness = with_phrase(capture.liveness, capture.sound, listener)
            if capture.liveness.verdict == "undecided":
                capture.lacks["liveness"] = capture.liveness.reason
            if capture.liveness and capture.liveness.speaker is not None:
                _take_speaker(capture, capture.sound, tracks, capture.liveness)
                return capture
        if is_video:
            widths = [float(np.median(track.boxes[:, 2])) for track in tracks]
            rivals = [
                t
                for t, width in zip(tracks, widths, strict=True)
                if width >= RIVAL_WIDTH * max(widths)
            ]
            _set_face(capture, [[each.image for each in track.portraits] for track in rivals])
        if capture.sound and "voice" in traits:
            speech = self.model.encoders.voice(relative_mel_power(capture.sound.samples)).speech
            _set_voice(capture, capture.sound.samples, speech > 0.5, VOICE_RATE)
        return capture


def _set_face(capture: Capture, candidates: list[list[Image]]) -> None:
    if len(candidates) != 1:
        capture.lacks["face"] = "several_faces" if candidates else "no_face"
        return
    # Evenly over time, not the sharpest: a spliced-in photo would be the sharpest.
    chosen = np.unique(np.linspace(0, len(candidates[0]) - 1, _MOST_PORTRAITS).round().astype(int))
    capture.parts["face"] = [candidates[0][index] for index in chosen]


def _set_voice(capture: Capture, samples: Floats, speaking: Flags, rate: int) -> None:
    capture.speech_seconds = float(speaking.sum() / rate)
    if reason := speech_shortfall(speaking, rate):
        capture.lacks["voice"] = reason
        return
    steps = int(np.searchsorted(speaking.cumsum(), _MOST_SPEECH_SECONDS * rate))
    # Long silences would be taken for the speech's own level.
    near = (moving_average(speaking[:steps], rate | 1) > 1e-6).repeat(SAMPLE_RATE // rate)[
        : len(samples)
    ]
    capture.parts["voice"] = [samples[: len(near)][near]]


def _take_speaker(
    capture: Capture, sound: Sound, tracks: list[FaceTrack], liveness: LivenessResult
) -> None:
    """The speaking face and the voice, only from the stretches where the two match."""
    assert liveness.speaker is not None
    track, evidence = tracks[liveness.speaker], liveness.evidence
    speaking = evidence.speech > 0.5
    kept = ~evidence.unmatched
    samples = sound.samples[kept.repeat(SAMPLE_RATE // LIP_RATE)[: len(sound.samples)]]
    _set_voice(capture, samples, speaking[kept], LIP_RATE)
    vouched = evidence.times[speaking & kept]
    gaps = [np.abs(vouched - each.seconds).min(initial=np.inf) for each in track.portraits]
    near = [
        each.image for each, gap in zip(track.portraits, gaps, strict=True) if gap <= 1 / LIP_RATE
    ]
    _set_face(capture, [near] if near else [])
    if (
        sum(face.score is not None and face.score >= liveness.threshold for face in liveness.faces)
        > 1
    ):
        capture.lacks["face"] = "several_faces"
