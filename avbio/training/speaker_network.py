"""A small network that learns to tell the training speakers apart."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from avbio.core.arrays import Floats
from avbio.features.speaker_inputs import SPEAKER_BANDS
from avbio.training.fitting import OnStep, exported, fast_precision, learning_ramp, seeded
from avbio.training.networks import image_layer
from avbio.weights.network import Network

Voice = Sequence[Sequence[Floats]]  # for each file, its bands through several channels

_WIDTH, _EMBEDDING = 192, 128
_BATCH, _CROP_FRAMES = 64, 150
_LEARNING_RATE, _WEIGHT_DECAY = 4e-3, 0.1
_SHARPNESS, _MARGIN = 24, 0.2  # of the additive-margin softmax


def _time_layer(inputs: int, outputs: int, kernel: int, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv1d(
        inputs, outputs, kernel, 1, dilation * (kernel // 2), dilation, bias=False
    )
    return nn.Sequential(convolution, nn.BatchNorm1d(outputs), nn.ReLU(inplace=True))


class _Encoder(nn.Module):
    """(batch, frames, SPEAKER_BANDS) to (batch, _EMBEDDING)."""

    def __init__(self) -> None:
        super().__init__()
        self.image = nn.Sequential(
            image_layer(1, 16, 3, (2, 1)),
            image_layer(16, 32, 3, (1, 2)),
            image_layer(32, 32, 3, (2, 1)),
            image_layer(32, 48, 3, (1, 2)),
        )
        self.narrow = _time_layer(48 * SPEAKER_BANDS // 4, _WIDTH, 1)
        self.blocks = nn.ModuleList(_time_layer(_WIDTH, _WIDTH, 3, each) for each in (1, 2))
        self.widen = _time_layer(_WIDTH, 2 * _WIDTH, 1)
        self.head = nn.Sequential(
            nn.BatchNorm1d(4 * _WIDTH),
            nn.Linear(4 * _WIDTH, _EMBEDDING),
            nn.BatchNorm1d(_EMBEDDING),
        )

    def forward(self, bands: Tensor) -> Tensor:
        maps = self.image((bands - bands.mean((1, 2), keepdim=True))[:, None] / 3)
        steps = self.narrow(maps.transpose(2, 3).flatten(1, 2))
        for block in self.blocks:
            steps = steps + block(steps)
        steps = self.widen(steps).float()
        mean = steps.mean(2)
        spread = ((steps * steps).mean(2) - mean * mean).clamp(min=1e-4).sqrt()
        embeddings: Tensor = self.head(torch.cat([mean, spread], 1))
        return embeddings


class SpeakerNetwork(nn.Module):
    def __init__(self, speakers: int, seed: int) -> None:
        super().__init__()
        with seeded(seed):
            self.encoder = _Encoder()
            self.speakers = nn.Parameter(0.1 * torch.randn(speakers, _EMBEDDING))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def export(self) -> Network:
        return exported(self.encoder, torch.rand(1, 100, SPEAKER_BANDS))


def _crop(voice: Voice, rng: np.random.Generator) -> Floats:
    """A random stretch with a random colour, and perhaps a lost band."""
    file = voice[int(rng.integers(len(voice)))]
    bands, index = file[int(rng.integers(len(file)))], np.arange(SPEAKER_BANDS)
    first = rng.integers(max(len(bands) - _CROP_FRAMES, len(bands) // 2, 1))
    crop: Floats = bands.take(first + np.arange(_CROP_FRAMES), axis=0, mode="wrap").astype(
        np.float32
    )
    crop += np.interp(index, np.linspace(0, index[-1], 7), rng.normal(0, 0.5, 7))
    lost = np.abs(index - rng.uniform(0, SPEAKER_BANDS)) < rng.uniform(-2, 5)
    crop[:, lost] = crop[:, lost].mean(axis=0)
    return crop


def train_speaker_network(
    network: SpeakerNetwork, voices: Sequence[Voice], steps: int, seed: int, on_step: OnStep
) -> None:
    rng, shares = np.random.default_rng(seed), np.sqrt([len(voice) for voice in voices])
    optimiser = torch.optim.AdamW(
        network.train().parameters(), weight_decay=_WEIGHT_DECAY, fused=True
    )
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * learning_ramp(step, steps)
        chosen = rng.choice(len(voices), _BATCH, p=shares / shares.sum())
        with fast_precision():
            embeddings = network.encoder(
                torch.from_numpy(np.array([_crop(voices[i], rng) for i in chosen]))
            )
        cosines = (
            functional.normalize(embeddings.float()) @ functional.normalize(network.speakers).T
        )
        labels = torch.from_numpy(chosen)
        margins = _MARGIN * min(1, 3 * step / steps) * functional.one_hot(labels, len(voices))
        optimiser.zero_grad()
        functional.cross_entropy(_SHARPNESS * (cosines - margins), labels).backward()  # type: ignore[no-untyped-call]
        optimiser.step()
        on_step()
