"""Gaussian mixtures with diagonal covariance."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce
from itertools import pairwise
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from avbio._native import fastest, with_enough_precision
from avbio._native.mixtures import MixtureBank, Moments
from avbio.core.arrays import (
    Floats,
    Integers,
    parameter_array,
    positive_integer,
    probability_array,
    real_array,
)
from avbio.core.errors import InputError, NotFittedError
from avbio.core.parallel.threads import ordered_map
from avbio.weights.storage import Arrays, Storable

# Squares of values and of precisions up to this bound, summed over any recording, fit a double.
_LARGEST = 1e60
# Work is cut into pieces of this many frames whatever the thread count, so sums never vary.
PIECE_FRAMES = 16_384
_SEEDING_FRAMES_PER_COMPONENT = 200
_KMEANS_STARTS = 3
_KMEANS_ITERATIONS = 8
_EMPTY_COUNT = 1e-8


def frames_array(values: ArrayLike, name: str, dimensions: int | None) -> Floats:
    frames = real_array(values, name, (None, dimensions))
    if not -_LARGEST < float(frames.min()) <= float(frames.max()) < _LARGEST:
        raise InputError(f"{name} contains NaN, infinity or a value beyond {_LARGEST:g}")
    return frames


def variance_floors(parts: Sequence[Floats], share: float) -> Floats:
    """`share` of each feature's variance over all the parts' frames. A constant feature counts as
    having variance 1."""
    if not 0 < share < math.inf:
        raise InputError(f"variance_floor must be positive; got {share!r}")
    origin, sums = parts[0][0].astype(np.float64), np.zeros((2, parts[0].shape[1]))
    for frames in parts:
        fastest().add_moments(frames, origin, sums)
    mean, square = sums / sum(map(len, parts))
    variances = np.where(square > 0, square - mean**2, 1)
    floors: Floats = np.maximum(share * variances, 1 / _LARGEST)
    return floors


class GaussianMixture(Storable):
    """A mixture of `n_components` diagonal Gaussians over (frames, D) arrays.

    `fit` stops when an iteration gains less than `tolerance` a frame, which sets `converged`, or
    after `n_iterations`. No variance falls below `variance_floor` times that of its feature.
    """

    KIND = "gaussian-mixture"

    def __init__(
        self,
        n_components: int = 8,
        *,
        n_iterations: int = 100,
        tolerance: float = 1e-4,
        variance_floor: float = 1e-6,
        seed: int = 0,
    ) -> None:
        self.n_components = positive_integer(n_components, "n_components")
        self.n_iterations = positive_integer(n_iterations, "n_iterations", least=0)
        self.seed = positive_integer(seed, "seed", least=0)
        self.tolerance, self.variance_floor = tolerance, variance_floor
        self.history: list[float] = []  # log-likelihood a frame, before each iteration
        self.converged = False
        self._parameters: tuple[Floats, Floats, Floats] | None = None
        self._bank: MixtureBank | None = None

    @classmethod
    def from_parameters(
        cls, weights: ArrayLike, means: ArrayLike, variances: ArrayLike
    ) -> "GaussianMixture":
        """From weights (M,), means (M, D) and variances (M, D)."""
        shares = probability_array(weights, "weights", (None,))
        centres = frames_array(parameter_array(means, "means", (len(shares), None)), "means", None)
        spreads = parameter_array(variances, "variances", centres.shape)
        if spreads.min() < 1 / _LARGEST or spreads.max() > _LARGEST**2 * 4:
            raise InputError(f"variances must be positive, and {1 / _LARGEST:g} at the least")
        mixture = cls(len(shares))
        mixture._parameters = shares, centres, spreads
        return mixture

    @property
    def parameters(self) -> tuple[Floats, Floats, Floats]:
        if self._parameters is None:
            raise NotFittedError("this mixture has no parameters: use fit, from_parameters or load")
        return self._parameters

    @property
    def weights(self) -> Floats:
        return self.parameters[0]

    @property
    def means(self) -> Floats:
        return self.parameters[1]

    @property
    def variances(self) -> Floats:
        return self.parameters[2]

    @property
    def bank(self) -> MixtureBank:
        if self._bank is None:
            self._bank = MixtureBank([self.parameters])
        return self._bank

    def _checked(self, frames: ArrayLike) -> Floats:
        return frames_array(frames, "frames", self.means.shape[1])

    def frame_log_likelihoods(self, frames: ArrayLike) -> Floats:
        """(frames,) log densities."""
        return _table(self.bank, self._checked(frames))[1]

    def score(self, frames: ArrayLike) -> float:
        """The log-likelihood of all the frames."""
        return float(self.frame_log_likelihoods(frames).sum())

    def posteriors(self, frames: ArrayLike) -> Floats:
        """(frames, M): each component's probability given each frame."""
        apart = zip(*(values[:, None] for values in self.parameters), strict=True)
        shares = np.exp(_table(MixtureBank(list(apart)), self._checked(frames))[0].T)
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def moments(self, frames: ArrayLike, threads: int | None = 1) -> Moments:
        """The EM statistics of the frames, about `bank.centre`."""
        return self._moments(self._checked(frames), threads)

    def _moments(self, frames: Floats, threads: int | None) -> Moments:
        bank = self.bank

        def of_piece(first: int) -> Moments:
            piece = frames[first : first + PIECE_FRAMES]
            return with_enough_precision(
                lambda kernels: bank.moments(
                    kernels, piece, np.ones((len(piece), 1), kernels.dtype)
                )
            )

        pieces = range(0, len(frames), PIECE_FRAMES)
        return reduce(operator.add, ordered_map(of_piece, pieces, threads))

    def sample(self, n_frames: int, seed: "int | np.random.Generator | None" = None) -> Floats:
        rng = np.random.default_rng(seed)
        chosen = rng.choice(
            self.n_components, positive_integer(n_frames, "n_frames", 0), p=self.weights
        )
        return rng.normal(self.means[chosen], np.sqrt(self.variances[chosen]))

    def fit(self, frames: ArrayLike, *, threads: int | None = None) -> "GaussianMixture":
        """Estimate the parameters from scratch, by k-means and then EM."""
        data = frames_array(frames, "frames", None)
        floors = variance_floors([data], self.variance_floor)
        start = seeded_mixture(data, self.n_components, floors, np.random.default_rng(self.seed))
        self._parameters, self._bank = start.parameters, None
        return self.refine(data, threads=threads)

    def refine(
        self, frames: ArrayLike, n_iterations: int | None = None, *, threads: int | None = None
    ) -> "GaussianMixture":
        """Run EM on from the present parameters."""
        data = self._checked(frames)
        floors = variance_floors([data], self.variance_floor)
        self.history, self.converged = [], False
        for _ in range(self.n_iterations if n_iterations is None else n_iterations):
            moments = self._moments(data, threads)
            (better,) = reestimated(self.bank, moments, floors)
            self._parameters, self._bank = better.parameters, None
            self.history.append(moments.log_likelihood / len(data))
            self.converged = has_converged(self.history, self.tolerance)
            if self.converged:
                break
        return self

    def to_arrays(self) -> dict[str, Any]:
        return {"weights": self.weights, "means": self.means, "variances": self.variances}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "GaussianMixture":
        return cls.from_parameters(arrays["weights"], arrays["means"], arrays["variances"])


