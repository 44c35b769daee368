"""The networks that avbio trains. The lip and voice encoders pad no time: padding would mark a
clip's ends."""

from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from avbio.faces.head_maps import MAPS
from avbio.features.encoder_inputs import LIP_PIXELS, MEL_BANDS

EMBEDDING = 32
_WIDTH = 128
_ATTENTION_HEADS = 3
_ARTICULATION_WIDTH = 64
PHONETIC_WIDTH, _REACHES = 176, (1, 1, 2, 2, 1)


def image_layer(
    inputs: int, outputs: int, kernel: int, stride: int | tuple[int, int]
) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class FirstLayer(nn.Sequential):
    """An image layer for an input that is normalised already. Its own norm is never estimated,
    which on so few channels would take a fifth of the training time."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(*list(image_layer(inputs, outputs, 4, 2))[:2])

    def forward(self, images: Tensor) -> Tensor:
        convolution, norm = cast(tuple[nn.Conv2d, Any], self)
        scale = norm.weight * (norm.running_var + norm.eps).rsqrt()
        weight = convolution.weight * scale[:, None, None, None]
        images = images.contiguous(memory_format=torch.channels_last)
        return functional.conv2d(
            images, weight, norm.bias - norm.running_mean * scale, 2, 1
        ).relu_()


def time_layer(
    inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1
) -> nn.Sequential:
    convolution = nn.Conv1d(inputs, outputs, kernel, stride, dilation=dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm1d(outputs), nn.ReLU(inplace=True))


def _addition(inputs: int, outputs: int, kernel: int, dilation: int = 1) -> nn.Sequential:
    """A branch that starts at zero, so that a base model without it is where training begins."""
    last = nn.Conv1d(_WIDTH, outputs, 1, bias=False)
    nn.init.zeros_(last.weight)
    return nn.Sequential(time_layer(inputs, _WIDTH, kernel, dilation=dilation), last)


class LipFrames(nn.Module):
    """(batch, frames, 40, 40) grey levels to (batch, frames - 2, 3, 40, 40): each frame at even
    contrast, and the changes before and after it."""

    nearness: Tensor

    def __init__(self) -> None:
        super().__init__()
        bell = (-torch.linspace(-1.6, 1.6, LIP_PIXELS).square()).softmax(0)
        self.register_buffer("nearness", bell[:, None] * bell)

    def forward(self, frames: Tensor) -> Tensor:
        # Light is measured near the middle, so that a window behind the face does not set it.
        frames = frames - (frames * self.nearness).sum((2, 3), keepdim=True)
        frames = frames * ((frames * frames * self.nearness).sum((2, 3), keepdim=True) + 4).rsqrt()
        change = 3 * (frames[:, 1:] - frames[:, :-1])
        return torch.stack([frames[:, 1:-1], change[:, :-1], change[:, 1:]], dim=2)


class LipEncoder(nn.Module):
    """`LipFrames` to (batch, 8 fewer frames, EMBEDDING + 1): an embedding, then the log-odds that a
    real mouth is articulating."""

    def __init__(self) -> None:
        super().__init__()
        self.image = nn.Sequential(
            FirstLayer(3, 16),
            image_layer(16, 32, 3, 2),
            image_layer(32, 48, 3, 2),
            image_layer(48, 64, 3, 1),
        )
        # The network chooses where to look, since the mouth is not always in the crop's middle.
        self.attention = nn.Conv2d(64, _ATTENTION_HEADS, 1)
        self.embedding, self.articulation = (
            nn.Sequential(
                time_layer(_ATTENTION_HEADS * 64, width, 1),
                time_layer(width, width, 3),
                time_layer(width, width, 3),
                nn.Conv1d(width, outputs, 1),
            )
            for width, outputs in ((_WIDTH, EMBEDDING), (_ARTICULATION_WIDTH, 1))
        )
        self.wider = _addition(_WIDTH, _WIDTH, 3, dilation=2)  # spans a slow camera's frames

    def forward(self, frames: Tensor) -> Tensor:
        maps = self.image(frames.flatten(0, 1))
        attended = self.attention(maps).flatten(2).softmax(2) @ maps.flatten(2).transpose(1, 2)
        sequence = attended.reshape(frames.shape[0], -1, _ATTENTION_HEADS * 64).transpose(1, 2)
        near = self.embedding[:-1](sequence)
        embedding = self.embedding[-1](near[..., 2:-2] + self.wider(near))
        return torch.cat([embedding, self.articulation(sequence)[..., 2:-2]], 1).transpose(1, 2)


class HeadInspector(nn.Module):
    """(batch, glimpses, MAPS, 64, 64) to (batch, glimpses, kinds): the log-odds of a whole, moving
    head against each kind of composite."""

    def __init__(self, kinds: int) -> None:
        super().__init__()
        self.image = nn.Sequential(
            FirstLayer(MAPS, 16),
            image_layer(16, 32, 3, 2),
            image_layer(32, 48, 3, 2),
            image_layer(48, 48, 3, 2),
        )
        self.head = nn.Sequential(
            nn.Flatten(), nn.Linear(48 * 4 * 4, 64), nn.ReLU(), nn.Linear(64, kinds)
        )

    def forward(self, glimpses: Tensor) -> Tensor:
        log_odds: Tensor = self.head(self.image(glimpses.flatten(0, 1)))
        return log_odds.reshape(glimpses.shape[0], -1, log_odds.shape[1])


class VoiceEncoder(nn.Module):
    """What the phonetic encoder gives, to (batch, steps, EMBEDDING + 1): an embedding, then the
    log-odds of speech. More layers here would learn the few speakers who have video."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Sequential(
            time_layer(PHONETIC_WIDTH, _WIDTH, 1), nn.Conv1d(_WIDTH, EMBEDDING, 1)
        )
        self.speech = nn.Sequential(time_layer(PHONETIC_WIDTH, 64, 1), nn.Conv1d(64, 1, 1))

    def forward(self, sounds: Tensor) -> Tensor:
        return torch.cat([self.embedding(sounds), self.speech(sounds)], 1).transpose(1, 2)


