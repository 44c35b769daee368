"""The recipe for the face locator. The cascade labels whole, frontal faces, and those are then
turned, covered, cut and set among clutter.

python -m avbio.training.locator OUTPUT.onnx CLIPS PHOTOS
"""

import cmath
import math
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from avbio.core.arrays import Floats, Image
from avbio.core.opencv import cv2
from avbio.core.progress import no_progress
from avbio.faces.locator import (
    CELL_PIXELS,
    COVERED,
    FACE,
    FACE_PIXELS,
    YAW,
    X,
    even_contrast,
)
from avbio.faces.pose import PORTRAIT_FACE_PIXELS, PORTRAIT_PIXELS
from avbio.simulation.scenes import blob, clutter, cover, face_grid, mixed, surface, turned
from avbio.training.experts import read_people
from avbio.training.fitting import exported, fast_precision, minimise, one_thread_each, seeded
from avbio.training.networks import image_layer
from avbio.weights.network import Network

Rng = np.random.Generator
_STEPS, _BATCH, _NEW_SCENES, _KEPT_SCENES = 6000, 48, 16, 8000
_SCENE, _SIZE, _WIDTH = 72, PORTRAIT_PIXELS // 2, PORTRAIT_FACE_PIXELS // 2
_X, _Y = face_grid(_SIZE, _WIDTH)
_MOUTH = (_X / 0.17) ** 2 + ((_Y - 0.3) / 0.08) ** 2 < 1
_BACKDROPS, _BACKDROP_PIXELS = 400, 200
_UNKNOWN = -1
_HARDEST_CELLS = 200  # of a batch's cells without a face


class _Locator(nn.Module):
    """(batch, height, width) to (batch, rows, columns, outputs)."""

    def __init__(self) -> None:
        super().__init__()
        shapes = (1, 16, 2), (16, 32, 2), (32, 32, 1), (32, 64, 2), (64, 64, 1), (64, 64, 1)
        self.layers = nn.Sequential(
            *(image_layer(inputs, outputs, 3, stride) for inputs, outputs, stride in shapes),
            nn.Conv2d(64, COVERED + 1, 1),
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, images: Tensor) -> Tensor:
        cells: Tensor = self.layers(images[:, None])
        return cells.permute(0, 2, 3, 1)


def _head(first: Floats, second: Floats, rng: Rng) -> tuple[Floats, float, float]:
    """A new head from two, its yaw in radians, and whether its mouth is covered."""
    share = 0.5 + surface(_SIZE, 3, rng) if rng.random() < 0.5 else np.zeros_like(_X)
    head = mixed(first, second * (first.mean() / second.mean()), share)[:, :: rng.choice([1, -1])]
    skin, hair = float(np.median(head[30:50, 30:50])), 1 + 0.25 * surface(_SIZE, 40, rng)
    if rng.random() < 0.15:  # a beard
        lips = ((_X / 0.15) ** 2 + ((_Y - 0.3) / 0.055) ** 2 - 0.6).clip(0, 1)
        jaw = (_Y - rng.uniform(0.15, 0.4) + rng.uniform(0, 0.4) * np.abs(_X)) * 15
        head = mixed(head, head * hair * rng.uniform(0.2, 1.1), jaw * lips)
    if rng.random() < 0.25:  # a fringe or a cap
        brow = rng.uniform(-0.35, -0.15) - _Y + rng.normal(0, 0.3) * _X
        head = mixed(head, hair * rng.uniform(10, 200), brow * 30)
    if rng.random() < 0.15:  # glasses
        lens = blob(np.abs(_X) - 0.2, _Y + 0.1, 0.16, rng.uniform(0.07, 0.14), rng)
        head = mixed(head, rng.uniform(0, 90), (1 - lens) * 8 * (lens > rng.choice([0, 0.7, 0.7])))
    if rng.random() < 0.2:  # lipstick
        head = mixed(head, head * rng.uniform(0.5, 1), cv2.blur(_MOUTH.astype("f4"), (3, 3)))
    covered = 0.0
    if rng.random() < 0.3:
        x, y = rng.normal(0, rng.choice([0.06, 0.06, 0.4]), 2).tolist()
        opacity, picture = cover(_X - x, _Y - 0.36 - y, skin, rng)
        hidden = opacity[_MOUTH].mean()
        head, covered = (
            mixed(head, picture, opacity),
            (0, _UNKNOWN, 1)[np.digitize(hidden, (0.15, 0.7))],
        )
    degrees = rng.uniform(-55, 55) * rng.choice([0.2, 1, 1])
    return turned(head.astype(np.float32), _WIDTH, degrees), math.radians(abs(degrees)), covered


def _placement(rng: Rng) -> tuple[complex, float, bool]:
    """The axis from a face's left to its right, its squeeze, and whether it is one to find."""
    log_size, roll, squeeze = rng.uniform(-0.45, 0.45), rng.normal(0, 0.25), rng.normal(0, 0.08)
    flaw = rng.choice(5, p=[0.72, 0.1, 0.06, 0.06, 0.06])
    if flaw == 1:
        roll = rng.uniform(1.2, 2 * math.pi - 1.2)
    elif flaw == 2:
        log_size = rng.choice([rng.uniform(0.85, 2), rng.uniform(-1.3, -0.9)], p=[0.8, 0.2])
    elif flaw == 3:
        squeeze, log_size = rng.choice([-1, 1]) * rng.uniform(0.75, 1.3), rng.uniform(-0.3, 1)
    elif flaw == 4:
        log_size = -4
    return FACE_PIXELS * cmath.exp(complex(log_size, roll)), math.exp(squeeze / 2), flaw == 0


