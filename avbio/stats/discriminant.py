"""Linear discriminant analysis."""

from collections.abc import Sequence

import numpy as np

from avbio.core.arrays import Floats


def discriminant_axes(groups: Sequence[Floats], ridge: float) -> tuple[Floats, Floats]:
    """(D, n) axes along which people's (rows, D) groups differ most, and their variance there.

    Within a person the variance along each axis is about 1. `ridge` is the share of the mean
    within-person variance that is added in every direction.
    """
    means = np.array([group.mean(axis=0, dtype=np.float64) for group in groups])
    rest = np.vstack([group - mean for group, mean in zip(groups, means, strict=True)])
    variances, axes = np.linalg.eigh(rest.T @ rest / len(rest))
    whitening = axes / np.sqrt(variances + ridge * variances.mean())
    _, spreads, turns = np.linalg.svd((means - means.mean(axis=0)) @ whitening, full_matrices=False)
    kept = slice(len(groups) - 1)
    return whitening @ turns[kept].T, spreads[kept] ** 2 / len(groups)
