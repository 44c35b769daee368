"""A coupled HMM's parameters, and the passes of the native core over a batch of recordings."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import ModuleType

import numpy as np
from numpy.typing import ArrayLike

from avbio._native import with_enough_precision
from avbio._native.chain import Chain
from avbio._native.mixtures import MixtureBank, Moments
from avbio.arrays import Floats, Integers
from avbio.errors import InputError, LimitError
from avbio.models.mixture import PIECE_FRAMES, GaussianMixture, frames_array

MAX_JOINT_STATES = 4096
Streams = Iterable[ArrayLike]


def check_joint_states(n_states: Sequence[int]) -> None:
    if not n_states:
        raise InputError("a model needs at least one stream")
    if math.prod(n_states) > MAX_JOINT_STATES:
        raise LimitError(f"{tuple(n_states)} states make more than {MAX_JOINT_STATES} joint states")


def checked_streams(recording: Streams, dimensions: Sequence[int | None]) -> list[Floats]:
    """One (frames, D) array a stream."""
    given = list(recording) if isinstance(recording, Iterable) else []
    if len(given) != len(dimensions):
        raise InputError(
            f"a recording is a list of {len(dimensions)} (frames, D) arrays, one a stream; "
            f"got {len(given)}"
        )
    return [frames_array(given[i], f"stream {i}", size) for i, size in enumerate(dimensions)]


def checked_recording(recording: Streams, dimensions: Sequence[int | None]) -> list[Floats]:
    streams = checked_streams(recording, dimensions)
    if len({len(stream) for stream in streams}) > 1:
        lengths = [len(stream) for stream in streams]
        raise InputError(f"every stream needs the same number of frames; got {lengths}")
    return streams


@dataclass(frozen=True)
class Batch:
    """Recordings end to end, so that one call to the core covers many short ones."""

    streams: Sequence[Floats]
    lengths: Integers

    @classmethod
    def of(cls, recordings: Sequence[Sequence[Floats]]) -> "Batch":
        lengths = np.array([len(recording[0]) for recording in recordings], np.intp)
        if len(recordings) == 1:
            return cls(recordings[0], lengths)
        return cls([np.concatenate(stream) for stream in zip(*recordings, strict=True)], lengths)

    @property
    def firsts(self) -> Integers:
        firsts: Integers = self.lengths.cumsum() - self.lengths
        return firsts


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


@dataclass(frozen=True)
class Alignment:
    """The Viterbi path, and its log-probability split by frame and by cause."""

    states: Integers  # (frames, streams)
    log_transitions: Floats  # (frames,); the first is the initial probability
    log_emissions: Floats  # (frames,)

    @property
    def log_probability(self) -> float:
        return float(self.log_transitions.sum() + self.log_emissions.sum())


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

    def _table(
        self, kernels: ModuleType, streams: Sequence[Floats], peaks: Sequence[Floats]
    ) -> Floats | None:
        bounds = self.chain.bounds
        table = np.empty((bounds[-1], max(map(len, streams))), kernels.dtype)
        for i, (bank, stream) in enumerate(zip(self.banks, streams, strict=True)):
            if not bank.fill(
                kernels, stream, table[bounds[i] : bounds[i + 1], : len(stream)], peaks[i]
            ):
                return None
        return table

    def _segments(self, kernels: ModuleType, batch: Batch) -> tuple[object, Floats]:
        """The batch's emissions, or None, and what was subtracted from each frame's."""
        peaks, count = np.zeros(len(batch.streams[0])), len(batch.streams)
        table = self._table(kernels, batch.streams, [peaks] * count)
        starts = batch.firsts[:, None].repeat(count, axis=1)
        return None if table is None else self.chain.segments(
            kernels, table, starts, batch.lengths
        ), peaks

    def frame_scores(self, batch: Batch) -> Floats:
        def attempt(kernels: ModuleType) -> Floats | None:
            segments, peaks = self._segments(kernels, batch)
            scores = self.chain.forward(kernels, segments, len(peaks)) if segments else None
            return None if scores is None else scores + peaks

        return with_enough_precision(attempt)

    def scores(self, batch: Batch) -> Floats:
        """Of each recording."""
        return np.add.reduceat(self.frame_scores(batch), batch.firsts)

    def shifted_frame_scores(
        self, streams: Sequence[Floats], starts: Integers, frames: int
    ) -> Floats:
        lengths = np.full(len(starts), frames, np.intp)

        def attempt(kernels: ModuleType) -> Floats | None:
            peaks = [np.zeros(len(stream)) for stream in streams]
            if (table := self._table(kernels, streams, peaks)) is None:
                return None
            segments = self.chain.segments(kernels, table, starts, lengths)
            if (scores := self.chain.forward(kernels, segments, len(starts) * frames)) is None:
                return None
            scores = scores.reshape(-1, frames)
            for stream_peaks, firsts in zip(peaks, starts.T, strict=True):
                scores += np.lib.stride_tricks.sliding_window_view(stream_peaks, frames)[firsts]
            return scores

        return with_enough_precision(attempt)

    def align(self, batch: Batch) -> Alignment:
        def attempt(kernels: ModuleType) -> Alignment | None:
            segments, peaks = self._segments(kernels, batch)
            path = self.chain.viterbi(kernels, segments, len(peaks)) if segments else None
            return None if path is None else Alignment(path[0], path[1][0], path[1][1] + peaks)

        return with_enough_precision(attempt)

    def posteriors(self, batch: Batch) -> list[Floats]:
        def attempt(kernels: ModuleType) -> list[Floats] | None:
            segments, peaks = self._segments(kernels, batch)
            found = self.chain.expect(kernels, segments, len(peaks), False) if segments else None
            return None if found is None else self.chain.split(found[1].astype(np.float64))

        return with_enough_precision(attempt)

    def statistics(self, batch: Batch) -> Statistics:
        def attempt(kernels: ModuleType) -> Statistics | None:
            segments, peaks = self._segments(kernels, batch)
            found = self.chain.expect(kernels, segments, len(peaks), True) if segments else None
            if found is None:
                return None
            scores, posteriors, transitions = found
            moments = []
            for bank, stream, weights in zip(
                self.banks, batch.streams, self.chain.split(posteriors), strict=True
            ):
                if (stream_moments := bank.moments(kernels, stream, weights)) is None:
                    return None
                moments.append(stream_moments)
            initial = self.chain.split(posteriors[batch.firsts].sum(axis=0, dtype=np.float64))
            return Statistics(float(scores.sum() + peaks.sum()), initial, transitions, moments)

        return with_enough_precision(attempt)
