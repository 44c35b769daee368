"""How the rigid part of a face moved between two patches."""

import cmath
import math

import numpy as np

from avbio._native import fastest
from avbio.core.arrays import Floats, Image
from avbio.core.opencv import cv2
from avbio.faces.pose import FACE_PIXELS, PATCH_CENTRE

# Brow, eyes, cheeks and nose, in face widths from its centre. Speech leaves these in place.
_POINTS = np.array(
    [complex(x, y) for y in (-0.22, -0.06) for x in (-0.3, -0.15, 0, 0.15, 0.3)]
    + [complex(x, 0.1) for x in (-0.2, -0.07, 0.07, 0.2)]
)
_FROM_CENTRE = (_POINTS * FACE_PIXELS).view(np.float64).reshape(-1, 2)
_PIXELS = _FROM_CENTRE + PATCH_CENTRE.real
_UPPER_FACE = np.s_[26:58, 24:72]
# A point this far from the common motion counts half: a blink, or a finger.
_OUTLIER_WIDTHS = 0.006
_WORST_MEDIAN_WIDTHS = 0.05
_FITTING_ROUNDS = 3


def likeness(first: Image, second: Image) -> float:
    """Correlation of two patches' upper faces, from -1 to 1."""
    *_, own, other, shared = fastest().compare_images(first[_UPPER_FACE], second[_UPPER_FACE])
    return float(shared / (math.sqrt(own * other) + 1e-3))


def point_moves(before: Image, after: Image) -> tuple[Floats, Image]:
    """How each point moved, in pixels, and whether it was found."""
    kernels = fastest()
    # Optical flow takes a change of exposure for motion, so that is undone first.
    mean, own_mean, variance, own_variance, _ = kernels.compare_images(
        before[_UPPER_FACE], after[_UPPER_FACE]
    )
    gain = (math.sqrt(variance) + 1) / (math.sqrt(own_variance) + 1)
    moves, found = np.empty_like(_PIXELS), np.empty(len(_PIXELS), np.uint8)
    kernels.optical_flow(before, after, gain, mean - gain * own_mean, _PIXELS, moves, found)
    return moves, found


def estimate_move(before: Image, after: Image) -> tuple[complex, complex] | None:
    """The move (see `Pose.moved`) that carries the face from one patch to the other, if any."""
    moves, found = point_moves(before, after)
    if np.count_nonzero(found) < len(found) / 2:
        return None
    shift, turn, miss = fastest().fit_similarity(
        _FROM_CENTRE, _FROM_CENTRE + moves, found, _OUTLIER_WIDTHS * FACE_PIXELS, _FITTING_ROUNDS
    )
    if not (miss <= _WORST_MEDIAN_WIDTHS * FACE_PIXELS and abs(turn - 1) <= 0.3):
        return None
    return shift / FACE_PIXELS, cmath.log(turn)


def estimate_roll(patch: Image) -> float | None:
    """The face's tilt in radians: its mirror image is tilted twice as far from it."""
    move = estimate_move(cv2.flip(patch, 1), patch)
    return None if move is None else move[1].imag / 2
