"""One of the sets of networks that a liveness model holds side by side, and their export."""

from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor, nn

from avbio.faces.head_maps import MAP_PIXELS, MAPS
from avbio.features.encoder_inputs import LIP_PIXELS, MEL_BANDS
from avbio.liveness.encoders import HEAD_OUTPUTS, Encoders
from avbio.training.fitting import exported, seeded, stored_weights
from avbio.training.networks import (
    HeadInspector,
    LipEncoder,
    LipFrames,
    PhoneticEncoder,
    VoiceEncoder,
)
from avbio.weights.bundled import DATA

_LEARNING_RATE, _FINE_TUNING_RATE = 5e-3, 3e-4


class Member:
    """Fresh from a seed, or with as many weights of a trained model's member as that has."""

    def __init__(self, seed: int, base: Encoders | None = None, number: int = 0) -> None:
        with seeded(seed):
            self.lips, self.voice = LipEncoder(), VoiceEncoder()
            self.head = HeadInspector(HEAD_OUTPUTS)
        self.learning_rate = _FINE_TUNING_RATE if base and base.head_network else _LEARNING_RATE
        trained = (base.lip_network, base.voice_network, base.head_network) if base else [None] * 3
        for network, source in zip((self.lips, self.voice, self.head), trained, strict=True):
            if source:
                weights = stored_weights(source.graph).items()
                own = {name.removeprefix(f"members.{number}."): each for name, each in weights}
                network.load_state_dict(own, strict=False)
            network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


@cache
def phonetic_encoder() -> PhoneticEncoder:
    with seeded(0):
        encoder = PhoneticEncoder()
    encoder.load_state_dict(stored_weights((DATA / "phonetic-encoder.onnx").read_bytes()))
    return encoder.eval().requires_grad_(False)


class _Together(nn.Module):
    """Networks side by side: all their embeddings, then the means of their last few outputs."""

    def __init__(self, first: nn.Module, members: Sequence[nn.Module], averaged: int) -> None:
        super().__init__()
        self.first, self.members, self._averaged = first, nn.ModuleList(members), averaged

    def forward(self, inputs: Tensor) -> Tensor:
        shared = self.first(inputs)
        outputs = [member(shared) for member in self.members]
        means = torch.stack([each[..., -self._averaged :] for each in outputs]).mean(0)
        return torch.cat([*(each[..., : -self._averaged] for each in outputs), means], dim=2)


def export(members: Sequence[Member]) -> Encoders:
    lips = _Together(LipFrames(), [each.lips for each in members], 1)
    voice = _Together(phonetic_encoder(), [each.voice for each in members], 1)
    head = _Together(nn.Identity(), [each.head for each in members], HEAD_OUTPUTS)
    return Encoders(
        exported(lips, torch.zeros(1, 16, LIP_PIXELS, LIP_PIXELS)),
        exported(voice, torch.zeros(1, 64, MEL_BANDS)),
        exported(head, torch.zeros(1, 2, MAPS, MAP_PIXELS, MAP_PIXELS)),
    )
