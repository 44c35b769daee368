"""One log-likelihood ratio from the evidence against every kind of attack."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from avbio.core.arrays import Floats, parameter_array, probability_array
from avbio.core.errors import StoredFileError
from avbio.liveness.countermeasures import CONDITIONS, COUNTERMEASURES, measured
from avbio.liveness.measures import Measures
from avbio.stats.calibration import Calibration
from avbio.weights.storage import Arrays, nested, part

# Format 1 names neither. It has these countermeasures, each with this many of its first features.
_FORMAT_1 = {"dub": 2, "half dub": 4, "puppet": 6, "half puppet": 9}


@dataclass(frozen=True, eq=False)
class Fusion:
    """A live speaker against a mixture of attacks: the likeliest attack decides the score."""

    features: Mapping[str, tuple[str, ...]]  # of each countermeasure that the model uses
    calibrations: Mapping[str, Calibration]
    priors: Floats  # of each one's attack, given that there is an attack
    # The least and the most of each condition in the trials. Beyond them the fit says nothing.
    ranges: Floats | None = None

    @property
    def names(self) -> list[str]:
        return list(self.features)

    def measure(self, name: str, measures: Measures) -> list[float]:
        return measured(name, measures, self.features[name], self.ranges)

    def margins(self, measurements: Mapping[str, ArrayLike]) -> Floats:
        """(..., countermeasures): the score that each attack alone would allow."""
        ratios = [self.calibrations[name](measurements[name]) for name in self.features]
        margins: Floats = np.stack(ratios, axis=-1) - np.log(self.priors)
        return margins

    @staticmethod
    def combine(margins: Floats) -> Floats:
        scores: Floats = -np.logaddexp.reduce(-margins, axis=-1)
        return scores

    def to_arrays(self) -> dict[str, Any]:
        arrays: dict[str, Any] = {"countermeasures": self.names, "priors": self.priors}
        if self.ranges is not None:
            arrays["ranges"] = self.ranges
        for name, features in self.features.items():
            arrays |= nested(name, {"features": features, **self.calibrations[name].to_arrays()})
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Fusion":
        if "countermeasures" in arrays:
            names = arrays["countermeasures"].tolist()
            features = {name: tuple(arrays[f"{name}/features"].tolist()) for name in names}
        else:
            features = {name: COUNTERMEASURES[name].features[:n] for name, n in _FORMAT_1.items()}
        calibrations = {name: Calibration.from_arrays(part(name, arrays)) for name in features}
        for name, own in features.items():
            if name not in COUNTERMEASURES or not COUNTERMEASURES[name].can_measure(own):
                raise StoredFileError(
                    f"the model has a countermeasure {name!r} that this release cannot measure. "
                    "Upgrade avbio."
                )
        if "dub" not in features or any(
            len(calibrations[name].weights) != len(own) for name, own in features.items()
        ):
            raise ValueError("the countermeasures do not fit their weights")
        priors = probability_array(arrays["priors"], "priors", (len(features),))
        shape = 2, len(CONDITIONS)
        ranges = parameter_array(arrays["ranges"], "ranges", shape) if "ranges" in arrays else None
        return cls(features, calibrations, priors, ranges)