class PhoneticEncoder(nn.Module):
    """(batch, frames, MEL_BANDS) to (batch, PHONETIC_WIDTH, (frames - 31) // 2): which speech sound
    is heard, whoever says it."""

    def __init__(self) -> None:
        super().__init__()
        self.first = time_layer(MEL_BANDS, PHONETIC_WIDTH, 5, stride=2)
        self.blocks = nn.ModuleList(
            time_layer(PHONETIC_WIDTH, PHONETIC_WIDTH, 3, dilation=reach) for reach in _REACHES
        )

    def forward(self, bands: Tensor) -> Tensor:
        steps: Tensor = self.first(bands.transpose(1, 2))
        for block, reach in zip(self.blocks, _REACHES, strict=True):
            steps = steps[:, :, reach:-reach] + block(steps)
        return steps


class _SoundBlock(nn.Module):
    """Each channel over time, then the channels together."""

    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(
                width, width, (1, kernel), padding=(0, kernel // 2), groups=width, bias=False
            ),
            nn.BatchNorm2d(width),
            nn.Conv2d(width, 2 * width, 1),
            nn.ReLU(inplace=True),
            nn.Conv2d(2 * width, width, 1),
        )

    def forward(self, steps: Tensor) -> Tensor:
        changes: Tensor = self.layers(steps)
        return steps + changes


class SoundLabeller(nn.Module):
    """(batch, frames, MEL_BANDS) to (batch, frames / 4, outputs). It is matched with no picture,
    so it may pad time."""

    def __init__(self, channels: int, width: int, kernels: list[int], outputs: int) -> None:
        super().__init__()
        self.image = nn.Sequential(
            image_layer(1, channels, 3, 2), image_layer(channels, channels, 3, 2)
        )
        self.time = nn.Sequential(
            nn.Conv2d(channels * MEL_BANDS // 4, width, 1),
            *(_SoundBlock(width, kernel) for kernel in kernels),
            nn.BatchNorm2d(width),
            nn.ReLU(inplace=True),
        )
        self.head = nn.Linear(width, outputs)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def hidden(self, bands: Tensor) -> Tensor:
        """(batch, steps, width)"""
        maps = self.image(bands[:, None]).permute(0, 2, 3, 1).flatten(2)
        steps: Tensor = self.time(maps[:, None].permute(0, 3, 1, 2))
        return steps.flatten(2).transpose(1, 2)

    def forward(self, bands: Tensor) -> Tensor:
        outputs: Tensor = self.head(self.hidden(bands))
        return outputs