def has_converged(history: Sequence[float], tolerance: float) -> bool:
    return len(history) > 1 and abs(history[-1] - history[-2]) < tolerance


def _table(bank: MixtureBank, frames: Floats) -> tuple[Floats, Floats]:
    def attempt(kernels: ModuleType) -> tuple[Floats, Floats] | None:
        table = np.empty((len(bank.bounds) - 1, len(frames)), kernels.dtype)
        peaks = np.zeros(len(frames))
        return (table, peaks) if bank.fill(kernels, frames, table, peaks) else None

    return with_enough_precision(attempt)


def reestimated(bank: MixtureBank, moments: Moments, floors: Floats) -> list[GaussianMixture]:
    """The M step. A component or a whole mixture that drew no frames keeps its parameters."""
    weights, means, variances = bank.parameters
    used, sizes = moments.counts > _EMPTY_COUNT, np.diff(bank.bounds)
    averages = moments.sums / np.where(used, moments.counts, 1)[:, None]
    shifts, squares = averages[:, : len(floors)], averages[:, len(floors) :]
    drew = np.logical_or.reduceat(used, bank.bounds[:-1]).repeat(sizes)
    totals = np.add.reduceat(moments.counts, bank.bounds[:-1]).repeat(sizes)
    parameters = (
        np.where(drew, moments.counts / np.where(drew, totals, 1), weights),
        np.where(used[:, None], bank.centre + shifts, means),
        np.where(used[:, None], np.maximum(squares - shifts**2, floors), variances),
    )
    for values in parameters:
        values.flags.writeable = False
    better = [GaussianMixture(size) for size in sizes.tolist()]
    for mixture, (first, last) in zip(better, pairwise(bank.bounds.tolist()), strict=True):
        weights, means, variances = (values[first:last] for values in parameters)
        mixture._parameters = weights, means, variances
    return better


