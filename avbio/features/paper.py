"""The liveness paper's two feature streams, both at 100 Hz."""

from functools import cache

import numpy as np

from avbio.core.arrays import Floats, Image, Integers, interpolate_rows
from avbio.features.dynamics import with_derivatives
from avbio.features.spectrum import dct_basis, mel_power, mfcc

RATE = 100
_DCT_COEFFICIENTS = 30
_MEL_BANDS = 24
_LIPS = np.s_[:, 14:46, 10:50]  # within a track's crops


def acoustic_features(samples: Floats) -> Floats:
    """(frames, 39): log energy and 12 MFCCs of 20 ms windows, with two derivatives."""
    return with_derivatives(mfcc(mel_power(samples, bands=_MEL_BANDS)))


@cache
def zigzag(count: int) -> tuple[Integers, Integers]:
    """Rows and columns of the first `count` cells in JPEG's zig-zag order."""
    reach = int((2 * count) ** 0.5) + 1
    cells = [(row, column) for row in range(reach) for column in range(reach - row)]
    cells.sort(key=lambda cell: (sum(cell), cell[0] if sum(cell) % 2 else cell[1]))
    rows, columns = np.array(cells[:count]).T
    return rows, columns


def lip_dct(images: Image, count: int = _DCT_COEFFICIENTS) -> Floats:
    """(n, count) lowest spatial frequencies of (n, height, width) images."""
    rows, columns = zigzag(count)
    down = dct_basis(images.shape[1])[: rows.max() + 1]
    across = dct_basis(images.shape[2])[: columns.max() + 1]
    coefficients: Floats = (down @ images.astype(np.float32) @ across.T)[:, rows, columns]
    return coefficients


def visual_features(crops: Image, crop_times: Floats, times: Floats) -> Floats:
    """(len(times), 90): each video frame's lip DCT with two derivatives, interpolated."""
    return interpolate_rows(with_derivatives(lip_dct(crops[_LIPS]), reach=1), crop_times, times)