def _cut(scene: Floats, centre: complex, width: float, rng: Rng) -> Floats:
    """As beyond the frame's edge, where the last pixels are repeated."""
    least = np.array([0.18, 0.38, 0.28, 0.28])  # above, below, left and right, in face widths
    reach = (least + 0.35 * rng.random(4) + 9 * (rng.random(4) < rng.choice([0, 0.7, 0.7]))) * width
    rows, columns = (
        np.arange(_SCENE).clip(round(middle - before), round(middle + after))
        for middle, before, after in ((centre.imag, *reach[:2]), (centre.real, *reach[2:]))
    )
    return np.asarray(scene[rows][:, columns])


def _scene(
    people: Sequence[Sequence[Floats]], backdrops: Sequence[Floats], rng: Rng
) -> tuple[Floats, Floats]:
    """The network's input, and the wanted outputs of a cell at (0, 0)."""
    pair = (people[each] for each in rng.integers(len(people), size=2).tolist())
    first, second = (own[int(rng.integers(len(own)))] for own in pair)
    head, yaw, covered = _head(first, second, rng)
    (axis, squeeze, is_face), (left, top) = (
        _placement(rng),
        rng.integers(_BACKDROP_PIXELS - _SCENE, size=2),
    )
    centre = complex(*rng.uniform(24, _SCENE - 24, 2))
    across, down = axis / _WIDTH * squeeze, 1j * axis / _WIDTH / squeeze
    origin = centre - (across + down) * (_SIZE - 1) / 2
    matrix = np.array([across, down, origin]).view(float).reshape(3, 2).T
    outline = blob(_X, _Y, rng.uniform(0.45, 0.8), rng.uniform(0.6, 0.8), rng)
    picture, opacity = (cv2.warpAffine(e, matrix, (_SCENE,) * 2) for e in (head, 9 - 9 * outline))
    backdrop = backdrops[int(rng.integers(len(backdrops)))][top:, left:][:_SCENE, :_SCENE]
    scene = (
        mixed(backdrop, picture * rng.uniform(80, 150) / head.mean(), opacity).clip(1, 255) / 255
    )
    light = np.exp(0.25 * surface(_SCENE, int(rng.integers(2, 7)), rng) + rng.uniform(-1.1, 0.35))
    scene = (255 * light * scene ** math.exp(rng.normal(0, 0.3))).clip(0, 255).astype(np.float32)
    scene = cv2.GaussianBlur(scene, (5, 5), 0.3 + rng.random() ** 3, sigmaY=0.3 + rng.random() ** 3)
    scene += rng.standard_normal(scene.shape, np.float32) * 4 * rng.random() ** 2
    if rng.random() < 0.4:
        scene = _cut(scene, centre, max(abs(axis), 20), rng)
    size, place = cmath.log(axis / FACE_PIXELS), centre / CELL_PIXELS
    wanted = [is_face, place.real, place.imag, size.real, size.imag, yaw, covered]
    return even_contrast(scene), np.array(wanted, np.float32)


def _loss(cells: Tensor, wanted: Tensor) -> Tensor:
    wanted = wanted[:, None, None].repeat(1, *cells.shape[1:3], 1)
    wanted[..., X] -= torch.arange(cells.shape[2])
    wanted[..., X + 1] -= torch.arange(cells.shape[1])[:, None]
    distance = wanted[..., X : X + 2].abs().amax(-1) + 9 * (1 - wanted[..., FACE])
    found, truth = cells[distance < 0.8], wanted[distance < 0.8]
    known = truth[:, COVERED] != _UNKNOWN
    errors = (found - truth)[:, X : YAW + 1].abs() * torch.tensor([1, 1, 4, 4, 2])
    return (
        functional.softplus(-found[:, FACE]).mean()
        + 4 * functional.softplus(cells[distance > 1.5][:, FACE]).topk(_HARDEST_CELLS)[0].mean()
        + errors.mean(0).sum()
        + functional.binary_cross_entropy_with_logits(found[known, COVERED], truth[known, COVERED])
    )


def train_locator(portraits: Sequence[Sequence[Image]], steps: int = _STEPS) -> Network:
    """From each person's portraits."""
    rng = np.random.default_rng(0)
    people = [
        [
            cv2.resize(each, (_SIZE, _SIZE), interpolation=cv2.INTER_AREA) + np.float32(1)
            for each in own
        ]
        for own in portraits
    ]
    backdrops = [clutter(_BACKDROP_PIXELS, rng) for _ in range(min(_BACKDROPS, steps))]
    scenes: list[tuple[Floats, Floats]] = []
    with seeded(0):
        network = _Locator()

    def loss() -> Tensor:
        """A scene takes longer to make than to learn from, so each is seen a few times."""
        scenes[:0] = [_scene(people, backdrops, rng) for _ in range(_NEW_SCENES)]
        del scenes[_KEPT_SCENES:]
        batch = (scenes[each] for each in rng.integers(len(scenes), size=_BATCH))
        images, wanted = (torch.from_numpy(np.array(each)) for each in zip(*batch, strict=True))
        with fast_precision():
            cells = network(images)
        return _loss(cells.float(), wanted)

    with one_thread_each():
        minimise(loss, network, steps, 6e-3, 0.1, lambda: None)
    return exported(network, torch.rand(1, _SCENE, _SCENE), free_axes=2)


if __name__ == "__main__":
    everyone = [
        [portrait for parts in files for portrait in parts]
        for folder in sys.argv[2:]
        for files in read_people(folder, "face", None, no_progress, None).values()
    ]
    Path(sys.argv[1]).write_bytes(train_locator(everyone).graph)
