"""Statistical models for any coupled signals: arrays in, arrays out."""

from avbio.stats.coinertia import CoInertia
from avbio.stats.coupled import CoupledHMM
from avbio.stats.independent import IndependentHMM
from avbio.stats.mixture import GaussianMixture

__all__ = ["CoInertia", "CoupledHMM", "GaussianMixture", "IndependentHMM"]
