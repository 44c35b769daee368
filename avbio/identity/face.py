"""The bundled face embedding: pooled Gabor magnitudes, less what pose and expression change."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from avbio._native.products import matmul
from avbio.core.arrays import Floats, Image, finite_array, unit_rows
from avbio.core.opencv import cv2
from avbio.faces.pose import warped
from avbio.features.texture import gabor_magnitudes
from avbio.identity.embedders import Embedder
from avbio.weights.storage import Arrays

_SIZE = (56, 72)  # the head, from hair to chin, at half a portrait's resolution
_MIDDLE = complex(79.5, 68)
_LIGHT_PIXELS, _POOLING_PIXELS = 8, 1.4


def face_features(portrait: Image) -> Floats:
    """Of the left half of the face and of its mirror image, so that a mirrored selfie matches."""
    smooth = cv2.GaussianBlur(portrait.astype(np.float32), (0, 0), 0.7)
    head = warped(smooth, 2, _MIDDLE - complex(_SIZE[0] - 1, _SIZE[1] - 1), _SIZE)
    head = head / (cv2.GaussianBlur(head, (0, 0), _LIGHT_PIXELS) + 8)
    halves = []
    for side in (head, head[:, ::-1]):
        cells = np.sqrt(cv2.GaussianBlur(gabor_magnitudes(side, 2), (0, 0), _POOLING_PIXELS))
        halves.append(cells[1::3, 1 : _SIZE[0] // 4 : 3].ravel())
    return unit_rows(halves[0] + halves[1])


@dataclass(frozen=True, eq=False)
class FaceEmbedder(Embedder):
    KIND, PREPROCESSING = "gabor-nap", 1

    mean: Floats
    nuisance: Floats  # (D, n): each column is an axis, scaled by the root of the share to remove

    def __call__(self, portrait: Image) -> Floats:
        return self.of_features(face_features(portrait))

    def of_features(self, features: Floats) -> Floats:
        centred = features - self.mean
        shares = matmul(centred, self.nuisance)
        return unit_rows(centred - np.einsum("...n,dn->...d", shares, self.nuisance))

    def to_arrays(self) -> dict[str, Any]:
        return {"mean": self.mean, "nuisance": self.nuisance.astype(np.float16)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "FaceEmbedder":
        mean = finite_array(arrays["mean"], "mean", (None,))
        return cls(
            mean,
            finite_array(arrays["nuisance"].astype(np.float32, "C"), "nuisance", (len(mean), None)),
        )
