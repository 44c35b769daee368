"""Find frames that only repeat the one before.

A webcam in dim light, a screen recorder or an editor fills a fixed frame rate with copies. Taken
as they are, those make a real mouth move in jerks, as a puppet's does.
"""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from avbio.core.arrays import Floats, Image, Integers
from avbio.core.opencv import cv2

# A copy changes by less than this share of the largest change nearby, and by no more grey levels
# than a codec's touching up does.
_COPY_SHARE, _COPY_LEVELS = 0.25, 0.8
_NEARBY_FRAMES = 3
_STILL_SECONDS = 1.1


def _changes(images: Image) -> Floats:
    """Of each image from the last, in grey levels."""
    sums = [0, *(cv2.norm(a, b, cv2.NORM_L1) for a, b in pairwise(images))]
    return np.asarray(np.array(sums) / images[0].size)


def held_seconds(times: Floats, images: Image, moments: Floats) -> float:
    """How long the picture usually stays the same at these moments, however slow the camera. A
    face that does not change for far longer is holding still, and does not count."""
    changes = _changes(images)
    moves = times[changes >= min(_COPY_SHARE * np.sort(changes)[-len(changes) // 50], _COPY_LEVELS)]
    inside = moments[(moments > moves[0]) & (moments < moves[-1])]
    holds = np.diff(moves)[np.searchsorted(moves, inside) - 1]
    holds = holds[holds <= _STILL_SECONDS]
    return float(np.median(holds)) if 2 * len(holds) > len(moments) else 0


def fresh_frames(times: Floats, images: Image, longest_hold_seconds: float) -> Integers:
    """The indices of the frames that are not copies. A face that stays the same for longer than
    that is holding still."""
    changes = _changes(images)
    largest = sliding_window_view(np.pad(changes, _NEARBY_FRAMES), 2 * _NEARBY_FRAMES + 1).max(1)
    moves = changes >= np.minimum(_COPY_SHARE * largest, _COPY_LEVELS)
    moves[[0, -1]] = True
    moving = np.flatnonzero(moves)
    following = np.searchsorted(moving, np.arange(len(times)))
    holds = times[moving[following]] - times[moving[np.maximum(following - 1, 0)]]
    return np.flatnonzero(moves | (holds > longest_hold_seconds))
