"""What the head network is fed: maps of how each part of a glimpse moves, and how sharp it is.

Whatever a flat photo could do in front of a camera is undone first. The maps leave out the face's
own shades, from which a network would learn the few people that it is trained on.
"""

from typing import Any

import numpy as np

from avbio._native import fastest
from avbio.core.arrays import Floats, Image
from avbio.core.opencv import cv2
from avbio.faces.glimpses import VIEW_FACE_PIXELS, VIEW_PIXELS

MAPS, MAP_PIXELS = 6, VIEW_PIXELS // 2
ACROSS, DOWN = 4, 5  # the maps before these are logarithms of sizes
_CENTRE = (VIEW_PIXELS - 1) / 2
# In face widths from its centre: the brow, the eyes, the cheeks and the outline, but no jaw.
_POINTS = _CENTRE + VIEW_FACE_PIXELS * np.array(
    [(x, y) for y in (-0.45, -0.2, 0.02) for x in (-0.42, -0.2, 0, 0.2, 0.42)]
    + [(-0.42, 0.25), (0.42, 0.25), (-0.4, 0.5), (0.4, 0.5)]
)
_MIDDLE = np.s_[24:72, 32:96]
_STIFFNESS = 0.005  # the weight of staying put at each point, for where there is nothing to follow


def _flattened(view: Image, reference: Image) -> Floats:
    """The view, with the homography that best fits the head's motion undone."""
    moves, found = np.empty_like(_POINTS), np.empty(len(_POINTS), np.uint8)
    light = cv2.mean(reference[_MIDDLE])[0] + 1
    gain = light / (cv2.mean(view[_MIDDLE])[0] + 1)
    fastest().optical_flow(reference, view, gain, 0, _POINTS, moves, found)
    moves, weights = np.where(found[:, None], moves, 0), found * 1.0
    for _ in range(3):
        weighted = _TERMS.T * np.repeat(weights + _STIFFNESS, 2)
        fit = np.linalg.solve(weighted @ _TERMS, _TERMS.T @ (moves * weights[:, None]).ravel())
        misses = np.square((_TERMS @ fit).reshape(-1, 2) - moves).sum(axis=1)
        weights = found / (1 + misses / 0.1)
    matrix = _TO_PIXELS @ (np.eye(3) + np.append(fit, 0).reshape(3, 3) / VIEW_PIXELS) @ _FROM_PIXELS
    flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, view.shape[::-1]
    flat = cv2.warpPerspective(
        view.astype(np.float32), matrix, size, None, flags, cv2.BORDER_REPLICATE
    )
    return np.asarray(flat * np.float32(light / (cv2.mean(flat[_MIDDLE])[0] + 1)))


def _homography_terms() -> Floats:
    """(2 * points, 8): each point's move for a small change of each entry."""
    x, y = (_POINTS.T - _CENTRE) / VIEW_PIXELS
    one, zero = np.ones_like(x), np.zeros_like(x)
    across = [x, y, one, zero, zero, zero, -x * x, -x * y]
    down = [zero, zero, zero, x, y, one, -x * y, -y * y]
    return np.array([across, down]).transpose(2, 0, 1).reshape(-1, 8)


_TERMS = _homography_terms()
_TO_PIXELS = np.array([[VIEW_PIXELS, 0, _CENTRE], [0, VIEW_PIXELS, _CENTRE], [0, 0, 1]])
_FROM_PIXELS = np.linalg.inv(_TO_PIXELS)


def _halved(image: Any) -> Any:
    return cv2.resize(image, (MAP_PIXELS, MAP_PIXELS), interpolation=cv2.INTER_AREA)


def head_maps(views: Image) -> Floats:
    """(MAPS, MAP_PIXELS, MAP_PIXELS), from a glimpse's views."""
    level = np.float32(100 / (cv2.mean(views[1][_MIDDLE])[0] + 4))
    stack = cv2.merge(
        [_flattened(v, views[1]) if n != 1 else v.astype("f4") for n, v in enumerate(views)]
    )
    soft = _halved(cv2.GaussianBlur(stack, (3, 3), 0)).transpose(2, 0, 1) * level
    sharp = np.ascontiguousarray(views.transpose(1, 2, 0))
    detail = _halved(np.abs(cv2.Laplacian(sharp, cv2.CV_32F))).transpose(2, 0, 1) * level
    changes, mean = soft[1:] - soft[:-1], soft.mean(axis=0)
    across, down = (cv2.Sobel(mean, -1, *axis, scale=1 / 8) for axis in ((1, 0), (0, 1)))
    steepness, sizes = across * across + down * down, np.abs(changes)
    # The moves over the whole glimpse, along each edge's normal.
    weights = (soft[-1] - soft[0]) / (cv2.blur(steepness, (3, 3)) + 4)
    return np.array(
        [
            np.log(sizes.mean(axis=0) + 0.15),
            np.log(sizes.min(axis=0) + 0.15),
            0.5 * np.log(steepness + 0.1),
            np.log(detail.mean(axis=0) + 0.5) - 1,
            *(np.arcsinh(6 * cv2.blur(slope * weights, (3, 3))) for slope in (across, down)),
        ],
        np.float32,
    )
