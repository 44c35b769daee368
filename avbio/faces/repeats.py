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
_LONGEST_HOLD_SECONDS = 0.18  # a face that stays the same for longer is holding still


def fresh_frames(times: Floats, images: Image) -> Integers:
    """The indices of the frames that are not copies."""
    changes = (
        np.array([0, *(cv2.norm(a, b, cv2.NORM_L1) for a, b in pairwise(images))]) / images[0].size
    )
    largest = sliding_window_view(np.pad(changes, _NEARBY_FRAMES), 2 * _NEARBY_FRAMES + 1).max(1)
    moves = changes >= np.minimum(_COPY_SHARE * largest, _COPY_LEVELS)
    moves[[0, -1]] = True
    moving = np.flatnonzero(moves)
    following = np.searchsorted(moving, np.arange(len(times)))
    holds = times[moving[following]] - times[moving[np.maximum(following - 1, 0)]]
    return np.flatnonzero(moves | (holds > _LONGEST_HOLD_SECONDS))
