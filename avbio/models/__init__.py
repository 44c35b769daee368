"""Statistical models for any coupled signals: arrays in, arrays out."""

from avbio.models.coinertia import CoInertia
from avbio.models.coupled import CoupledHMM, IndependentHMM
from avbio.models.mixture import GaussianMixture

__all__ = ["CoInertia", "CoupledHMM", "GaussianMixture", "IndependentHMM"]
