"""Operations along time that any feature stream shares."""

import numpy as np

from avbio.core.arrays import Floats


def derivative(features: Floats, reach: int = 2) -> Floats:
    """The least-squares slope over `reach` frames each way, per frame."""
    padded, count = np.pad(features, ((reach, reach), (0, 0)), "edge"), len(features)
    slope = np.zeros_like(features)
    for step in range(1, reach + 1):
        slope += step * (padded[reach + step :][:count] - padded[reach - step :][:count])
    slope /= 2 * sum(step**2 for step in range(1, reach + 1))
    return slope


def with_derivatives(features: Floats, reach: int = 2) -> Floats:
    """(frames, D) becomes (frames, 3 D): the values, their slopes, and the slopes of those."""
    slope = derivative(features, reach)
    return np.hstack([features, slope, derivative(slope, reach)])


def standardised(features: Floats) -> Floats:
    """Zero mean and unit variance in each column. A constant column becomes zero."""
    centred = features - features.mean(axis=0, dtype=np.float64).astype(features.dtype)
    scaled: Floats = centred / (centred.std(axis=0) + 1e-5)
    return scaled
