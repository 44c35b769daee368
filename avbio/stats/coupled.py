"""Coupled hidden Markov models: each stream's next state depends on every stream's last."""

import operator
import warnings
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeVar, get_args

import numpy as np
from numpy.typing import ArrayLike

from avbio.core.arrays import Floats, Integers, positive_integer, probability_array, rectangular
from avbio.core.errors import ConvergenceWarning, InputError, NotFittedError
from avbio.core.parallel.executors import Executor, kept, on_threads
from avbio.stats import baum_welch
from avbio.stats.estimator import Estimator
from avbio.stats.lattice import Lattice, check_joint_states, ignoring_other_streams
from avbio.stats.mixture import GaussianMixture, has_converged
from avbio.stats.passes import Alignment, Expectations, possible
from avbio.stats.recordings import (
    Batch,
    Missing,
    Streams,
    batches,
    checked_recording,
    checked_recordings,
    checked_streams,
    one_or_many,
)
from avbio.weights.storage import Arrays, Storable, nested, part

HMM = TypeVar("HMM", bound="CoupledHMM")
OnIteration = Callable[[float], object]


@dataclass(frozen=True)
class SteadyState:
    """Each stream's long-run state probabilities. If they cycle, their average over time."""

    probabilities: list[Floats]
    iterations: int
    converged: bool


