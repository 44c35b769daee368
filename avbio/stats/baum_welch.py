"""The starting point of a coupled HMM, and one Baum-Welch step from it."""

from collections.abc import Sequence

import numpy as np

from avbio.core.arrays import Floats, Integers, parameter_array
from avbio.core.errors import InputError
from avbio.stats.lattice import Lattice, Statistics
from avbio.stats.mixture import GaussianMixture, reestimated, seeded_mixture, variance_floors
from avbio.stats.recordings import Batch

# Added to every starting count, since a probability that starts at zero stays there.
_STARTING_COUNT = 0.1
# A move that was possible never becomes impossible because the training data lacked it.
_LEAST_PROBABILITY = 1e-10
_CLUSTERING_ITERATIONS = 10


def _distributions(counts: Floats) -> Floats:
    return parameter_array(counts / counts.sum(axis=-1, keepdims=True), "counts", counts.shape)


def clustered_states(
    batch: Batch, n_states: Sequence[int], seed: int, threads: int | None
) -> Integers:
    """(frames, streams). A missing frame is given the state of the last one that was present."""
    columns = []
    for i, frames in enumerate(batch.streams):
        mixture = GaussianMixture(n_states[i], n_iterations=_CLUSTERING_ITERATIONS, seed=seed)
        states = mixture.fit(frames, threads=threads).posteriors(frames).argmax(axis=1)
        columns.append(states[np.maximum(batch.flags(i).cumsum() - 1, 0)])
    return np.stack(columns, axis=1)


def counted_lattice(
    batch: Batch,
    states: Integers,
    n_states: Sequence[int],
    n_components: Sequence[int],
    floors: Sequence[Floats],
    seed: int,
) -> Lattice:
    """Parameters counted from the batch's (frames, streams) `states`."""
    rng, is_first = np.random.default_rng(seed), np.zeros(len(states), bool)
    is_first[batch.firsts] = True
    sources, targets = states[:-1][~is_first[1:]], states[~is_first]
    initial, transitions, emissions = [], [], []
    for i, (frames, count) in enumerate(zip(batch.streams, n_states, strict=True)):
        moves = np.full((*n_states, count), _STARTING_COUNT)
        np.add.at(moves, (*sources.T, targets[:, i]), 1)
        transitions.append(_distributions(moves))
        initial.append(
            _distributions(np.bincount(states[is_first, i], minlength=count) + _STARTING_COUNT)
        )
        members = (frames[states[batch.flags(i), i] == state] for state in range(count))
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


def stream_floors(data: Sequence[Batch], share: float) -> list[Floats]:
    """Each stream's least variances."""
    if not data:
        raise InputError("training needs at least one recording")
    floors = []
    for i, parts in enumerate(zip(*(each.streams for each in data), strict=True)):
        if not (present := [part for part in parts if len(part)]):
            raise InputError(f"stream {i} is missing from every frame, so it cannot be trained")
        floors.append(variance_floors(present, share))
    return floors
