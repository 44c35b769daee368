"""The bundled voice embedding: small speaker networks beside an adapted background mixture."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from avbio.arrays import Floats, finite_array, unit_rows
from avbio.features.speaker_inputs import speaker_bands, speaker_cepstra
from avbio.models import GaussianMixture
from avbio.models.network import Network
from avbio.models.storage import Arrays, nested, part

_RELEVANCE = 4.0  # frames that a component needs before its mean moves half way
_OCCUPANCY_WEIGHT, _SPECTRUM_WEIGHT = 0.3, 0.03
_PIECE_FRAMES = 600


def supervector(background: GaussianMixture, bands: Floats) -> Floats:
    """How the speech moves the background's means and weights, and its long-term spectrum."""
    moments = background.moments(speaker_cepstra(bands))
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
class VoiceEmbedder:
    networks: Sequence[Network]
    background: GaussianMixture
    mean: Floats
    axes: Floats  # keep what differs between speakers, and drop what rooms and channels change
    mixture_share: float  # of the cosine between two embeddings

    def __call__(self, samples: Floats) -> Floats:
        return self.of_bands(speaker_bands(samples))

    def of_bands(self, bands: Floats) -> Floats:
        """The mean over pieces of a few seconds, as both halves were trained on."""
        mean: Floats = np.mean(
            [self._piece(each) for each in np.array_split(bands, -(-len(bands) // _PIECE_FRAMES))],
            axis=0,
        )
        return mean

    def _piece(self, bands: Floats) -> Floats:
        projected = unit_rows((supervector(self.background, bands) - self.mean) @ self.axes)
        learned = unit_rows(
            np.concatenate([unit_rows(network(bands)) for network in self.networks])
        )
        return np.concatenate(
            [self.mixture_share**0.5 * projected, (1 - self.mixture_share) ** 0.5 * learned]
        )

    def to_arrays(self) -> dict[str, Any]:
        return {
            **{
                f"networks/{index}": network.to_array()
                for index, network in enumerate(self.networks)
            },
            **nested("background", self.background.to_arrays()),
            "mean": self.mean,
            "axes": self.axes,
            "mixture_share": self.mixture_share,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "VoiceEmbedder":
        mean = finite_array(arrays["mean"], "mean", (None,))
        return cls(
            [Network(bytes(graph)) for _, graph in sorted(part("networks", arrays).items())],
            GaussianMixture.from_arrays(part("background", arrays)),
            mean,
            finite_array(arrays["axes"], "axes", (len(mean), None)),
            float(arrays["mixture_share"]),
        )
