"""The default voice embedding: CAM++, less what rooms and channels change."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from avbio._native.products import matmul
from avbio.core.arrays import Floats, finite_array, unit_rows
from avbio.features.kaldi import kaldi_bands
from avbio.identity.embedders import Embedder
from avbio.identity.material import Speech
from avbio.weights.catalogue import CAMPLUS
from avbio.weights.pretrained import fixed_numbers, pretrained
from avbio.weights.storage import Arrays

SIZE = 192
_LEVEL = 0.05  # Kaldi's floor is absolute, so quiet speech would lose its weak bands
# 46 dB down. It covers what a resampler or a codec leaves in the bands that a telephone lacks.
_HISS = (fixed_numbers(b"hiss", 1 << 16) - 0.5) / 60
# The network pools in blocks, and runtimes differ on a partial one. So speech is repeated until it
# fills the last block, or cut if it would fill little of it.
_BLOCK_FRAMES, _DISPENSABLE_FRAMES = 200, 25
_PIECE_FRAMES, _MOST_PIECES = 1000, 4


def network_embedding(samples: Floats) -> Floats:
    """Of unit length. Long speech gives the mean over a few pieces of it."""
    hiss = np.resize(_HISS, len(samples))
    bands = kaldi_bands(_LEVEL * (samples / (samples.std() + 1e-9) + hiss))
    pieces, rows = np.array_split(bands, -(-len(bands) // _PIECE_FRAMES)), []
    for piece in pieces[:: -(-len(pieces) // _MOST_PIECES)]:
        blocks = max(-(-(len(piece) - _DISPENSABLE_FRAMES) // _BLOCK_FRAMES), 1)
        whole = piece.take(np.arange(blocks * _BLOCK_FRAMES), axis=0, mode="wrap")
        rows.append(pretrained(CAMPLUS)(whole - whole.mean(axis=0)))
    return unit_rows(unit_rows(np.array(rows)).mean(axis=0))


@dataclass(frozen=True, eq=False)
class CamPlusEmbedder(Embedder):
    KIND, PREPROCESSING, NETWORKS = "cam++", 1, (CAMPLUS,)

    projection: Floats  # (SIZE, SIZE)

    def __call__(self, samples: Floats) -> Floats:
        return matmul(network_embedding(samples), self.projection)

    def of_material(self, speech: Speech) -> Floats:
        return self(speech.without_pauses())[None]

    def to_arrays(self) -> dict[str, Any]:
        return {"networks": self.network_digests(), "projection": self.projection}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "CamPlusEmbedder":
        cls.check_networks(arrays)
        return cls(finite_array(arrays["projection"], "projection", (SIZE, SIZE)))
