"""The recipe for the network that tells music from speech, and both from noise and silence.

python -m avbio.training.music_detector VOICES OUTPUT.onnx
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from avbio.core.arrays import Flags, Floats, moving_average
from avbio.core.folders import recordings_below
from avbio.features.activity import is_speech, speech_probability
from avbio.features.encoder_inputs import MEL_BANDS, MEL_RATE, plain_bands, relative_mel_power
from avbio.media import SAMPLE_RATE
from avbio.simulation import acoustics, music
from avbio.training.fitting import exported, fast_precision, minimise, one_thread_each, seeded
from avbio.training.networks import SoundLabeller
from avbio.training.transcripts import samples_of
from avbio.weights.network import Network

_SCENES, _SCENE_SECONDS, _STEPS, _BATCH = 4000, 6, 2500, 24
_HOP = SAMPLE_RATE // MEL_RATE
_FRAMES = _SCENE_SECONDS * MEL_RATE
_OTHER, _SPEECH, _MUSIC, _EITHER = 0, 1, 2, -100


def _stretch(rng: np.random.Generator) -> Flags:
    """Of a scene's frames: all, none, or those on one side of a moment."""
    cut = rng.choice([0, _FRAMES, *rng.integers(_FRAMES, size=2)])
    frames: Flags = (np.arange(_FRAMES) < cut)[:: rng.choice([-1, 1])]
    return frames


def _scene(voices: Sequence[Floats], rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Bands, and a label for every fourth frame. Music behind speech counts as speech."""
    count, voice = _SCENE_SECONDS * SAMPLE_RATE, voices[int(rng.integers(len(voices)))]
    start = np.roll(voice, -rng.integers(len(voice)))[: 2 * count]
    speech = acoustics.unit(np.resize(acoustics.at_speed(start, rng.uniform(0.85, 1.2)), count))
    talks, kind = _stretch(rng), rng.random()
    plays = ~talks if kind < 0.6 else _stretch(rng) & (kind < 0.8)
    spoken = is_speech(speech_probability(relative_mel_power(speech))) & talks
    sound = speech * talks.repeat(_HOP)
    if plays.any():
        decibels = rng.uniform(-20, -5) if (plays & talks).any() else rng.uniform(-15, 8)
        sound += music.piece(count, speech, rng) * plays.repeat(_HOP) * 10 ** (decibels / 20)
    sound = acoustics.equalised(sound, rng, 3, rng.uniform(-1.5, 1.5))
    if rng.random() < 0.5:
        sound = acoustics.reverberated(sound, rng)
    sound = acoustics.mixed(sound, acoustics.noise(count, rng), rng.uniform(8, 70))
    if rng.random() < 0.4:
        sound = acoustics.by_telephone(sound, rng)
    labels = np.where(plays, _MUSIC, _OTHER)
    labels[moving_average(spoken, 41) > 1e-6] = _EITHER
    labels[spoken] = _SPEECH
    return plain_bands(relative_mel_power(sound)).astype(np.float16), labels[::4]


def train_music_detector(
    voices: Sequence[Floats], scenes: int = _SCENES, steps: int = _STEPS, seed: int = 0
) -> Network:
    rng = np.random.default_rng(seed)
    bands, labels = (
        torch.from_numpy(np.array(each))
        for each in zip(*(_scene(voices, rng) for _ in range(scenes)), strict=True)
    )
    with seeded(seed):
        network = SoundLabeller(16, 48, [7, 7, 11, 11], 3)

    def loss() -> Tensor:
        chosen = rng.integers(scenes, size=_BATCH)
        levels = torch.from_numpy(rng.normal(0, 0.25, (_BATCH, 1, 1)).astype(np.float32))
        with fast_precision():
            outputs = network(bands[chosen].float() + levels)
        return functional.cross_entropy(outputs.float().transpose(1, 2), labels[chosen])

    with one_thread_each():
        minimise(loss, network, steps, 5e-3, 0.1, lambda: None)
    return exported(network, torch.rand(1, _FRAMES, MEL_BANDS))


if __name__ == "__main__":
    folder, output = sys.argv[1:]
    recordings = [samples_of(Path(path)) for path in recordings_below(folder)]
    Path(output).write_bytes(train_music_detector(recordings).graph)
