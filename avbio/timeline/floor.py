"""Who has the floor: a coupled HMM in which each face, and a voice off screen, speaks or does not.

Its transitions are the manners of a conversation. When nobody speaks, someone soon does. Few start
while another speaks, and of two who speak at once, one soon stops.
"""

from functools import cache

import numpy as np

from avbio.core.arrays import Floats
from avbio.stats import CoupledHMM, GaussianMixture

MOST_FACES = 7  # at once, since the joint states double with each
# For a frame: the chance that someone starts, alone or over another; and that a speaker stops.
_START, _INTERRUPTION, _STOP, _YIELDING = 0.6, 0.004, 0.015, 0.4
_OFF_SCREEN_WEIGHT = 0.2  # as a starter, beside a face


@cache
def _conversation(faces: int) -> CoupledHMM:
    speaking, weights = np.indices((2,) * (faces + 1)), np.r_[np.ones(faces), _OFF_SCREEN_WEIGHT]
    shares, transitions = weights / weights.sum(), []
    for own, share in zip(speaking, shares, strict=True):
        others = speaking.sum(axis=0) > own
        starts = share * np.where(others, _INTERRUPTION, _START)
        chance = np.where(own, 1 - np.where(others, _YIELDING, _STOP), starts)
        transitions.append(np.stack([1 - chance, chance], axis=-1))
    unused = [[GaussianMixture.from_parameters([1], [[0]], [[1]])] * 2] * len(shares)
    return CoupledHMM.from_parameters(list(np.c_[1 - shares, shares]), transitions, unused)


def speaking_chances(ratios: Floats) -> Floats:
    """(faces, frames), from each one's log-likelihood ratios of speaking."""
    nothing = np.zeros(ratios.shape[1])
    emissions = [np.column_stack([nothing, each]) for each in (*ratios, nothing)]
    posteriors = _conversation(len(ratios)).forward_backward(emissions).posteriors
    return np.array([each[:, 1] for each in posteriors[:-1]])
