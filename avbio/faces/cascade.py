"""OpenCV's frontal-face cascade, run by the core: the same windows, several times as fast, and on
the caller's thread."""

import os
import re
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from avbio._native import fastest
from avbio.core.arrays import Image
from avbio.core.errors import InstallationError
from avbio.core.opencv import REMEDY, cv2

_WINDOW = 20
_SAME_FACE = 0.2  # windows whose edges lie within this share of their size vote together


def cascade_path(name: str = "haarcascade_frontalface_alt2.xml") -> str:
    path = os.path.join(os.path.dirname(cv2.__file__), "data", name)
    if not hasattr(cv2, "groupRectangles") or not os.path.exists(path):
        raise InstallationError(f"this OpenCV has no face cascades. {REMEDY}")
    return path


@cache
def _tables() -> tuple[NDArray[Any], ...]:
    """As csrc/cascade.pxi takes them. An XML parser would slow every cold start."""
    with open(cascade_path(), encoding="utf-8") as file:
        text = file.read()

    def numbers(tag: str, columns: int) -> NDArray[Any]:
        contents = " ".join(re.findall(f"<{tag}>([^<]*)", text))
        return np.array(contents.split(), float).reshape(-1, columns)

    # A node is its left and right child, feature and threshold; a child below 1 is minus a leaf.
    nodes, leaves = numbers("internalNodes", 8).reshape(-1, 2, 4), numbers("leafValues", 3)
    ends = numbers("maxWeakCount", 1)[1:, 0].cumsum().astype(np.intp)  # the first is the largest
    stages = ends, (numbers("stageThreshold", 1)[:, 0] - 1e-5).astype(np.float32)
    features = text[text.index("<features>") :].split("<rects>")[1:]
    sizes = np.array([feature.count("</_>") - 1 for feature in features])
    text = "".join(features)
    rectangles = np.zeros((len(sizes), 3, 5))
    rectangles[np.arange(3) < sizes[:, None]] = numbers("_", 5)
    x, y, width, height, weights = np.moveaxis(rectangles[nodes[..., 2].astype(int)], -1, 0)
    points = np.stack([x, y, x + width, y, x, y + height, x + width, y + height], axis=-1)
    children = np.column_stack([nodes[:, 0, :2].min(axis=1), nodes[:, 1, :2]])
    trees = np.column_stack(
        [
            np.concatenate([weights, nodes[..., 3:]], axis=-1).reshape(-1, 8),
            np.take_along_axis(leaves, -children.astype(int), axis=1),
            nodes[:, 0, 0] == 1,
        ]
    )
    return points.astype(np.uint8).reshape(-1, 2), trees.astype(np.float32), *stages


def detect(image: Image, step: float, votes: int, smallest: int, largest: int) -> list[list[int]]:
    """The votes, left, top, width and height of each face with more than `votes` windows on it.
    Each size of window is `step` times the last."""
    (height, width), boxes, scale = image.shape, [], 1.0
    search = fastest().CascadeSearch(*_tables(), image.shape)
    while (side := round(_WINDOW * scale)) <= min(height, width, largest):
        size, apart = (round(width / scale), round(height / scale)), 1 if scale >= 2 else 2
        if side >= smallest and min(size) >= _WINDOW:
            found = np.empty([(each - _WINDOW) // apart + 1 for each in size[::-1]], np.uint8)
            search.windows(
                cv2.resize(image, size, interpolation=cv2.INTER_LINEAR_EXACT), apart, found
            )
            corners = (np.argwhere(found) * (apart * scale)).round().astype(int).tolist()
            boxes += [(left, top, side, side) for top, left in corners]
        scale *= step
    faces, counts = cv2.groupRectangles(boxes, votes, _SAME_FACE)  # type: ignore[attr-defined,unused-ignore]
    return [
        [count, left, top, min(across, width - left), min(down, height - top)]
        for count, (left, top, across, down) in zip(
            np.ravel(counts).tolist(), np.reshape(faces, (-1, 4)).tolist(), strict=True
        )
    ]
