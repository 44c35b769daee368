"""Matrix products on the caller's thread.

BLAS rounds differently at each thread count, and its idle threads spin on cores that the decoder
needs. So whatever a score rests on is multiplied here.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from avbio._native import fastest
from avbio.core.arrays import Floats


def matmul(left: NDArray[Any], right: NDArray[Any]) -> Floats:
    """`left @ right` in float32, for a vector or matrix and a matrix. Keep `right` the smaller."""
    kernels, columns = fastest(), right.shape[1]
    rows = np.asarray(left[None] if left.ndim == 1 else left, np.float32)
    if columns < kernels.lanes:
        right = np.hstack([right, np.zeros((len(right), kernels.lanes - columns), np.float32)])
    out = np.zeros((len(rows), right.shape[1]), np.float32)
    if rows.size:
        kernels.multiply(rows, np.ascontiguousarray(right, np.float32), out)
    return out[0, :columns] if left.ndim == 1 else out[:, :columns]
