"""The default face embedding: SFace, on faces that YuNet finds and aligns in colour."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from avbio.core.arrays import Floats, Image, unit_rows
from avbio.faces.search import aligned, close_up, subjects
from avbio.faces.tracks import Portrait
from avbio.identity.embedders import Embedder, majority
from avbio.identity.face import face_features
from avbio.identity.material import Looks
from avbio.weights.catalogue import SFACE, YUNET
from avbio.weights.pretrained import pretrained
from avbio.weights.storage import Arrays

_BEST_FRAMES = 3
# An embedding is short for what only resembles a face, such as a mask, an animal or a blur.
_SHORTEST_EMBEDDING = 8.2
_SAME_PORTRAIT_COSINE = 0.5  # a card's pale second portrait is a copy of its first
_BOX_WIDTHS = 0.8  # YuNet's box is this much of the cascade's


@dataclass(frozen=True, eq=False)
class SFaceEmbedder(Embedder):
    KIND, PREPROCESSING, NETWORKS = "sface", 1, (YUNET, SFACE)

    def __call__(self, face: Image) -> Floats:
        return pretrained(SFACE)(face.transpose(2, 0, 1).astype(np.float32, "C"))

    def of_material(self, looks: Looks) -> Floats | str:
        if looks.photo is None:
            return self._of_video(list(looks.portraits))
        rgb = looks.photo.colour()
        rows = [self(aligned(rgb, face)) for face in subjects(rgb)]
        if not (faces := [row for row in rows if np.linalg.norm(row) >= _SHORTEST_EMBEDDING]):
            return "no_face"
        units = unit_rows(np.array(faces))
        if (units @ units[0]).min() < _SAME_PORTRAIT_COSINE:
            return "several_faces"
        return np.array([max(faces, key=lambda row: float(row @ row))])

    def _of_video(self, portraits: list[Portrait]) -> Floats | str:
        """The clearest frames among those that look like most, so that a few clear frames of
        someone else are never chosen."""
        features = {each: face_features(each.image) for each in set(portraits)}
        usual = [portraits[row] for row in majority(np.array([features[p] for p in portraits]))]
        rows: list[Floats] = []
        for crop in dict.fromkeys(p.colour for p in sorted(usual, key=lambda p: -p.votes)):
            face = crop and close_up(crop.rgb, crop.pose.centre, _BOX_WIDTHS * crop.pose.axis)
            if crop and face:
                row = self(aligned(crop.rgb, face))
                rows += [row] if np.linalg.norm(row) >= _SHORTEST_EMBEDDING else []
            if len(rows) == _BEST_FRAMES:
                break
        return np.array([np.mean(rows, axis=0)]) if rows else "no_face"

    def to_arrays(self) -> dict[str, Any]:
        return {"networks": self.network_digests()}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "SFaceEmbedder":
        cls.check_networks(arrays)
        return cls()