class CoupledHMM(Storable, Estimator):
    """A coupled HMM with Gaussian-mixture emissions. A recording is one (frames, D) array a stream.

    n_states: the number of states of each stream.
    n_components: Gaussians a state; one number, or one for each stream.
    n_iterations, tolerance: training stops after that many Baum-Welch iterations, or when one
        gains less than `tolerance` a frame, which sets `converged`.
    variance_floor: the least variance, as a share of its feature's.
    n_starts: `fit` trains from this many seeds, and keeps the likeliest model.
    missing: masked frames are marginalised, and with "nan" so are those that hold a NaN.
    """

    KIND = "coupled-hmm"

    def __init__(
        self,
        n_states: Sequence[int] = (5, 5),
        n_components: int | Sequence[int] = 8,
        *,
        n_iterations: int = 20,
        tolerance: float = 0.0,
        variance_floor: float = 1e-6,
        seed: int = 0,
        n_starts: int = 1,
        missing: Missing = "masked",
    ) -> None:
        if not isinstance(n_states, Iterable):
            raise InputError(
                f"n_states needs a number for each stream, as in (5, 5); got {n_states!r}"
            )
        self.n_states = tuple(positive_integer(count, "n_states") for count in n_states)
        check_joint_states(self.n_states)
        sizes = (
            n_components
            if isinstance(n_components, Iterable)
            else [n_components] * len(self.n_states)
        )
        self.n_components = tuple(positive_integer(size, "n_components") for size in sizes)
        if len(self.n_components) != len(self.n_states):
            raise InputError("n_components must be one number, or one for each stream")
        if missing not in get_args(Missing):
            raise InputError(f'missing must be "masked" or "nan"; got {missing!r}')
        if not isinstance(tolerance, int | float | np.number):
            raise InputError(f"tolerance must be a number; got {tolerance!r}")
        self.n_starts, self.missing = positive_integer(n_starts, "n_starts"), missing
        self._as_given = {
            name: getattr(self, name) if isinstance(given, Iterator) else given
            for name, given in (("n_states", n_states), ("n_components", n_components))
        }
        self.n_iterations = positive_integer(n_iterations, "n_iterations", least=0)
        self.seed = positive_integer(seed, "seed", least=0)
        self.tolerance, self.variance_floor = tolerance, variance_floor
        self.history: list[float] = []  # log-likelihood a frame, before each iteration
        self.converged = False
        self._lattice: Lattice | None = None

    @classmethod
    def from_parameters(
        cls: type[HMM],
        initial: Sequence[ArrayLike],
        transitions: Sequence[ArrayLike],
        emissions: Sequence[Sequence[GaussianMixture]],
        *,
        missing: Missing = "masked",
    ) -> HMM:
        """`initial[i]` is (S_i,). `transitions[i]` is (S_1, ..., S_n, S_i): every stream's previous
        state, then stream i's next. `emissions[i]` is a list of S_i mixtures."""
        if not len(initial) == len(transitions) == len(emissions):
            raise InputError("initial, transitions and emissions need one entry for each stream")
        starts = [probability_array(row, f"initial[{i}]", (None,)) for i, row in enumerate(initial)]
        shape = tuple(map(len, starts))
        check_joint_states(shape)
        moves, mixtures = [], []
        for i, states in enumerate(emissions):
            moves.append(probability_array(transitions[i], f"transitions[{i}]", (*shape, shape[i])))
            if not (
                isinstance(states, Sequence)
                and len(states) == shape[i]
                and all(isinstance(state, GaussianMixture) for state in states)
                and len({state.means.shape[1] for state in states}) == 1
            ):
                raise InputError(
                    f"emissions[{i}] must be {shape[i]} GaussianMixtures of one dimension"
                )
            # Copies, so that fitting the caller's mixtures again cannot change this model.
            mixtures.append(
                [GaussianMixture.from_parameters(*state.parameters) for state in states]
            )
        sizes = [max(state.n_components for state in states) for states in mixtures]
        model = cls(shape, sizes, missing=missing)
        model._lattice = Lattice(starts, moves, mixtures)
        return model

    @property
    def lattice(self) -> Lattice:
        if self._lattice is None:
            raise NotFittedError("this model has no parameters: use fit, from_parameters or load")
        return self._lattice

    @property
    def initial(self) -> list[Floats]:
        return list(self.lattice.initial)

    @property
    def transitions(self) -> list[Floats]:
        return list(self.lattice.transitions)

    @property
    def emissions(self) -> list[list[GaussianMixture]]:
        return [list(states) for states in self.lattice.emissions]

    def _batch(self, recording: Streams) -> Batch:
        return checked_recording(recording, self.lattice.dimensions, self.missing)

    def _scored(self, log_emissions: Streams) -> Batch:
        return checked_recording(log_emissions, self.n_states, self.missing, is_scored=True)

    def __sklearn_is_fitted__(self) -> bool:
        return self._lattice is not None

    def frame_log_likelihoods(self, recording: Streams) -> Floats:
        """(frames,): each frame's log-likelihood given the earlier ones. They sum to `score`."""
        return self.lattice.passes.frame_scores(self._batch(recording))

    def score(self, recording: Streams | Iterable[Streams], y: object = None) -> float:
        """The log-likelihood of one recording, or of a list of them. `y` is scikit-learn's."""
        recordings, is_many = one_or_many(recording)
        each = self.score_many(recordings) if is_many else self.frame_log_likelihoods(*recordings)
        return float(each.sum())

    def score_many(
        self,
        recordings: Iterable[Streams],
        *,
        threads: int | None = None,
        executor: Executor | None = None,
    ) -> Floats:
        """The log-likelihood of each recording."""
        data = checked_recordings(recordings, self.lattice.dimensions, self.missing)
        return self._scores(data, threads, executor)

    def _scores(self, data: list[Batch], threads: int | None, executor: Executor | None) -> Floats:
        sums = on_threads(self.lattice.passes.scores, batches(data), threads, executor)
        return np.concatenate([np.empty(0), *sums])

    def _own_rows(self) -> list[Floats]:
        """The distributions over next states that are free."""
        return self.transitions

    @property
    def n_parameters(self) -> int:
        """The free ones. A probability of zero is fixed, since training keeps it."""
        mixtures = [mixture for states in self.emissions for mixture in states]
        tables = [*self.initial, *self._own_rows(), *(each.weights for each in mixtures)]
        free = sum(np.count_nonzero(each) - each.size // each.shape[-1] for each in tables)
        return int(free + sum(2 * each.means.size for each in mixtures))

    def aic(self, recording: Streams | Iterable[Streams]) -> float:
        """Akaike's criterion on one recording, or a list of them. Lower is better."""
        return 2 * self.n_parameters - 2 * self.score(recording)

    def bic(self, recording: Streams | Iterable[Streams]) -> float:
        """The Bayesian criterion, which counts the frames at which any stream is present."""
        data = checked_recordings(one_or_many(recording)[0], self.lattice.dimensions, self.missing)
        streams = range(len(self.n_states))
        frames = sum(np.any([each.flags(i) for i in streams], axis=0).sum() for each in data)
        score = self._scores(data, None, None).sum()
        return float(self.n_parameters * np.log(max(frames, 1)) - 2 * score)

    def shifted_log_likelihoods(self, streams: Streams, starts: ArrayLike, n_frames: int) -> Floats:
        """(shifts, n_frames) frame log-likelihoods, with stream i read from frame starts[shift, i]
        on. The streams may differ in length. Emissions are computed once for all shifts."""
        arrays = checked_streams(streams, self.lattice.dimensions, self.missing)
        firsts = rectangular(starts, "starts")
        lengths = [arrays.frames(i) for i in range(len(self.n_states))]
        room = np.array(lengths) - positive_integer(n_frames, "n_frames")
        if firsts.dtype.kind not in "iu" or firsts.shape[1:] != room.shape or not firsts.size:
            raise InputError(f"starts must be integers of shape (shifts, {len(room)})")
        if (firsts < 0).any() or (firsts > room).any():
            raise InputError(f"starts must be from 0 to {room.tolist()} to leave {n_frames} frames")
        return self.lattice.passes.shifted_frame_scores(arrays, firsts.astype(np.intp), n_frames)

    def align(self, recording: Streams) -> Alignment:
        """The Viterbi path, with each frame's transition and emission terms."""
        return self.lattice.passes.align(self._batch(recording))

    def decode(self, recording: Streams) -> tuple[float, Integers]:
        """The Viterbi path's log-probability, and its (frames, streams) states."""
        alignment = self.align(recording)
        return alignment.log_probability, alignment.states

    def posteriors(self, recording: Streams) -> list[Floats]:
        """For each stream, the (frames, S_i) probabilities of its states given the whole
        recording."""
        return self.lattice.passes.posteriors(self._batch(recording))

    def predict(self, recording: Streams | Iterable[Streams]) -> Any:
        """The states of `decode`. For a list of recordings, a list of them."""
        recordings, is_many = one_or_many(recording)
        paths = [self.align(each).states for each in recordings]
        return paths if is_many else paths[0]

    def predict_proba(self, recording: Streams | Iterable[Streams]) -> Any:
        """The `posteriors`. For a list of recordings, a list of them."""
        recordings, is_many = one_or_many(recording)
        found = list(map(self.posteriors, recordings))
        return found if is_many else found[0]

    def viterbi(self, log_emissions: Streams) -> tuple[float, Integers]:
        """`decode`, from your own (frames, S_i) log-likelihoods of each stream's states."""
        alignment = self.lattice.given.align(self._scored(log_emissions))
        return possible(alignment.log_probability), alignment.states

    def forward_backward(self, log_emissions: Streams) -> Expectations:
        """The log-likelihood, `posteriors` and expected transitions, from the same."""
        found = self.lattice.given.expectations(self._scored(log_emissions))
        possible(found.log_likelihood)
        return found

    def sample(
        self, n_frames: int, seed: "int | np.random.Generator | None" = None
    ) -> tuple[list[Floats], Integers]:
        """A recording drawn from the model, and its (frames, streams) states."""
        rng, count = np.random.default_rng(seed), len(self.n_states)
        draws = rng.random((positive_integer(n_frames, "n_frames"), count)).tolist()
        edges = [moves.cumsum(axis=-1)[..., :-1] for moves in self.transitions]
        path = [tuple(rng.choice(len(start), p=start) for start in self.initial)]
        for draw in draws[1:]:
            path.append(tuple(bisect_right(edges[i][path[-1]], draw[i]) for i in range(count)))
        states = np.array(path, np.intp)
        streams: list[Floats] = [np.empty((n_frames, size)) for size in self.lattice.dimensions]
        for i, mixtures in enumerate(self.emissions):
            for state, mixture in enumerate(mixtures):
                here = states[:, i] == state
                streams[i][here] = mixture.sample(int(here.sum()), rng)
        return streams, states

    def steady_state(self, tolerance: float = 1e-6, max_iterations: int = 100_000) -> SteadyState:
        """The paper's iteration, which treats the streams' states as independent at each step."""
        chain = self.lattice.chain
        marginals, used = chain.steady_state(
            tolerance, positive_integer(max_iterations, "max_iterations")
        )
        return SteadyState(chain.split(marginals), used or max_iterations, bool(used))

    def own_transitions(self, steady: SteadyState) -> list[Floats]:
        """Each stream's (S_i, S_i) matrix, with the other streams averaged out."""
        return self.lattice.chain.own_transitions(np.concatenate(steady.probabilities))

    def uncouple(self) -> "CoupledHMM":
        """The same emissions, with each stream's transitions averaged over the other streams'
        steady state (the paper's equation 7). Warns if that state does not converge."""
        steady = self.steady_state()
        if not steady.converged:
            message = "the steady state did not converge, so its average over time was used"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        own = self.own_transitions(steady)
        twin = CoupledHMM(self.n_states, self.n_components, missing=self.missing)
        twin._lattice = Lattice(self.initial, ignoring_other_streams(own), self.emissions)
        return twin

    def fit(
        self: HMM,
        recordings: Iterable[Streams],
        initial_states: Iterable[ArrayLike] | None = None,
        *,
        threads: int | None = None,
        executor: Executor | None = None,
        on_iteration: OnIteration | None = None,
    ) -> HMM:
        """Train from scratch. `initial_states` has a (frames, streams) guess for each recording;
        by default each stream's frames are clustered."""
        data = checked_recordings(recordings, [None] * len(self.n_states), self.missing)
        floors, whole = baum_welch.stream_floors(data, self.variance_floor), Batch.joined(data)
        given = None if initial_states is None else self._checked_states(initial_states, whole)
        starts = []
        for seed in range(self.seed, self.seed + self.n_starts):
            states = (
                baum_welch.clustered_states(whole, self.n_states, seed, threads)
                if given is None
                else given
            )
            self._lattice = baum_welch.counted_lattice(
                whole, states, self.n_states, self.n_components, floors, seed
            )
            self._train(data, self.n_iterations, threads, executor, on_iteration)
            score = self._scores(data, threads, executor).sum() if self.n_starts > 1 else 0
            starts.append((score, self._lattice, self.history, self.converged))
        _, self._lattice, self.history, self.converged = max(starts, key=lambda each: each[0])
        return self

    def _checked_states(self, given: Iterable[ArrayLike], whole: Batch) -> Integers:
        paths = [rectangular(path, "initial_states") for path in given]
        if [path.shape for path in paths] != [(n, len(self.n_states)) for n in whole.lengths]:
            raise InputError("initial_states needs a (frames, streams) array for each recording")
        states = np.concatenate(paths)
        if states.dtype.kind not in "iu" or states.min() < 0 or (states >= self.n_states).any():
            raise InputError(f"initial_states must be integers from 0 to below {self.n_states}")
        return states.astype(np.intp)

    def refine(
        self: HMM,
        recordings: Iterable[Streams],
        n_iterations: int | None = None,
        *,
        threads: int | None = None,
        executor: Executor | None = None,
        on_iteration: OnIteration | None = None,
    ) -> HMM:
        """Run Baum-Welch on from the present parameters. Zero probabilities stay zero."""
        data = checked_recordings(recordings, self.lattice.dimensions, self.missing)
        iterations = self.n_iterations if n_iterations is None else n_iterations
        self._train(data, iterations, threads, executor, on_iteration)
        return self

    def _train(
        self,
        data: list[Batch],
        iterations: int,
        threads: int | None,
        executor: Executor | None,
        on_iteration: OnIteration | None,
    ) -> None:
        floors = baum_welch.stream_floors(data, self.variance_floor)
        work = [kept(executor, batch) for batch in batches(data)]
        frames = sum(recording.frames() for recording in data)
        self.history, self.converged = [], False
        for _ in range(iterations):
            parts = on_threads(self.lattice.statistics, work, threads, executor)
            statistics = reduce(operator.add, parts)
            self._lattice = baum_welch.reestimated_lattice(self.lattice, statistics, floors)
            self.history.append(statistics.log_likelihood / frames)
            if on_iteration:
                on_iteration(self.history[-1])
            self.converged = has_converged(self.history, self.tolerance)
            if self.converged:
                break

    def to_arrays(self) -> dict[str, Any]:
        arrays: dict[str, Any] = {"n_states": self.n_states}
        if self.missing != "masked":
            arrays["missing"] = self.missing
        for i, mixtures in enumerate(self.emissions):
            arrays |= {f"initial/{i}": self.initial[i], f"transitions/{i}": self.transitions[i]}
            for state, mixture in enumerate(mixtures):
                arrays |= nested(f"emissions/{i}/{state}", mixture.to_arrays())
        return arrays

    @classmethod
    def from_arrays(cls: type[HMM], arrays: Arrays) -> HMM:
        streams = list(enumerate(arrays["n_states"]))
        return cls.from_parameters(
            [arrays[f"initial/{i}"] for i, _ in streams],
            [arrays[f"transitions/{i}"] for i, _ in streams],
            [
                [
                    GaussianMixture.from_arrays(part(f"emissions/{i}/{s}", arrays))
                    for s in range(count)
                ]
                for i, count in streams
            ],
            missing="nan" if "missing" in arrays else "masked",
        )
