"""The passes of the native core over a batch of recordings, whatever gives the emissions."""

from collections.abc import Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import NamedTuple

import numpy as np

from avbio._native import with_enough_precision
from avbio._native.chain import Chain
from avbio._native.mixtures import MixtureBank
from avbio.core.arrays import Floats, Integers
from avbio.core.errors import InputError
from avbio.stats.recordings import Batch


@dataclass(frozen=True)
class Alignment:
    """The Viterbi path, and its log-probability split by frame and by cause."""

    states: Integers  # (frames, streams)
    log_transitions: Floats  # (frames,); the first is the initial probability
    log_emissions: Floats  # (frames,)

    @property
    def log_probability(self) -> float:
        return float(self.log_transitions.sum() + self.log_emissions.sum())


class Expectations(NamedTuple):
    log_likelihood: float
    posteriors: list[Floats]  # for each stream, (frames, S_i)
    transitions: list[Floats]  # for each stream, expected counts in the shape of its transitions


def possible(log_probability: float) -> float:
    """The kernels keep an impossible emission as a huge finite cost."""
    if not log_probability > -1e290:
        raise InputError("no path through the model can give those log emissions")
    return log_probability


class GivenEmissions:
    """Stands for a stream's mixtures when the caller has scored the frames."""

    @staticmethod
    def fill(kernels: ModuleType, logs: Floats, table: Floats, peaks: Floats) -> bool:
        if not kernels.load_emissions(logs, table, peaks):
            raise InputError("log emissions hold NaN or +inf, or only -inf for some frame")
        return True


@dataclass(frozen=True, eq=False)
class Passes:
    chain: Chain
    banks: Sequence[MixtureBank | type[GivenEmissions]]

    def _table(self, kernels: ModuleType, batch: Batch, peaks: Sequence[Floats]) -> Floats | None:
        """A missing frame is marginalised: every state emits it with probability one."""
        spans = self.chain.spans
        table = np.empty((spans[-1].stop, max(map(len, peaks))), kernels.dtype)
        for i, (bank, stream, present) in enumerate(
            zip(self.banks, batch.streams, batch.present, strict=True)
        ):
            rows, own = table[spans[i], : len(peaks[i])], peaks[i]
            if present is None:
                if not bank.fill(kernels, stream, rows, own):
                    return None
                continue
            found, best = np.empty((len(rows), len(stream)), kernels.dtype), np.zeros(len(stream))
            if len(stream) and not bank.fill(kernels, stream, found, best):
                return None
            rows[:] = 0
            rows[:, present] = found
            own[present] += best
        return table

    def _segments(self, kernels: ModuleType, batch: Batch) -> tuple[object, Floats]:
        """The batch's emissions, or None, and what was subtracted from each frame's."""
        peaks, count = np.zeros(batch.frames()), len(batch.streams)
        table = self._table(kernels, batch, [peaks] * count)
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

    def shifted_frame_scores(self, batch: Batch, starts: Integers, frames: int) -> Floats:
        lengths = np.full(len(starts), frames, np.intp)

        def attempt(kernels: ModuleType) -> Floats | None:
            peaks = [np.zeros(batch.frames(i)) for i in range(len(batch.streams))]
            if (table := self._table(kernels, batch, peaks)) is None:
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
            return (
                None
                if path is None
                else Alignment(path[0], path[1][0], np.add(path[1][1], peaks, out=peaks))
            )

        return with_enough_precision(attempt)

    def expect(self, kernels: ModuleType, batch: Batch, with_counts: bool) -> Expectations | None:
        segments, peaks = self._segments(kernels, batch)
        found = self.chain.expect(kernels, segments, len(peaks), with_counts) if segments else None
        if found is None:
            return None
        scores, posteriors, transitions = found
        total = float(scores.sum() + peaks.sum())
        return Expectations(total, self.chain.split(posteriors), transitions)

    def expectations(self, batch: Batch) -> Expectations:
        return with_enough_precision(lambda kernels: self.expect(kernels, batch, True))

    def posteriors(self, batch: Batch) -> list[Floats]:
        found = with_enough_precision(lambda kernels: self.expect(kernels, batch, False))
        return [each.astype(np.float64) for each in found.posteriors]
