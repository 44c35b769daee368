"""The fine detail of a sound, which a copy keeps and a second take of the same words does not.

Stored fingerprints are hashes of these windows, so a change here is a change of gallery format.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from avbio._native.products import matmul
from avbio.core.arrays import Floats, moving_average
from avbio.features.spectrum import dct_basis

WINDOW_FRAMES = 41
WINDOW_SHAPE = (24, 21)  # cepstra, and every other frame
_TREND_FRAMES = 15


def detail_windows(bands: Floats) -> Floats:
    """A (frames - 40, 24, 21) view from `voice_bands`, with all cepstra given equal weight."""
    if len(bands) < WINDOW_FRAMES:
        return np.empty((0, *WINDOW_SHAPE), np.float32)
    cepstra = moving_average(matmul(bands, dct_basis(bands.shape[1])[: WINDOW_SHAPE[0]].T), 3)
    detail = (cepstra - moving_average(cepstra, _TREND_FRAMES)).astype(np.float32)
    detail /= detail.std(axis=0) + 1e-6
    return sliding_window_view(detail, WINDOW_FRAMES, axis=0)[..., ::2]


def flattened(windows: Floats) -> Floats:
    return windows.reshape(len(windows), WINDOW_SHAPE[0] * WINDOW_SHAPE[1])
