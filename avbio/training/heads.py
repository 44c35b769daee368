"""Train the network that tells a whole, moving head from a composite."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from avbio.core.errors import InputError
from avbio.faces.head_maps import ACROSS, DOWN, MAP_PIXELS
from avbio.training.fitting import OnStep, fast_precision
from avbio.training.head_material import KINDS, Film
from avbio.training.members import Member
from avbio.training.optimiser import descend_for

_GENUINE, _EACH_KIND = 14, 5  # in each batch
_WEIGHT_DECAY, _SMOOTHING = 0.3, 0.02


def _varied(maps: Tensor, rng: np.random.Generator) -> Tensor:
    """Mirrored, backwards, framed otherwise, and with more or less contrast from place to place."""

    def normal(*shape: int) -> Tensor:
        return torch.from_numpy(rng.standard_normal((len(maps), *shape), np.float32))

    mirrored, backwards = normal(1, 1).sign(), normal(1, 1).sign()
    views = torch.eye(2, 3) * (1 + 0.05 * normal(1, 1)) + 0.04 * normal(2, 3)
    views[:, :1] *= mirrored
    grid = functional.affine_grid(views, list(maps.shape), align_corners=False)
    maps = functional.grid_sample(maps, grid, "nearest", "border", align_corners=False)
    maps[:, ACROSS] *= mirrored * backwards
    maps[:, DOWN] *= backwards
    contrast = functional.interpolate(normal(1, 5, 5), MAP_PIXELS, mode="bilinear")
    maps[:, :ACROSS] += 0.2 * (contrast + normal(1, 1, 1)) + 0.1 * normal(ACROSS, 1, 1)
    return maps


def train_inspector(
    member: Member,
    films: Sequence[Film],
    steps: int,
    seed: int,
    on_step: OnStep,
) -> None:
    """In place."""
    rng = np.random.default_rng(seed)
    pools = [[maps for film in films if film.kind == kind for maps in film.maps] for kind in KINDS]
    if not pools[0]:
        raise InputError("the clips hold too little speech by a steady face to train on")
    counts = [_GENUINE, *(_EACH_KIND if pool else 0 for pool in pools[1:])]
    labels = np.repeat(np.arange(len(pools)), counts)
    odds = float(np.log(_EACH_KIND / _GENUINE))

    def loss() -> Tensor:
        batch = [pools[label][rng.integers(len(pools[label]))] for label in labels]
        maps = _varied(torch.from_numpy(np.array(batch)).float(), rng)
        with fast_precision():
            log_odds = member.head(maps[None])[0].float()
        logits = functional.pad(odds - log_odds, (1, 0))
        return functional.cross_entropy(
            logits, torch.from_numpy(labels), label_smoothing=_SMOOTHING
        )

    descend_for(steps, loss, member.head, member.learning_rate, _WEIGHT_DECAY, on_step)
