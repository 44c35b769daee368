"""The bundled voice embedding: adapted background mixtures beside a small speaker network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from avbio._native.products import matmul
from avbio.core.arrays import Floats, finite_array, unit_rows
from avbio.features.speaker_inputs import Cepstra, speaker_bands
from avbio.identity.embedders import Embedder
from avbio.stats import GaussianMixture
from avbio.weights.network import Network
from avbio.weights.storage import Arrays, nested, part

_RELEVANCE = 4.0  # frames that a component needs before its mean moves half way
_OCCUPANCY_WEIGHT, _SPECTRUM_WEIGHT = 0.3, 0.03
_PIECE_FRAMES = 600


def supervector(background: GaussianMixture, cepstra: Cepstra, bands: Floats) -> Floats:
    """How the speech moves the background's means and weights, and its long-term spectrum."""
    moments = background.moments(cepstra(bands))
    counts, dimensions = moments.counts[:, None], background.means.shape[1]
    shifts = moments.sums[:, :dimensions] + counts * (background.bank.centre - background.means)
    shifts /= np.sqrt(background.variances * (counts + _RELEVANCE))
    occupancy = np.sqrt(moments.counts / len(bands)) - np.sqrt(background.weights)
    spectrum = bands.mean(axis=0, dtype=np.float64)
    parts = (
        unit_rows(shifts.ravel()),
        _OCCUPANCY_WEIGHT * unit_rows(occupancy),
        _SPECTRUM_WEIGHT * (spectrum - spectrum.mean()),
    )
    return np.concatenate(parts, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class MixtureView:
    """A supervector on the axes that differ between speakers, and not between rooms and
    channels."""

    background: GaussianMixture
    cepstra: Cepstra
    mean: Floats
    axes: Floats

    def __call__(self, bands: Floats) -> Floats:
        return unit_rows(
            matmul(supervector(self.background, self.cepstra, bands) - self.mean, self.axes)
        )

    def to_arrays(self) -> dict[str, Any]:
        own = {"cepstra": self.cepstra, "mean": self.mean, "axes": self.axes.astype(np.float16)}
        return own | nested("background", self.background.to_arrays())

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "MixtureView":
        mean = finite_array(arrays["mean"], "mean", (None,))
        count, slopes, centred = map(int, arrays["cepstra"])
        return cls(
            GaussianMixture.from_arrays(part("background", arrays)),
            Cepstra(count, slopes, bool(centred)),
            mean,
            finite_array(arrays["axes"].astype(np.float32, "C"), "axes", (len(mean), None)),
        )


@dataclass(frozen=True, eq=False)
class VoiceEmbedder(Embedder):
    KIND, PREPROCESSING = "supervectors-and-network", 1

    views: Sequence[MixtureView]
    network: Network

    def __call__(self, samples: Floats) -> Floats:
        return self.of_bands(speaker_bands(samples))

    def of_bands(self, bands: Floats) -> Floats:
        """Each part counts equally. It is the mean over pieces of a few seconds, as in training."""
        pieces = np.array_split(bands, -(-len(bands) // _PIECE_FRAMES))
        rows = [
            np.concatenate([*(view(each) for view in self.views), unit_rows(self.network(each))])
            for each in pieces
        ]
        mean: Floats = np.mean(rows, axis=0)
        return mean

    def to_arrays(self) -> dict[str, Any]:
        arrays: dict[str, Any] = {"network": self.network.to_array(), "views": len(self.views)}
        for index, view in enumerate(self.views):
            arrays |= nested(f"views/{index}", view.to_arrays())
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "VoiceEmbedder":
        views = [
            MixtureView.from_arrays(part(f"views/{i}", arrays)) for i in range(arrays["views"])
        ]
        return cls(views, Network(bytes(arrays["network"])))
