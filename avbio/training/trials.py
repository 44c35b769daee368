"""Genuine, dubbed, half-dubbed and puppet trials from held-out speakers, made from embeddings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import torch

from avbio.core.arrays import Floats, Integers, interpolate_rows
from avbio.faces import FaceTrack
from avbio.features.encoder_inputs import LIP_RATE, MEL_RATE, MOUTH
from avbio.liveness.encoders import Encoders, Lips, Voice
from avbio.liveness.synchrony import STEPS_PER_FRAME, Pairing
from avbio.training.augmentation import Augmenter
from avbio.training.material import Material

Rng = np.random.Generator
Item = TypeVar("Item")
Stream = TypeVar("Stream", Lips, Voice)
_DEVICE_OFFSET_SECONDS = 0.2
_HALVING_TRIES = 8
_VARIED_SHARE = 0.6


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


def embedded(encoders: Encoders, track: FaceTrack, power: Floats, offset: float) -> Pairing:
    """The track's span, with its sound moved `offset` seconds earlier."""
    times = np.arange(track.times[0], min(track.times[-1], len(power) / MEL_RATE), 1 / LIP_RATE)
    heard = times[0] + offset + np.arange(len(times) * MEL_RATE // LIP_RATE) / MEL_RATE
    voice = encoders.voice(interpolate_rows(power, np.arange(len(power)) / MEL_RATE, heard))
    return Pairing(encoders.lips(replace(track, times=track.times - times[0]), len(times)), voice)


def _varied(track: FaceTrack, augmenter: Augmenter) -> FaceTrack:
    crops = track.crops.astype(np.float32)
    crops[MOUTH] = augmenter.lips(torch.from_numpy(crops)[None])[0].numpy()
    return replace(track, crops=crops)


@dataclass(frozen=True)
class _Speaker:
    takes: list[list[Pairing]]  # for each clip
    puppets: list[Pairing]

    @property
    def frames(self) -> int:
        return sum(min(map(length, takes)) for takes in self.takes)


class Trials:
    """Draws trials with every speaker equally likely. All are degraded to resemble real use."""

    def __init__(
        self, encoders: Encoders, materials: Sequence[Material], offsets: Sequence[float], rng: Rng
    ) -> None:
        self._rng, augmenter, speakers = rng, Augmenter(rng), {}
        for material, offset in zip(materials, offsets, strict=True):
            name = material.clip.speaker
            if name not in speakers:
                speakers[name] = _Speaker([], [])
            takes = material.takes or [material.clip.track]
            pairings = []
            for track in (*takes, *material.puppets):
                power = material.powers[rng.integers(len(material.powers))]
                seen = _varied(track, augmenter) if rng.random() < _VARIED_SHARE else track
                pairings.append(embedded(encoders, seen, power, offset))
            speakers[name].takes.append(pairings[: len(takes)])
            speakers[name].puppets.extend(pairings[len(takes) :])
        self._speakers = list(speakers.values())

    def _choice(self, items: Sequence[Item]) -> Item:
        return items[int(self._rng.integers(len(items)))]

    def _speech(self, speaker: _Speaker, frames: int) -> Pairing:
        """Up to `frames` of the speaker, with no moment used twice."""
        parts: list[Pairing] = []
        for index in self._rng.permutation(len(speaker.takes)):
            if sum(map(length, parts)) < frames:
                parts.append(self._choice(speaker.takes[index]))
        whole = join(parts)
        first = int(self._rng.integers(max(length(whole) - frames, 0) + 1))
        return cut(whole, first, first + frames)

    def _shifted(self, pairing: Pairing) -> Pairing:
        most = round(_DEVICE_OFFSET_SECONDS * LIP_RATE * STEPS_PER_FRAME)
        steps = np.arange(len(pairing.voice.speech))
        return Pairing(
            pairing.lips, _rows(pairing.voice, np.roll(steps, self._rng.integers(-most, most + 1)))
        )

    def draw(self, seconds: float, rounds: int) -> Iterator[tuple[str, Pairing]]:
        """Each round has a "genuine" trial, and one of each attack that the speaker allows."""
        frames = round(seconds * LIP_RATE)
        able = [speaker for speaker in self._speakers if speaker.frames >= frames]
        for _ in range(rounds if able else 0):
            speaker = self._choice(able)
            both = self._speech(speaker, 2 * frames)
            genuine, other = cut(both, 0, frames), cut(both, frames, 2 * frames)
            if length(other) < frames or self._rng.random() < 0.5:
                strangers = [each for each in able if each is not speaker]
                genuine = self._speech(speaker, frames)
                other = self._speech(self._choice(strangers), frames) if strangers else genuine
            # Lab clips repeat a few sentences on one timetable; a dub here says something else.
            turn = int(self._rng.uniform(0.25, 0.75) * frames)
            other = join([cut(other, turn, frames), cut(other, 0, turn)])
            yield "genuine", self._shifted(genuine)
            yield "dub", Pairing(genuine.lips, other.voice)
            if halved := self._halved(genuine, Pairing(genuine.lips, other.voice)):
                yield "half dub", self._shifted(halved)
            if speaker.puppets:
                short = self._choice(speaker.puppets)
                puppet = cut(join([short] * -(-frames // length(short))), 0, frames)
                yield "puppet", self._shifted(puppet)
                if halved := self._halved(genuine, puppet):
                    yield "half puppet", self._shifted(halved)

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
