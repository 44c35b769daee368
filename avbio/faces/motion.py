"""How the rigid part of a face moved between two patches."""

import cmath

import numpy as np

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
_UPPER_FACE = np.s_[26:58, 24:72]
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.02)
# A point this far from the common motion counts half: a blink, or a finger.
_OUTLIER_WIDTHS = 0.006
_WORST_MEDIAN_WIDTHS = 0.05


def likeness(first: Image, second: Image) -> float:
    """Correlation of two patches' upper faces, from -1 to 1."""
    a, b = (patch[_UPPER_FACE].astype(np.float32).ravel() for patch in (first, second))
    a -= a.mean()
    b -= b.mean()
    return float(a @ b / (np.sqrt((a @ a) * (b @ b)) + 1))


def _matched_light(patch: Image, reference: Image) -> Image:
    """Optical flow takes a change of exposure for motion, so undo it first."""
    (mean, spread), (wanted_mean, wanted_spread) = (
        [value.item() for value in cv2.meanStdDev(image[_UPPER_FACE])]
        for image in (patch, reference)
    )
    gain = (wanted_spread + 1) / (spread + 1)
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
    usable = found.ravel().astype(float)
    if usable.sum() < len(usable) / 2:
        return None
    targets = (moved.view(np.complex64).ravel() - PATCH_CENTRE) / FACE_PIXELS
    weights = usable
    for _ in range(3):
        total = weights.sum()
        source_mean, target_mean = weights @ _POINTS / total, weights @ targets / total
        spread = _POINTS - source_mean
        weighted = weights * spread.conj()
        turn = weighted @ targets / (weighted @ spread)
        shift = target_mean - turn * source_mean
        misses = np.abs(targets - shift - turn * _POINTS)
        weights = usable / (1 + (misses / _OUTLIER_WIDTHS) ** 2)
    if np.count_nonzero(misses > _WORST_MEDIAN_WIDTHS) > len(misses) / 2 or abs(turn - 1) > 0.3:
        return None
    return complex(shift), cmath.log(turn)


def estimate_roll(patch: Image) -> float | None:
    """The face's tilt in radians: its mirror image is tilted twice as far from it."""
    move = estimate_move(cv2.flip(patch, 1), patch)
    return None if move is None else move[1].imag / 2
