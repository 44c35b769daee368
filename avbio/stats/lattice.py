"""A coupled HMM's parameters, and its Baum-Welch statistics."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from avbio._native import with_enough_precision
from avbio._native.chain import Chain
from avbio._native.mixtures import MixtureBank, Moments
from avbio.core.arrays import Floats
from avbio.core.errors import InputError, LimitError
from avbio.core.forks import cached_property
from avbio.stats.mixture import GaussianMixture
from avbio.stats.passes import GivenEmissions, Passes
from avbio.stats.recordings import Batch

MAX_JOINT_STATES = 4096


def check_joint_states(n_states: Sequence[int]) -> None:
    if not n_states:
        raise InputError("a model needs at least one stream")
    if math.prod(n_states) > MAX_JOINT_STATES:
        raise LimitError(f"{tuple(n_states)} states make more than {MAX_JOINT_STATES} joint states")


@dataclass(frozen=True)
class Statistics:
    """What a Baum-Welch iteration needs, for each stream. Those of separate batches add up."""

    log_likelihood: float
    initial: list[Floats]
    transitions: list[Floats]
    moments: list[Moments]

    def __add__(self, other: "Statistics") -> "Statistics":
        return Statistics(
            self.log_likelihood + other.log_likelihood,
            [a + b for a, b in zip(self.initial, other.initial, strict=True)],
            [a + b for a, b in zip(self.transitions, other.transitions, strict=True)],
            [a + b for a, b in zip(self.moments, other.moments, strict=True)],
        )


@dataclass(frozen=True, eq=False)
class Lattice:
    initial: Sequence[Floats]
    transitions: Sequence[Floats]
    emissions: Sequence[Sequence[GaussianMixture]]

    @cached_property
    def chain(self) -> Chain:
        return Chain(self.initial, self.transitions)

    @cached_property
    def banks(self) -> list[MixtureBank]:
        return [MixtureBank([state.parameters for state in stream]) for stream in self.emissions]

    @cached_property
    def dimensions(self) -> list[int]:
        return [stream[0].means.shape[1] for stream in self.emissions]

    @cached_property
    def passes(self) -> Passes:
        return Passes(self.chain, self.banks)

    @cached_property
    def given(self) -> Passes:
        """Over emissions that the caller has worked out."""
        return Passes(self.chain, [GivenEmissions] * len(self.initial))

    def statistics(self, batch: Batch) -> Statistics:
        def attempt(kernels: ModuleType) -> Statistics | None:
            if (found := self.passes.expect(kernels, batch, with_counts=True)) is None:
                return None
            moments = []
            for i, (bank, weights) in enumerate(zip(self.banks, found.posteriors, strict=True)):
                present = np.s_[:] if batch.present[i] is None else batch.present[i]
                if (own := bank.moments(kernels, batch.streams[i], weights[present])) is None:
                    return None
                moments.append(own)
            initial = [each[batch.firsts].sum(axis=0, dtype=float) for each in found.posteriors]
            return Statistics(found.log_likelihood, initial, found.transitions, moments)

        return with_enough_precision(attempt)


def ignoring_other_streams(own: Sequence[Floats]) -> list[Floats]:
    """Each stream's (S_i, S_i) matrix, repeated over the other streams' previous states."""
    shape = tuple(map(len, own))
    others = [[axis for axis in range(len(own)) if axis != i] for i in range(len(own))]
    return [
        np.broadcast_to(np.expand_dims(matrix, axes), (*shape, len(matrix)))
        for matrix, axes in zip(own, others, strict=True)
    ]
