"""Where a face is in a picture, and the upright patch cut from there.

Points are complex numbers, x + iy, so that a shift, turn and scale is one multiply and add.
"""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from avbio._native import fastest
from avbio.core.arrays import Image
from avbio.core.opencv import cv2

FACE_PIXELS = 60  # a face's width in a patch: enough for the lips, and cheap to follow
PATCH_PIXELS = 96
PATCH_CENTRE = (PATCH_PIXELS - 1) / 2 * (1 + 1j)
# Eyes to below the chin, a face's width square, with the mouth in the middle.
LOWER_FACE = np.s_[36:96, 18:78]
PORTRAIT_FACE_PIXELS, PORTRAIT_PIXELS = 100, 160


@dataclass(frozen=True, slots=True)
class Pose:
    centre: complex
    axis: complex  # from the face's left edge to its right edge

    @property
    def width(self) -> float:
        return abs(self.axis)

    @property
    def box(self) -> tuple[float, float, float, float]:
        """Left, top, width and height in pixels."""
        half = self.width / 2
        return self.centre.real - half, self.centre.imag - half, self.width, self.width

    def moved(self, shift: complex, log_turn: complex) -> "Pose":
        """Shifted in face widths, then scaled and turned by exp(log_turn)."""
        return Pose(self.centre + shift * self.axis, self.axis * cmath.exp(log_turn))

    def rescaled(self, factor: float) -> "Pose":
        """In the same picture at another size."""
        corner = 0.5 + 0.5j
        return Pose((self.centre + corner) * factor - corner, self.axis * factor)

    def overlaps(self, other: "Pose") -> bool:
        return abs(self.centre - other.centre) < 0.55 * max(self.width, other.width)


def _shrunk(image: Image, step: int) -> Image:
    """Means of square blocks. A turned or mirrored view is read in the order of its memory."""
    if step == 1:
        return image
    if min(image.shape) < step:
        return cv2.resize(image, [max(side // step, 1) for side in image.shape[::-1]])
    if abs(image.strides[0]) == 1 != abs(image.strides[1]):
        return _shrunk(image.T, step).T
    if image.strides[1] == -1:
        return _shrunk(image[:, ::-1], step)[:, ::-1]
    out = np.empty((image.shape[0] // step, image.shape[1] // step), np.uint8)
    fastest().shrink(image if image.strides[1] == 1 else image.copy(), step, out)
    return out


class Surroundings:
    """The part of a picture around a face, shrunk until patches can be cut without aliasing."""

    def __init__(
        self, grey: Image, pose: Pose, face_pixels: float = FACE_PIXELS, reach: float = 1.1
    ) -> None:
        self._face_pixels = face_pixels
        halvings = max(math.floor(math.log2(pose.width / face_pixels / 0.8)), 0)
        self._step = step = 1 << halvings
        spans = []
        for middle, size in zip((pose.centre.imag, pose.centre.real), grey.shape, strict=True):
            first = int(min(max(middle - reach * pose.width, 0), max(size - step, 0))) // step
            last = int(min(middle + reach * pose.width, size)) // step
            spans.append(slice(first * step, max(last, first + 1) * step))
        self._corner = complex(spans[1].start, spans[0].start) + (step - 1) / 2 * (1 + 1j)
        self._image = _shrunk(grey[spans[0], spans[1]], step)

    def patch(self, pose: Pose, size: tuple[int, int] = (PATCH_PIXELS, PATCH_PIXELS)) -> Image:
        """An upright (width, height) image with the pose's centre in its middle."""
        unit = pose.axis / self._face_pixels / self._step
        middle = complex(size[0] - 1, size[1] - 1) / 2
        origin = (pose.centre - self._corner) / self._step - unit * middle
        return warped(self._image, unit, origin, size)


def warped(image: Image, unit: complex, origin: complex, size: tuple[int, int]) -> Image:
    """A (width, height) image whose point p is `image`'s point origin + unit * p."""
    matrix = np.array([[unit.real, -unit.imag, origin.real], [unit.imag, unit.real, origin.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, matrix, size, None, flags, cv2.BORDER_REPLICATE)


def portrait(grey: Image, pose: Pose) -> Image:
    """The whole head, upright, for telling who it is."""
    return Surroundings(grey, pose, PORTRAIT_FACE_PIXELS).patch(pose, (PORTRAIT_PIXELS,) * 2)
