"""Genuine trials and attacks of every kind from held-out speakers, made from embeddings."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
import torch

from avbio.core.arrays import Floats, Integers, interpolate_rows, moving_average
from avbio.faces import FaceTrack
from avbio.features.encoder_inputs import LIP_RATE, MEL_RATE, MOUTH, VOICE_RATE
from avbio.liveness.encoders import Encoders, Lips, Voice
from avbio.liveness.synchrony import STEPS_PER_FRAME, Pairing
from avbio.simulation.filming import drift
from avbio.simulation.habits import Pauses, slow_camera
from avbio.training.augmentation import Augmenter
from avbio.training.head_material import WHOLE
from avbio.training.material import Material

Rng = np.random.Generator
Item = TypeVar("Item")
Stream = TypeVar("Stream", Lips, Voice)
GENUINE = "genuine"
_DEVICE_OFFSET_SECONDS = (-0.15, 0.4)
_HALVING_TRIES = 8
_VARIED_SHARE, _PAUSED_SHARE = 0.5, 0.2
_RETAKE_DRIFT_SECONDS = (0.1, 0.25)


def _rows(stream: Stream, rows: Integers | slice) -> Stream:
    return type(stream)(*(values[rows] for values in vars(stream).values()))


def _joined(streams: Sequence[Stream]) -> Stream:
    return type(streams[0])(
        *map(np.concatenate, zip(*(vars(s).values() for s in streams), strict=True))
    )


def cut(pairing: Pairing, first: int, last: int) -> Pairing:
    steps = slice(STEPS_PER_FRAME * first, STEPS_PER_FRAME * last)
    return Pairing(_rows(pairing.lips, slice(first, last)), _rows(pairing.voice, steps))


def join(pairings: Sequence[Pairing]) -> Pairing:
    return Pairing(_joined([p.lips for p in pairings]), _joined([p.voice for p in pairings]))


def length(pairing: Pairing) -> int:
    return len(pairing.lips.visible)


def _heard(track: FaceTrack, power: Floats, offset: float, pauses: Pauses) -> Floats:
    """The mel power that goes with the track's span, for a whole number of frames."""
    ends = track.times[0], min(track.times[-1], len(power) / MEL_RATE)
    first, last = (pauses.later(each + offset) for each in ends)
    steps = np.arange(max(int((last - first) * LIP_RATE), 1) * MEL_RATE // LIP_RATE)
    return pauses.power(power, first + steps / MEL_RATE)


def embedded(
    encoders: Encoders,
    track: FaceTrack,
    power: Floats,
    offset: float,
    pauses: Pauses | None = None,
) -> Pairing:
    """The track's span, with its sound moved `offset` seconds earlier."""
    pauses = pauses or Pauses.none()
    voice, first = encoders.voice(_heard(track, power, offset, pauses)), track.times[0] + offset
    if pauses.seconds.any():
        spacing = float(np.median(np.diff(track.times)))
        ticks = pauses.later(first) + np.arange(0, len(voice.speech) / VOICE_RATE + 0.01, spacing)
        crops = interpolate_rows(track.crops, track.times + offset, pauses.original(ticks))
        later = track.retimed(np.vectorize(lambda t: pauses.later(t + offset), [float]))
        track = replace(later, times=ticks, crops=crops)
    start = track.times[0]
    frames = len(voice.speech) // STEPS_PER_FRAME
    return Pairing(encoders.lips(track.retimed(lambda t: t - start), frames), voice)


def _varied(track: FaceTrack, augmenter: Augmenter) -> FaceTrack:
    crops = track.crops.astype(np.float32)
    crops[MOUTH] = augmenter.lips(torch.from_numpy(crops)[None])[0].numpy()
    return replace(track, crops=crops)


def _at_rate(track: FaceTrack, rate: float, rng: Rng) -> FaceTrack | None:
    """As a camera of about that rate gives it. None if the track's own was far slower."""
    own = 1 / np.median(np.diff(track.times))
    if own < 0.55 * rate or len(track.times) < 8:
        return None
    if own < 1.3 * rate:
        return track
    times, crops = slow_camera(track.times, track.crops, rate * rng.uniform(0.85, 1.2), rng)
    return replace(track, times=times, crops=crops)


def _with_rhythm(power: Floats, words: Floats) -> Floats:
    """The loud moments of other words, made to rise and fall as this power does."""
    loud = words[words.sum(axis=1) >= 0.05 * words.sum(axis=1).mean()]
    other = np.resize(loud, power.shape)
    own_level, level = (moving_average(each.sum(axis=1), 11) for each in (power, other))
    return np.asarray(other * (own_level / (level + 1e-6))[:, None], np.float32)


# For each kind of trial, and each clip: its versions.
_Speaker = dict[str, list[list[Pairing]]]


def _frames(clips: list[list[Pairing]]) -> int:
    return sum(min(map(length, versions)) for versions in clips)


class Trials:
    """Draws trials by a camera of about one frame rate, with every speaker equally likely. All are
    degraded to resemble real use."""

    def __init__(
        self,
        encoders: Encoders,
        materials: Sequence[Material],
        offsets: Sequence[float],
        heads: Mapping[str, Sequence[Floats]],
        frame_rate: float,
        rng: Rng,
    ) -> None:
        """`heads` has, for each kind of film, the head network's outputs for each."""
        self._rng, self._heads, augmenter = rng, heads, Augmenter(rng)
        speakers: dict[str, _Speaker] = defaultdict(lambda: defaultdict(list))
        for material, offset in zip(materials, offsets, strict=True):
            versions = defaultdict(list)
            filmed = {GENUINE: material.takes or [material.clip.track], "puppet": material.puppets}
            for kind, whole in ((kind, each) for kind, tracks in filmed.items() for each in tracks):
                if (track := _at_rate(whole, frame_rate, rng)) is None:
                    continue
                power, pauses = self._choice(material.powers), Pauses.none()
                if rng.random() < _PAUSED_SHARE:
                    pauses = Pauses.at_quiet_moments(material.powers[0], rng)
                seen = _varied(track, augmenter) if rng.random() < _VARIED_SHARE else track
                late = 0 if kind == "puppet" else offset
                versions[kind].append(pairing := embedded(encoders, seen, power, late, pauses))
                if kind == GENUINE:
                    words = self._choice(self._choice(materials).powers)
                    timed = _with_rhythm(_heard(track, power, offset, pauses), words)
                    versions["timed dub"].append(Pairing(pairing.lips, encoders.voice(timed)))
            for kind, pairings in versions.items():
                speakers[material.clip.speaker][kind].append(pairings)
        self._speakers = list(speakers.values())

    def _choice(self, items: Sequence[Item]) -> Item:
        return items[int(self._rng.integers(len(items)))]

    def _speech(self, clips: list[list[Pairing]], frames: int) -> Pairing:
        """Up to `frames` of the clips, with no moment used twice."""
        parts: list[Pairing] = []
        for index in self._rng.permutation(len(clips)):
            if sum(map(length, parts)) < frames:
                parts.append(self._choice(clips[index]))
        whole = join(parts)
        first = int(self._rng.integers(max(length(whole) - frames, 0) + 1))
        return cut(whole, first, first + frames)

    def _repeated(self, clips: list[list[Pairing]], frames: int) -> Pairing:
        """Exactly `frames`, in which moments may come again."""
        parts: list[Pairing] = []
        while (missing := frames - sum(map(length, parts))) > 0:
            parts.append(self._speech(clips, missing))
        return join(parts)

    def _shifted(self, pairing: Pairing) -> Pairing:
        late = round(self._rng.uniform(*_DEVICE_OFFSET_SECONDS) * VOICE_RATE)
        steps = np.roll(np.arange(len(pairing.voice.speech)), late)
        return Pairing(pairing.lips, _rows(pairing.voice, steps))

    def _retaken(self, pairing: Pairing) -> Pairing:
        """The same words, said at a pace that wanders."""
        steps = np.arange(len(pairing.voice.speech))
        wander = drift(steps / VOICE_RATE, self._rng, 0.6)
        wander *= self._rng.uniform(*_RETAKE_DRIFT_SECONDS) * VOICE_RATE / (wander.std() + 1e-9)
        spoken = np.maximum.accumulate(steps + wander - wander.mean()).round().astype(int)
        return Pairing(pairing.lips, _rows(pairing.voice, spoken % len(steps)))

    def _with_head(self, pairing: Pairing, heads: Sequence[Floats]) -> Pairing:
        """A composite's mouth is as well in step as a whole head's."""
        head = np.resize(self._choice(heads), pairing.lips.head.shape)
        return Pairing(replace(pairing.lips, head=head), pairing.voice)

    def draw(self, seconds: float, rounds: int) -> Iterator[tuple[str, Pairing]]:
        """Each round has a genuine trial, and one of each attack that the speaker allows."""
        frames = round(seconds * LIP_RATE)
        able = [
            speaker for speaker in self._speakers if _frames(speaker.get(GENUINE, [])) >= frames
        ]
        for _ in range(rounds if able else 0):
            speaker = self._choice(able)
            both = self._speech(speaker[GENUINE], 2 * frames)
            genuine, other = cut(both, 0, frames), cut(both, frames, 2 * frames)
            if length(other) < frames or self._rng.random() < 0.5:
                strangers = [each for each in able if each is not speaker] or [speaker]
                genuine = self._speech(speaker[GENUINE], frames)
                other = self._speech(self._choice(strangers)[GENUINE], frames)
            # Lab clips repeat a few sentences. Backwards, a dub cannot be a retake by chance.
            dub = Pairing(genuine.lips, _rows(other.voice, slice(None, None, -1)))
            trials = {kind: self._repeated(clips, frames) for kind, clips in speaker.items()}
            trials |= {GENUINE: genuine, "dub": dub, "retake": self._retaken(genuine)}
            for kind in ("dub", "puppet"):
                if kind in trials and (halved := self._halved(genuine, trials[kind])):
                    trials[f"half {kind}"] = halved
            filmed = {kind: self._with_head(genuine, own) for kind, own in self._heads.items()}
            whole = filmed.pop(WHOLE, genuine)
            trials |= filmed | {GENUINE: self._choice([genuine, whole])}
            yield from ((kind, self._shifted(pairing)) for kind, pairing in trials.items())

    def _halved(self, genuine: Pairing, attack: Pairing) -> Pairing | None:
        """The attack's frames for about half of the speech: at an end, in the middle, or in
        pieces."""
        both, count = join([genuine, attack]), length(genuine)
        speech = both.voice.speech[::STEPS_PER_FRAME]
        for _ in range(_HALVING_TRIES):
            pieces, start = self._choice([1, 1, 1, 2]), self._choice([0, 0.5, self._rng.random()])
            replaced = (np.arange(count) / count * pieces + start) % 1 >= self._rng.uniform(
                0.4, 0.6
            )
            frames = np.arange(count) + count * replaced
            if abs(np.average(replaced, weights=speech[frames] + 1e-6) - 0.5) < 0.06:
                steps = (STEPS_PER_FRAME * frames[:, None] + np.arange(STEPS_PER_FRAME)).ravel()
                return Pairing(_rows(both.lips, frames), _rows(both.voice, steps))
        return None
