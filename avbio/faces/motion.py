"""How the rigid part of a face moved between two patches."""

import cmath
import math

import numpy as np

from avbio._native import fastest
from avbio.arrays import Image
from avbio.faces.pose import FACE_PIXELS, PATCH_CENTRE
from avbio.opencv import cv2

# Brow, eyes, cheeks and nose, in face widths from its centre. Speech leaves these in place.
_POINTS = np.array(
    [complex(x, y) for y in (-0.22, -0.06) for x in (-0.3, -0.15, 0, 0.15, 0.3)]
    + [complex(x, 0.1) for x in (-0.2, -0.07, 0.07, 0.2)]
)
_PIXELS = (
    (_POINTS * FACE_PIXELS + PATCH_CENTRE).astype(np.complex64).view(np.float32).reshape(-1, 2)
)
_SOURCES = (_POINTS * FACE_PIXELS).view(np.float64).reshape(-1, 2)
_UPPER_FACE = np.s_[26:58, 24:72]
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.02)
# A point this far from the common motion counts half: a blink, or a finger.
_OUTLIER_WIDTHS = 0.006
_WORST_MEDIAN_WIDTHS = 0.05
_FITTING_ROUNDS = 3


def likeness(first: Image, second: Image) -> float:
    """Correlation of two patches' upper faces, from -1 to 1."""
    *_, own, other, shared = fastest().compare_images(first[_UPPER_FACE], second[_UPPER_FACE])
    return float(shared / (math.sqrt(own * other) + 1e-3))


def _matched_light(patch: Image, reference: Image) -> Image:
    """Optical flow takes a change of exposure for motion, so undo it first."""
    mean, wanted_mean, variance, wanted_variance, _ = fastest().compare_images(
        patch[_UPPER_FACE], reference[_UPPER_FACE]
    )
    gain = (math.sqrt(wanted_variance) + 1) / (math.sqrt(variance) + 1)
    return cv2.addWeighted(patch, gain, patch, 0, wanted_mean - gain * mean)


def estimate_move(before: Image, after: Image) -> tuple[complex, complex] | None:
    """The move (see `Pose.moved`) that carries the face from one patch to the other, if any."""
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        before,
        _matched_light(after, before),
        _PIXELS,
        _PIXELS.copy(),
        winSize=(16, 16),
        maxLevel=2,
        criteria=_STOP,
        minEigThreshold=1e-6,
    )
    if np.count_nonzero(found) < len(found) / 2:
        return None
    shift, turn, miss = fastest().fit_similarity(
        _SOURCES, moved, found, _OUTLIER_WIDTHS * FACE_PIXELS, _FITTING_ROUNDS
    )
    if not (miss <= _WORST_MEDIAN_WIDTHS * FACE_PIXELS and abs(turn - 1) <= 0.3):
        return None
    return (shift - PATCH_CENTRE) / FACE_PIXELS, cmath.log(turn)


def estimate_roll(patch: Image) -> float | None:
    """The face's tilt in radians: its mirror image is tilted twice as far from it."""
    move = estimate_move(cv2.flip(patch, 1), patch)
    return None if move is None else move[1].imag / 2
