"""The multi-stream HMM, whose streams ignore each other."""

from avbio.core.arrays import Floats
from avbio.core.parallel.executors import Executor
from avbio.stats.coupled import CoupledHMM, OnIteration
from avbio.stats.lattice import Lattice, ignoring_other_streams
from avbio.stats.recordings import Batch


class IndependentHMM(CoupledHMM):
    """The multi-stream HMM: each stream is trained alone, and ignores the others' states."""

    KIND = "independent-hmm"

    def _own_rows(self) -> list[Floats]:
        return self.own_transitions(self.steady_state())

    def _train(
        self,
        data: list[Batch],
        iterations: int,
        threads: int | None,
        executor: Executor | None,
        on_iteration: OnIteration | None,
    ) -> None:
        alone = []
        for i, moves in enumerate(self._own_rows()):
            stream = CoupledHMM.from_parameters([self.initial[i]], [moves], [self.emissions[i]])
            stream.tolerance, stream.variance_floor = self.tolerance, self.variance_floor
            own = [each.alone(i) for each in data]
            stream._train(own, iterations, threads, executor, on_iteration)
            alone.append(stream)
        self._lattice = Lattice(
            [stream.initial[0] for stream in alone],
            ignoring_other_streams([stream.transitions[0] for stream in alone]),
            [stream.emissions[0] for stream in alone],
        )
        steps = range(max(len(stream.history) for stream in alone))
        self.history = [sum(stream.history[: step + 1][-1] for stream in alone) for step in steps]
        self.converged = all(stream.converged for stream in alone)
