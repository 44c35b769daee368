"""Lays Gaussian mixtures out for the kernels, and calls them."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

from avbio.core.arrays import Floats

# Frames are centred once for all components. Floats keep a variance to four digits while no mean
# is further from that centre than this many of its own standard deviations.
_FLOAT_REACH = 100


@dataclass(frozen=True)
class Moments:
    """EM statistics of each component. Those of separate frames add up."""

    log_likelihood: float
    counts: Floats  # (components,)
    sums: Floats  # (components, 2 D): of the frames less the bank's centre, then of their squares

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(
            self.log_likelihood + other.log_likelihood,
            self.counts + other.counts,
            self.sums + other.sums,
        )


class MixtureBank:
    """Mixtures over one stream, each as (weights, means, variances), scored together.

    A component's log-likelihood is constant - sum((scale * (x - centre) + shift) ** 2). Its
    `slopes` are (D, 2) scales and shifts, and `bounds` says where each mixture's components begin.
    """

    def __init__(self, mixtures: Sequence[tuple[Floats, Floats, Floats]]) -> None:
        weights, means, variances = (np.concatenate(part) for part in zip(*mixtures, strict=True))
        self.parameters = weights, means, variances
        self.bounds = np.cumsum([0, *(len(mixture[0]) for mixture in mixtures)], dtype=np.intp)
        # Weighting by precision puts the centre where the narrow components need it.
        self.centre: Floats = (means / variances).sum(axis=0) / (1 / variances).sum(axis=0)
        scales = np.sqrt(0.5 / variances)
        self._slopes = np.stack([scales, (self.centre - means) * scales], axis=-1)
        with np.errstate(divide="ignore"):
            self._constants = np.log(weights) - 0.5 * np.log(2 * np.pi * variances).sum(axis=1)
        self._fits_float = bool(
            np.abs(self._slopes[..., 1]).max() * np.sqrt(2) <= _FLOAT_REACH
            and 1e-12 < scales.min() <= scales.max() < 1e12
        )
        self._packed: dict[ModuleType, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_packed": {}}

    def _for(self, kernels: ModuleType) -> Any:
        if kernels not in self._packed and (self._fits_float or kernels.dtype == "float64"):
            slopes = self._slopes.astype(kernels.dtype)
            constants = self._constants.astype(kernels.dtype)
            self._packed[kernels] = kernels.Mixtures(self.centre, slopes, constants, self.bounds)
        return self._packed.get(kernels)

    def fill(self, kernels: ModuleType, frames: Floats, table: Floats, peaks: Floats) -> bool:
        """Add each frame's best log-likelihood to `peaks`, and write each mixture's, less that
        one, to `table` (mixtures, frames). False if this build is not precise enough."""
        packed = self._for(kernels)
        return packed is not None and bool(packed.log_likelihoods(frames, table, peaks))

    def moments(self, kernels: ModuleType, frames: Floats, weights: Floats) -> Moments | None:
        """Statistics with frame t counting weights[t, s] for mixture s."""
        packed, components = self._for(kernels), len(self._constants)
        counts, sums = np.zeros(components), np.zeros((components, 2 * len(self.centre)))
        total = np.zeros(1)
        if len(frames) and not (packed and packed.accumulate(frames, weights, counts, sums, total)):
            return None
        return Moments(float(total[0]), counts, sums) if np.isfinite(sums).all() else None
