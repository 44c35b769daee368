"""Draw training batches: stretches of lips, and the sound around them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from avbio.core.arrays import Floats, Integers, interpolate_rows
from avbio.faces import FaceTrack
from avbio.features.encoder_inputs import (
    LIP_CONTEXT,
    LIP_RATE,
    MEL_RATE,
    VOICE_CONTEXT,
    voice_bands,
)
from avbio.simulation.habits import Pauses, slow_camera, slow_rate
from avbio.training.augmentation import Augmenter
from avbio.training.material import Material, not_speech, shares

GENUINE, PUPPETS, NOISES = 12, 3, 2  # in each batch
LAGS = 20  # voice steps that the sound extends past each end of the picture
_LIP_FRAMES = 40
_MEL_FRAMES = 4 * (_LIP_FRAMES - 2 * LIP_CONTEXT - 1) + 1 + 4 * LAGS + 2 * VOICE_CONTEXT
_TAKE_SHARE, _SLOW_SHARE, _PAUSED_SHARE = 0.5, 0.25, 0.15
_NOISE_STRETCHES = 300


@dataclass(frozen=True)
class Batch:
    """The genuine examples come first; then puppets in `lips`, and noises in `voices`."""

    lips: Tensor
    voices: Tensor
    usable: Tensor  # (GENUINE, lip outputs): the face is in sight, and there is sound
    articulation_weights: Tensor  # (GENUINE + PUPPETS, lip outputs)
    speech: Tensor  # (GENUINE + NOISES, voice outputs)
    sources: Integers  # (GENUINE,) which material
    speeds: Floats  # (GENUINE,)


def _centred(middle: float, count: int, step: float) -> Floats:
    return middle + (np.arange(count) - (count - 1) / 2) * step


def _sampled(rows: Floats, times: Floats) -> Floats:
    return interpolate_rows(rows, np.arange(len(rows)) / MEL_RATE, times)


def _speech(material: Material, pauses: Pauses, times: Floats) -> Floats:
    return _sampled(material.speech, pauses.original(times)) * pauses.sounding(times)


class Sampler:
    def __init__(self, materials: Sequence[Material], rng: np.random.Generator) -> None:
        self._materials, self._rng, self._augment = materials, rng, Augmenter(rng)
        self._shares = shares([material.clip for material in materials])
        self._puppets = [(material, track) for material in materials for track in material.puppets]
        self._noises = not_speech(_NOISE_STRETCHES, rng)

    def _stretch(
        self, material: Material, track: FaceTrack, offset: float
    ) -> tuple[Floats, Pauses, float]:
        """A random stretch that favours speech: its times on the clock of the sound with any
        pauses that are put in, those pauses, and its playing speed."""
        speed, first, last = math.exp(self._rng.normal(0.04, 0.13)), track.times[0], track.times[-1]
        margin = min(0.45 * _LIP_FRAMES / LIP_RATE * speed, 0.49 * (last - first))
        middles = self._rng.uniform(first + margin, last - margin, 2)
        spoken = [_sampled(material.speech, _centred(middle, 12, 0.1)).mean() for middle in middles]
        middle = middles[int(spoken[1] > spoken[0] + 0.15)]
        pauses = Pauses.none()
        if self._rng.random() < _PAUSED_SHARE:
            pauses = Pauses.at_quiet_moments(material.powers[0], self._rng)
        return _centred(pauses.later(middle + offset), _LIP_FRAMES, speed / LIP_RATE), pauses, speed

    def _crops(self, track: FaceTrack, times: Floats) -> Floats:
        first, last = np.searchsorted(track.times, [times[0] - 0.3, times[-1] + 0.3])
        near = slice(min(first, len(track.times) - 1), last + 1)
        seen, crops = track.times[near], track.crops[near]
        if self._rng.random() < _SLOW_SHARE:
            seen, crops = slow_camera(seen, crops, slow_rate(self._rng), self._rng)
        return interpolate_rows(crops, seen, times)

    def draw(self, offsets: Floats) -> Batch:
        """`offsets` are the seconds by which each material's sound is late."""
        rng, inner = self._rng, slice(LIP_CONTEXT, -LIP_CONTEXT)
        sources = rng.choice(len(self._materials), GENUINE, p=self._shares)
        crops, bands, usable, weights, speech, speeds = [], [], [], [], [], []
        for source in sources:
            material, offset = self._materials[source], offsets[source]
            is_take = bool(material.takes) and rng.random() < _TAKE_SHARE
            track = (
                material.takes[rng.integers(len(material.takes))]
                if is_take
                else material.clip.track
            )
            times, pauses, speed = self._stretch(material, track, offset)
            heard = _centred(times.mean(), _MEL_FRAMES, speed / MEL_RATE)
            power = material.powers[rng.integers(len(material.powers))]
            seen, said = pauses.original(times) - offset, pauses.original(heard)
            crops.append(self._crops(track, seen))
            bands.append(voice_bands(pauses.power(power, heard), power))
            usable.append(track.visible(seen[inner]) & (seen[inner] < material.clip.sound.seconds))
            # Puppets are all filmed, so only filmed takes may stand against them.
            weights.append(is_take * usable[-1] * _speech(material, pauses, times[inner]))
            inside = (said >= 0) & (said < material.clip.sound.seconds)
            speech.append(
                (_speech(material, pauses, heard) * inside)[VOICE_CONTEXT:-VOICE_CONTEXT:2]
            )
            speeds.append(speed)
        for index in rng.integers(len(self._puppets), size=PUPPETS):
            material, track = self._puppets[index]
            times, pauses, _ = self._stretch(material, track, 0)
            seen = pauses.original(times)
            crops.append(self._crops(track, seen))
            weights.append(track.visible(seen[inner]) * _speech(material, pauses, times[inner]))
        for index in rng.integers(len(self._noises), size=NOISES):
            heard = _centred(1.5, _MEL_FRAMES, rng.uniform(0.6, 1.2) / MEL_RATE)
            bands.append(_sampled(self._noises[index], heard))
            speech.append(np.zeros_like(speech[0]))
        lips, voices, *labels = (
            torch.from_numpy(np.array(rows, np.float32))
            for rows in (crops, bands, usable, weights, speech)
        )
        return Batch(
            self._augment.lips(lips),
            self._augment.voice(voices),
            labels[0],
            labels[1],
            labels[2],
            sources,
            np.array(speeds),
        )
