"""Turn raw evidence into a log-likelihood ratio, and a false-accept rate into a threshold."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from avbio.core.arrays import Floats, finite_array, parameter_array
from avbio.core.errors import InputError
from avbio.weights.storage import Arrays

_NEWTON_STEPS = 50
# A rate is read off the attack scores only where at least this many of them lie above it.
LEAST_TAIL_TRIALS = 7
_TAIL_POINTS = 24
# With trials from few people, thresholds aim at this share of the rate that is asked for.
FEW_PEOPLE_MARGIN = 0.5
DEFAULT_FALSE_ACCEPT_RATE = 0.01


def checked_rate(rate: object) -> float:
    if not isinstance(rate, Real) or not 0 < float(rate) <= 0.5:
        raise InputError(f"false_accept_rate must be a fraction above 0, up to 0.5; got {rate!r}")
    return float(rate)


@dataclass(frozen=True, eq=False)
class Calibration:
    """A weighted sum of measurements, fitted by logistic regression with equal priors."""

    weights: Floats
    bias: float

    def __call__(self, measurements: ArrayLike) -> Floats:
        """(..., n) measurements to (...) log-likelihood ratios."""
        ratios: Floats = np.asarray(measurements) @ self.weights + self.bias
        return ratios

    @classmethod
    def fit(cls, genuine: ArrayLike, attack: ArrayLike, ridge: float = 1e-3) -> "Calibration":
        """From (trials, n) measurements. `ridge` keeps separable classes from infinite weights."""
        positives = finite_array(genuine, "genuine", (None, None))
        negatives = finite_array(attack, "attack", (None, positives.shape[1]))
        counts = [len(positives), len(negatives)]
        rows = np.vstack([positives, negatives]).astype(float)
        labels = np.repeat([1.0, 0.0], counts)
        shares = np.repeat(0.5 / np.array(counts), counts)
        mean = shares @ rows
        spread = np.sqrt(shares @ (rows - mean) ** 2) + 1e-12
        design = np.column_stack([(rows - mean) / spread, np.ones(len(rows))])
        penalty = np.diag([ridge] * len(mean) + [1e-9])
        solution = np.zeros(len(penalty))
        for _ in range(_NEWTON_STEPS):
            belief = 0.5 + 0.5 * np.tanh(design @ solution / 2)
            gradient = design.T @ (shares * (belief - labels)) + penalty @ solution
            curvature = (design.T * (shares * belief * (1 - belief))) @ design + penalty
            step = np.linalg.solve(curvature, gradient)
            solution -= step / max(1, np.abs(step).max())
            if np.abs(step).max() < 1e-9:
                break
        weights = solution[:-1] / spread
        return cls(weights, float(solution[-1] - weights @ mean))

    def to_arrays(self) -> dict[str, Any]:
        return {"weights": self.weights, "bias": self.bias}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Calibration":
        bias = float(parameter_array(arrays["bias"], "bias", ()))
        return cls(parameter_array(arrays["weights"], "weights", (None,)), bias)


@dataclass(frozen=True, eq=False)
class Thresholds:
    """The log-likelihood ratio above which a given share of attacks scores."""

    rates: Floats  # falling
    scores: Floats

    def __call__(self, false_accept_rate: float) -> float:
        rate = checked_rate(false_accept_rate)
        measured = float(np.interp(-math.log(rate), -np.log(self.rates), self.scores))
        # Past the data, the tail of a likelihood ratio falls at least as fast as exp(-score).
        return measured + max(math.log(self.rates[-1] / rate), 0)

    def log_rates(self, scores: Floats) -> Floats:
        """The reverse: the logarithm of the share of attacks that reach each score."""
        measured = np.interp(scores, self.scores, np.log(self.rates))
        below, above = (
            np.maximum(d, 0) for d in (self.scores[0] - scores, scores - self.scores[-1])
        )
        logs: Floats = np.minimum(measured + below, 0) - above
        return logs

    @classmethod
    def fit(cls, *attack_groups: Floats, margin: float = 1) -> "Thresholds":
        """Thresholds that hold in every group, such as each clip length, on its own.

        On these scores they accept `margin` times the rate that is asked for.
        """
        rates = np.geomspace(0.5, 1e-4, _TAIL_POINTS)
        curves = []
        for scores in attack_groups:
            trusted = np.maximum(margin * rates, min(LEAST_TAIL_TRIALS / len(scores), 0.5))
            curves.append(
                np.quantile(scores, 1 - trusted, method="higher") + np.log(trusted / rates / margin)
            )
        return cls(rates, np.max(curves, axis=0))

    def to_arrays(self) -> dict[str, Any]:
        return {"rates": self.rates, "scores": self.scores}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Thresholds":
        rates = parameter_array(arrays["rates"], "rates", (None,))
        return cls(rates, parameter_array(arrays["scores"], "scores", rates.shape))
