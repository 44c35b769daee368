"""A coupled HMM's parameters, the checks on its input, and its Baum-Welch statistics."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from types import ModuleType

from numpy.typing import ArrayLike

from avbio._native import with_enough_precision
from avbio._native.chain import Chain
from avbio._native.mixtures import MixtureBank, Moments
from avbio.core.arrays import Floats, real_array
from avbio.core.errors import InputError, LimitError
from avbio.core.forks import cached_property
from avbio.stats.mixture import PIECE_FRAMES, GaussianMixture, frames_array
from avbio.stats.passes import Batch, GivenEmissions, Passes

MAX_JOINT_STATES = 4096
Streams = Iterable[ArrayLike]


def check_joint_states(n_states: Sequence[int]) -> None:
    if not n_states:
        raise InputError("a model needs at least one stream")
    if math.prod(n_states) > MAX_JOINT_STATES:
        raise LimitError(f"{tuple(n_states)} states make more than {MAX_JOINT_STATES} joint states")


def checked_streams(
    recording: Streams,
    dimensions: Sequence[int | None],
    check: Callable[[ArrayLike, str, int | None], Floats] = frames_array,
) -> list[Floats]:
    """One (frames, D) array a stream."""
    given = list(recording) if isinstance(recording, Iterable) else []
    if len(given) != len(dimensions):
        raise InputError(
            f"a recording is a list of {len(dimensions)} (frames, D) arrays, one a stream; "
            f"got {len(given)}"
        )
    return [check(given[i], f"stream {i}", size) for i, size in enumerate(dimensions)]


def _of_one_length(streams: list[Floats]) -> list[Floats]:
    if len({len(stream) for stream in streams}) > 1:
        lengths = [len(stream) for stream in streams]
        raise InputError(f"every stream needs the same number of frames; got {lengths}")
    return streams


def checked_recording(recording: Streams, dimensions: Sequence[int | None]) -> list[Floats]:
    return _of_one_length(checked_streams(recording, dimensions))


def checked_emissions(tables: Streams, n_states: Sequence[int]) -> Batch:
    """Their values are checked as they are read."""
    arrays = checked_streams(tables, n_states, lambda a, name, n: real_array(a, name, (None, n)))
    return Batch.of([_of_one_length(arrays)])


def batches(recordings: Sequence[Sequence[Floats]]) -> list[Batch]:
    groups: list[list[Sequence[Floats]]] = []
    room = 0
    for recording in recordings:
        if len(recording[0]) > room:
            groups.append([])
            room = PIECE_FRAMES
        groups[-1].append(recording)
        room -= len(recording[0])
    return [Batch.of(group) for group in groups]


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
            for bank, frames, weights in zip(
                self.banks, batch.streams, found.posteriors, strict=True
            ):
                if (own := bank.moments(kernels, frames, weights)) is None:
                    return None
                moments.append(own)
            initial = [each[batch.firsts].sum(axis=0, dtype=float) for each in found.posteriors]
            return Statistics(found.log_likelihood, initial, found.transitions, moments)

        return with_enough_precision(attempt)
