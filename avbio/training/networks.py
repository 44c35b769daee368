"""The networks that avbio trains. The lip and voice encoders pad no time: padding would mark a
clip's ends."""

import torch
from torch import Tensor, nn

from avbio.features.encoder_inputs import LIP_PIXELS, MEL_BANDS

EMBEDDING = 32
_WIDTH = 128
_ATTENTION_HEADS = 3
_ARTICULATION_WIDTH = 64


def image_layer(
    inputs: int, outputs: int, kernel: int, stride: int | tuple[int, int]
) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def time_layer(
    inputs: int, outputs: int, kernel: int, stride: int = 1, dilation: int = 1
) -> nn.Sequential:
    convolution = nn.Conv1d(inputs, outputs, kernel, stride, dilation=dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm1d(outputs), nn.ReLU(inplace=True))


class LipEncoder(nn.Module):
    """(batch, frames, 40, 40) grey levels to (batch, frames - 6, EMBEDDING + 1): an embedding,
    then the log-odds that a real mouth is articulating."""

    nearness: Tensor

    def __init__(self) -> None:
        super().__init__()
        bell = (-torch.linspace(-1.6, 1.6, LIP_PIXELS).square()).softmax(0)
        self.register_buffer("nearness", bell[:, None] * bell)
        self.image = nn.Sequential(
            image_layer(3, 16, 4, 2),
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

    def forward(self, frames: Tensor) -> Tensor:
        # Light is measured near the middle, so that a window behind the face does not set it.
        frames = frames - (frames * self.nearness).sum((2, 3), keepdim=True)
        frames = frames * ((frames * frames * self.nearness).sum((2, 3), keepdim=True) + 4).rsqrt()
        change = 3 * (frames[:, 1:] - frames[:, :-1])
        stack = torch.stack([frames[:, 1:-1], change[:, :-1], change[:, 1:]], dim=-1)
        maps = self.image(stack.flatten(0, 1).permute(0, 3, 1, 2))
        attended = self.attention(maps).flatten(2).softmax(2) @ maps.flatten(2).transpose(1, 2)
        sequence = attended.reshape(frames.shape[0], -1, _ATTENTION_HEADS * 64).transpose(1, 2)
        return torch.cat([self.embedding(sequence), self.articulation(sequence)], 1).transpose(1, 2)


class VoiceEncoder(nn.Module):
    """(batch, frames, MEL_BANDS) to (batch, (frames - 31) // 2, EMBEDDING + 1): an embedding,
    then the log-odds of speech."""

    def __init__(self) -> None:
        super().__init__()
        self.time = nn.Sequential(
            time_layer(MEL_BANDS, _WIDTH, 5, stride=2),
            time_layer(_WIDTH, _WIDTH, 3),
            time_layer(_WIDTH, _WIDTH, 3, dilation=2),
            time_layer(_WIDTH, _WIDTH, 3, dilation=4),
        )
        self.head = nn.Conv1d(_WIDTH, EMBEDDING + 1, 1)

    def forward(self, bands: Tensor) -> Tensor:
        outputs: Tensor = self.head(self.time(bands.transpose(1, 2)))
        return outputs.transpose(1, 2)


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
