"""Random changes to each batch that stand in for other faces, voices, poses and light."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from avbio.features.encoder_inputs import LIP_PIXELS, MEL_BANDS

_GRAIN_FRAMES = 2048


class Augmenter:
    """Draws from its own generator, so that trainings on several threads stay repeatable."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        axis = (torch.arange(LIP_PIXELS) - (LIP_PIXELS - 1) / 2) / 30  # a crop spans -1 to 1
        self._y, self._x = y, x = torch.meshgrid(axis, axis, indexing="ij")
        # Quadratic terms bend the face as a turn of the head does.
        terms = [torch.ones_like(x), x, y, x * x - 0.15, x * y, y * y - 0.15]
        self._warp_terms = torch.stack(terms).flatten(1)
        self._grain = self._normal(_GRAIN_FRAMES, LIP_PIXELS, LIP_PIXELS)

    def _normal(self, *shape: int) -> Tensor:
        return torch.from_numpy(self._rng.standard_normal(shape, np.float32))

    def _uniform(self, low: float, high: float, *shape: int) -> Tensor:
        return torch.from_numpy(self._rng.random(shape, np.float32)) * (high - low) + low

    def _curves(self, batch: int, length: int, count: int, knots: int) -> Tensor:
        """(batch, length, count) random polylines."""
        points = self._normal(batch, count, knots)
        return functional.interpolate(points, length, mode="linear", align_corners=True).mT

    def _fields(self, batch: int, count: int, knots: int) -> Tensor:
        """(batch, count, 40, 40) smooth random surfaces."""
        points = self._normal(batch, count, knots, knots)
        return functional.interpolate(points, LIP_PIXELS, mode="bicubic", align_corners=True)

    def _warped(self, crops: Tensor) -> Tensor:
        batch, frames = crops.shape[:2]
        scale, angle = torch.exp(0.13 * self._normal(batch)), 0.11 * self._normal(batch)
        fixed = self._normal(batch, 2, 6) * torch.tensor([0.12, 0.07, 0.07, 0.17, 0.17, 0.17])
        turn = (
            torch.stack([angle.cos(), -angle.sin(), angle.sin(), angle.cos()], 1) * scale[:, None]
        )
        fixed[:, :, 1:3] += turn.reshape(batch, 2, 2)
        fixed[:, 0] *= self._normal(batch, 1).sign()  # mirrored
        sway = self._curves(batch, frames, 12, max(frames // 7, 1)) * self._uniform(
            0, 0.045, batch, 1, 1
        )
        tremor = self._normal(batch, frames, 12) * 0.009 * self._uniform(0, 1, batch, 1, 1) ** 2
        terms = fixed[:, None] + (sway + tremor).reshape(batch, frames, 2, 6)
        grid = (terms.reshape(-1, 6) @ self._warp_terms).reshape(
            batch, frames, 2, LIP_PIXELS, LIP_PIXELS
        )
        grid += 0.025 * self._fields(batch, 2, 5)[:, None]
        sampled = functional.grid_sample(
            crops.flatten(0, 1)[:, None],
            grid.flatten(0, 1).permute(0, 2, 3, 1),
            padding_mode="border",
            align_corners=False,
        )
        return sampled.reshape(batch, frames, LIP_PIXELS, LIP_PIXELS)

    def _with_background(self, images: Tensor) -> Tensor:
        """A bright or dark edge that sways at one side: a window, hair or a hand."""
        batch, frames = images.shape[:2]
        each = (batch, 1, 1, 1)
        angle = self._uniform(0, 6.3, *each)
        beyond = angle.cos() * self._x + angle.sin() * self._y + 0.08 * self._fields(batch, 1, 4)
        edge = (
            self._uniform(0.4, 1.3, *each)
            + 0.06 * self._curves(batch, frames, 1, max(frames // 7, 1))[..., None]
        )
        return torch.lerp(
            images, self._uniform(0.3, 1.6, *each) ** 2, (12 * (beyond - edge)).clamp(0, 1)
        )

    def lips(self, crops: Tensor) -> Tensor:
        """(batch, frames, 60, 60) crops to (batch, frames, 40, 40) encoder input."""
        images = self._warped(crops)
        batch, frames = images.shape[:2]
        each, pixels = (batch, 1, 1, 1), torch.arange(LIP_PIXELS)
        # Some people hardly move their lips.
        images.lerp_(images.mean(1, keepdim=True), self._uniform(-1.2, 0.6, *each).clamp(min=0))
        blur = (
            -0.5 * ((pixels[:, None] - pixels) / (0.2 + 1.1 * self._uniform(0, 1, *each) ** 3)) ** 2
        )
        blur = blur.clamp(min=-30).softmax(-1)
        images = torch.log(blur @ images @ blur.mT / 255 + 0.01) * torch.exp(
            0.3 * self._normal(*each)
        )
        images = torch.exp(
            images + 0.22 * self._fields(batch, 1, 3) + 0.07 * self._fields(batch, 1, 8)
        )
        images /= images.mean((1, 2, 3), keepdim=True)
        # A faint still of someone else's face is texture that says nothing about speech.
        images += (images[:, :1].roll(1, 0) - 1) * self._uniform(-0.15, 0.5, *each)
        images = self._with_background(images)
        grain = self._grain[
            torch.from_numpy(self._rng.integers(_GRAIN_FRAMES, size=(batch, frames)))
        ]
        images = (
            images * (35 + 130 * self._uniform(0, 1, *each) + 130 * self._uniform(0, 1, *each) ** 6)
            + grain * 3 * self._uniform(0, 1, *each) ** 2
        )
        return images.clamp(0, 255)

    def voice(self, bands: Tensor) -> Tensor:
        """Another vocal tract, colour and dynamics, and a lost band."""
        batch, frames = bands.shape[:2]
        index = torch.arange(float(MEL_BANDS))
        sources = (
            index * (1 + 0.04 * self._normal(batch, 1, 1))
            + 0.9 * self._curves(batch, MEL_BANDS, 1, 3).mT
        )
        bands = bands @ (1 - (sources.clamp(0, MEL_BANDS - 1) - index[:, None]).abs()).clamp(min=0)
        bands = bands * torch.exp(0.12 * self._normal(batch, 1, 1))
        bands += 0.15 * (
            self._curves(batch, MEL_BANDS, 1, 6).mT + self._curves(batch, frames, 1, 4)
        )
        distance = (index - self._uniform(0, MEL_BANDS, batch, 1, 1)).abs()
        return bands * (distance > self._uniform(-2, 4, batch, 1, 1))
