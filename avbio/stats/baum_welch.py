"""The starting point of a coupled HMM, and one Baum-Welch step from it."""

from collections.abc import Sequence

import numpy as np

from avbio.core.arrays import Floats, Integers, parameter_array
from avbio.stats.lattice import Lattice, Statistics
from avbio.stats.mixture import GaussianMixture, reestimated, seeded_mixture

# Added to every starting count, since a probability that starts at zero stays there.
_STARTING_COUNT = 0.1
# A move that was possible never becomes impossible because the training data lacked it.
_LEAST_PROBABILITY = 1e-10
_CLUSTERING_ITERATIONS = 10


def _distributions(counts: Floats) -> Floats:
    return parameter_array(counts / counts.sum(axis=-1, keepdims=True), "counts", counts.shape)


def clustered_states(frames: Floats, n_states: int, seed: int, threads: int | None) -> Integers:
    mixture = GaussianMixture(n_states, n_iterations=_CLUSTERING_ITERATIONS, seed=seed)
    states: Integers = mixture.fit(frames, threads=threads).posteriors(frames).argmax(axis=1)
    return states


def counted_lattice(
    streams: Sequence[Floats],
    states: Integers,
    lengths: Integers,
    n_states: Sequence[int],
    n_components: Sequence[int],
    floors: Sequence[Floats],
    seed: int,
) -> Lattice:
    """Parameters counted from (frames, streams) `states` of recordings that lie end to end."""
    rng, is_first = np.random.default_rng(seed), np.zeros(len(states), bool)
    is_first[lengths.cumsum() - lengths] = True
    sources, targets = states[:-1][~is_first[1:]], states[~is_first]
    initial, transitions, emissions = [], [], []
    for i, (frames, count) in enumerate(zip(streams, n_states, strict=True)):
        moves = np.full((*n_states, count), _STARTING_COUNT)
        np.add.at(moves, (*sources.T, targets[:, i]), 1)
        transitions.append(_distributions(moves))
        initial.append(
            _distributions(np.bincount(states[is_first, i], minlength=count) + _STARTING_COUNT)
        )
        members = (frames[states[:, i] == state] for state in range(count))
        emissions.append(
            [
                seeded_mixture(own if len(own) else frames, n_components[i], floors[i], rng)
                for own in members
            ]
        )
    return Lattice(initial, transitions, emissions)


def _updated(before: Floats, counts: Floats) -> Floats:
    """Rows that were never visited, and zeros, stay as they were."""
    totals = counts.sum(axis=-1, keepdims=True)
    shares = np.where(totals > 1e-8, counts / np.maximum(totals, 1e-8), before)
    return _distributions(np.maximum(shares, _LEAST_PROBABILITY) * (before > 0))


def reestimated_lattice(
    lattice: Lattice, statistics: Statistics, floors: Sequence[Floats]
) -> Lattice:
    streams = range(len(floors))
    return Lattice(
        [_updated(lattice.initial[i], statistics.initial[i]) for i in streams],
        [_updated(lattice.transitions[i], statistics.transitions[i]) for i in streams],
        [reestimated(lattice.banks[i], statistics.moments[i], floors[i]) for i in streams],
    )