def seeded_mixture(
    frames: Floats, n_components: int, floors: Floats, rng: "np.random.Generator"
) -> GaussianMixture:
    """The best of a few k-means clusterings of a sample of the frames."""
    size = min(len(frames), max(_SEEDING_FRAMES_PER_COMPONENT * n_components, 4000))
    sample = frames[rng.choice(len(frames), size, replace=False)].astype(np.float64)
    spread = np.maximum(sample.var(axis=0), floors)

    def distances(centres: Floats) -> Floats:
        """(centres, sample), by the kernels: unlike BLAS, they round alike at any thread count."""
        bank = MixtureBank([(np.ones(1), centre[None], spread[None]) for centre in centres])
        table, peaks = _table(bank, sample)
        halved: Floats = np.maximum(-0.5 * np.log(2 * np.pi * spread).sum() - peaks - table, 0)
        return halved

    attempts = (_kmeans(sample, n_components, distances, rng) for _ in range(_KMEANS_STARTS))
    _, means, labels = min(attempts, key=lambda attempt: attempt[0])
    counts = np.bincount(labels, minlength=n_components)
    variances = np.maximum(np.square(sample - means[labels]).mean(axis=0), floors)
    weights = (counts + 1) / (size + n_components)
    return GaussianMixture.from_parameters(weights, means, np.tile(variances, (n_components, 1)))


def _kmeans(
    sample: Floats, count: int, distances: Callable[[Floats], Floats], rng: "np.random.Generator"
) -> tuple[float, Floats, Integers]:
    """From greedy k-means++ seeds: the summed distances, the means, and each frame's cluster."""
    means = np.repeat(rng.choice(sample, 1), count, axis=0)
    nearest = distances(means[:1])[0]
    for cluster in range(1, count):
        odds = nearest + 1e-12
        candidates = rng.choice(sample, 3 + int(math.log(count)), p=odds / odds.sum())
        trials = np.minimum(distances(candidates), nearest)
        best = trials.sum(axis=1).argmin()
        means[cluster], nearest = candidates[best], trials[best]
    for _ in range(_KMEANS_ITERATIONS):
        table = distances(means)
        labels, shifts = table.argmin(axis=0), np.zeros_like(means)
        np.add.at(shifts, labels, sample - means[labels])
        means += shifts / np.maximum(np.bincount(labels, minlength=count), 1)[:, None]
    return float(table.min(axis=0).sum()), means, labels
