"""Lays coupled transitions out for the kernels, and calls them. See csrc/chain.pxi."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from types import ModuleType
from typing import Any

import numpy as np

from avbio import _native
from avbio.core.arrays import Floats, Integers, aligned
from avbio.core.forks import cached_property

# Up to this many joint states the whole transition matrix stays in the first cache.
_DENSE_STATES = 100


@dataclass(frozen=True)
class _Packed:
    kernel: Any
    slots: Integers  # where each joint state is stored
    size: int  # of that storage


class Chain:
    """The initial and transition probabilities of coupled streams.

    An emission `table` has a row for each state of each stream in turn, and a column a frame.
    Methods that take `kernels` return None if that build is not precise enough.
    """

    def __init__(self, initial: Sequence[Floats], transitions: Sequence[Floats]) -> None:
        self.shape = tuple(len(stream) for stream in initial)
        self.bounds = np.cumsum([0, *self.shape], dtype=np.intp)
        self.spans = [slice(*ends) for ends in pairwise(self.bounds.tolist())]  # of each stream
        self._initial = np.concatenate(initial)
        self._transitions = np.hstack(
            [stream.reshape(-1, stream.shape[-1]) for stream in transitions]
        )
        self._packed: dict[ModuleType, _Packed] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_packed": {}}

    @cached_property
    def _rows(self) -> Integers:
        """(joint states, streams): the table rows that each joint state is made of."""
        states = np.indices(self.shape, np.intp).reshape(len(self.shape), -1).T
        return np.ascontiguousarray(states + self.bounds[:-1])

    def split(self, values: Floats) -> list[Floats]:
        """Cut the last axis, which runs over all streams' states, by stream."""
        return [values[..., span] for span in self.spans]

    def _for(self, kernels: ModuleType) -> _Packed:
        if kernels not in self._packed:
            self._packed[kernels] = self._pack(kernels)
        return self._packed[kernels]

    def _pack(self, kernels: ModuleType) -> _Packed:
        def padded(count: int) -> int:
            return int(count + -count % kernels.lanes)

        def cost(cut: int) -> tuple[int, int]:
            heads, width = math.prod(self.shape[:cut]), padded(math.prod(self.shape[cut:]))
            # Padding is wasted work. A narrow tail shares each load less, and so do few heads; a
            # tail too wide for the cache is slower still.
            is_slow = heads < 4 or width > _DENSE_STATES
            return heads * (2 * width + kernels.lanes) * (2 if is_slow else 1), -cut

        joint, rows = math.prod(self.shape), int(self.bounds[-1])
        cut = 0 if joint <= _DENSE_STATES else min(range(len(self.shape)), key=cost)
        heads, tails = math.prod(self.shape[:cut]), math.prod(self.shape[cut:])
        width = padded(tails)
        size, slots = heads * width, (np.arange(heads)[:, None] * width + np.arange(tails)).ravel()
        with np.errstate(divide="ignore"):
            log_initial, log_transitions = np.log(self._initial), np.log(self._transitions)
        initial, head, tail = (
            np.full(shape, -np.inf) for shape in (size, (heads, size), (size, width))
        )
        initial[slots] = log_initial[self._rows].sum(axis=1)
        head[:, slots] = log_transitions[:, self._rows[::tails, :cut]].sum(axis=2).T
        tail[slots, :tails] = log_transitions[:, self._rows[:tails, cut:]].sum(axis=2)
        logs = [initial, head, tail, tail[:, :tails].T]
        memberships = np.zeros((size, padded(rows)))
        memberships[slots[:, None], self._rows] = 1
        rows_of = np.tile(self.bounds[:-1], (size, 1))
        rows_of[slots] = self._rows
        extremes = np.full((2, size), -np.inf)
        extremes[:, slots] = [
            each.reduceat(log_transitions, self.bounds[:-1], axis=1).sum(axis=1)
            for each in (np.minimum, np.maximum)
        ]
        kernel = kernels.Chain(
            heads,
            tails,
            rows,
            [aligned(np.exp(part), kernels.dtype) for part in logs],
            [aligned(part, kernels.dtype) for part in logs],
            aligned(memberships[:, :rows].T, kernels.dtype),
            aligned(memberships, kernels.dtype),
            aligned(1 - memberships.max(axis=1), kernels.dtype),
            aligned(extremes, kernels.dtype),
            rows_of,
            cut,
        )
        return _Packed(kernel, slots, size)

    def segments(
        self, kernels: ModuleType, table: Floats, starts: Integers, lengths: Integers
    ) -> Any:
        """Stretches of a table. `starts` is (stretches, streams): each stream's first frame."""
        return kernels.Segments(table, starts.repeat(self.shape, axis=1), lengths)

    def forward(self, kernels: ModuleType, segments: Any, frames: int) -> Floats | None:
        """Each frame's log-likelihood given the earlier frames of its segment."""
        scores = np.empty(frames)
        return (
            scores
            if kernels.forward_backward(self._for(kernels).kernel, segments, scores)
            else None
        )

    def expect(
        self, kernels: ModuleType, segments: Any, frames: int, with_counts: bool
    ) -> tuple[Floats, Floats, list[Floats]] | None:
        """As `forward`, then (frames, rows) posteriors, then each stream's expected transitions."""
        packed, rows = self._for(kernels), int(self.bounds[-1])
        scores = np.empty(frames)
        posteriors = np.empty((frames, rows + -rows % kernels.lanes), kernels.dtype)
        counts = np.zeros((packed.size,) * 2) if with_counts else None
        if not kernels.forward_backward(packed.kernel, segments, scores, posteriors, counts):
            return None
        by_stream = []
        if counts is not None:
            joint = counts[np.ix_(packed.slots, packed.slots)].reshape(-1, *self.shape)
            axes = set(range(1, joint.ndim))
            by_stream = [
                joint.sum(tuple(axes - {axis})).reshape(*self.shape, -1) for axis in sorted(axes)
            ]
        return scores, posteriors[:, :rows], by_stream

    def viterbi(
        self, kernels: ModuleType, segments: Any, frames: int
    ) -> tuple[Integers, Floats] | None:
        """(frames, streams) states, and (2, frames) log transition and emission terms on the
        path."""
        path, terms = np.empty((frames, len(self.shape)), np.intp), np.empty((2, frames))
        resolved = kernels.viterbi(self._for(kernels).kernel, segments, path, terms)
        return (path, terms) if resolved else None

    def steady_state(self, tolerance: float, max_iterations: int) -> tuple[Floats, int]:
        """All streams' state probabilities, and the iterations used: 0 if they did not settle."""
        marginals = self._initial.copy()
        used = _native.fastest().steady_state(
            self._transitions, self._rows, self.bounds, marginals, tolerance, max_iterations
        )
        return marginals, used

    def own_transitions(self, marginals: Floats) -> list[Floats]:
        """Each stream's (S, S) transitions, with the other streams averaged out."""
        own = np.zeros((len(marginals), len(marginals)))
        _native.fastest().uncouple(self._transitions, self._rows, self.bounds, marginals, own)
        return [own[span, span] for span in self.spans]
