"""Find faces and their five landmarks in colour with YuNet, and align them for recognition."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from avbio.core.arrays import Floats, Image
from avbio.core.opencv import cv2
from avbio.faces.pose import warped
from avbio.weights.catalogue import YUNET
from avbio.weights.pretrained import pretrained

Points = NDArray[np.complex128]

ALIGNED_PIXELS = 112
# Where ArcFace's alignment puts the eyes, the nose and the corners of the mouth.
_TEMPLATE = np.array(
    [38.29 + 51.70j, 73.53 + 51.50j, 56.03 + 71.74j, 41.55 + 92.37j, 70.73 + 92.20j]
)
_STRIDES = 8, 16, 32
_LEAST_CONFIDENCE = 0.5
_SAME_FACE_WIDTHS = 0.5  # two finds whose centres are closer are one face


@dataclass(frozen=True, eq=False)
class Face:
    confidence: float
    centre: complex
    width: float
    landmarks: Points

    def moved(self, unit: complex, origin: complex) -> "Face":
        """Each point p becomes origin + unit * p."""
        centre, landmarks = origin + unit * self.centre, origin + unit * self.landmarks
        return Face(self.confidence, centre, abs(unit) * self.width, landmarks)

    def is_near(self, other: "Face") -> bool:
        return abs(self.centre - other.centre) < _SAME_FACE_WIDTHS * max(self.width, other.width)

    def similarity(self) -> tuple[complex, complex]:
        """The unit and origin that best carry the template onto the landmarks."""
        wanted, seen = _TEMPLATE - _TEMPLATE.mean(), self.landmarks - self.landmarks.mean()
        unit = complex(np.vdot(seen, seen) / np.vdot(seen, wanted))
        return unit, complex(self.landmarks.mean() - unit * _TEMPLATE.mean())


def distinct(faces: list[Face]) -> list[Face]:
    """The surest find of each face, surest first."""
    kept: list[Face] = []
    for face in sorted(faces, key=lambda each: -each.confidence):
        if not any(map(face.is_near, kept)):
            kept.append(face)
    return kept


def _as_points(pairs: Floats) -> Points:
    return np.ascontiguousarray(pairs, np.float64).view(np.complex128)


def detect_faces(rgb: Image) -> list[Face]:
    """Upright faces of about 15 to 300 pixels, surest first."""
    height, width = (-(-side // _STRIDES[-1]) * _STRIDES[-1] for side in rgb.shape[:2])
    planes = np.zeros((3, height, width), np.float32)
    planes[:, : rgb.shape[0], : rgb.shape[1]] = rgb.transpose(2, 0, 1)[::-1]  # it takes BGR
    outputs, faces = pretrained(YUNET).outputs(planes), []
    for level, stride in enumerate(_STRIDES):
        classes, objects, boxes, marks = outputs[level :: len(_STRIDES)]
        confidences = np.sqrt(classes * objects)[:, 0]
        for cell in np.flatnonzero(confidences >= _LEAST_CONFIDENCE).tolist():
            corner = complex(*divmod(cell, width // stride)[::-1])
            centre, size = complex(*boxes[cell, :2]), float(np.exp(boxes[cell, 2]))
            face = Face(float(confidences[cell]), centre, size, _as_points(marks[cell]))
            faces.append(face.moved(stride, stride * corner))
    return distinct(faces)


def resampled(rgb: Image, unit: complex, origin: complex, side: int) -> Image:
    """As `warped`, but shrunk by averaging first if it would skip pixels."""
    if (step := int(abs(unit) / 1.3)) > 1:
        middle, reach = origin + unit * side / 2 * (1 + 1j), abs(unit) * side * 0.75
        top, left = (
            int(np.clip(at - reach, 0, max(size - step, 0)))
            for at, size in zip((middle.imag, middle.real), rgb.shape[:2], strict=True)
        )
        part = rgb[top : top + int(2 * reach), left : left + int(2 * reach)]
        height, width = (max(size // step, 1) for size in part.shape[:2])
        part = part[: height * step, : width * step]
        rgb = cv2.resize(part, (width, height), interpolation=cv2.INTER_AREA)
        unit, origin = unit / step, (origin - complex(left, top) - (step - 1) / 2 * (1 + 1j)) / step
    return warped(rgb, unit, origin, (side, side))
