"""One log-likelihood ratio from the evidence against every kind of attack."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from avbio.core.arrays import Floats, probability_array
from avbio.liveness.measures import ATTACKS
from avbio.stats.calibration import Calibration
from avbio.weights.storage import Arrays, nested, part


@dataclass(frozen=True, eq=False)
class Fusion:
    """A live speaker against a mixture of attacks: the likeliest attack decides the score."""

    calibrations: Mapping[str, Calibration]
    priors: Floats  # of each of ATTACKS, given that there is one

    def margins(self, measurements: Mapping[str, ArrayLike]) -> Floats:
        """(..., attacks): the score that each attack would allow if it were the only one."""
        ratios = np.stack(
            [self.calibrations[name](measurements[name]) for name in ATTACKS], axis=-1
        )
        margins: Floats = ratios - np.log(self.priors)
        return margins

    @staticmethod
    def combine(margins: Floats) -> Floats:
        scores: Floats = -np.logaddexp.reduce(-margins, axis=-1)
        return scores

    def to_arrays(self) -> dict[str, Any]:
        arrays: dict[str, Any] = {"priors": self.priors}
        for name in ATTACKS:
            arrays |= nested(name, self.calibrations[name].to_arrays())
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Fusion":
        calibrations = {name: Calibration.from_arrays(part(name, arrays)) for name in ATTACKS}
        return cls(calibrations, probability_array(arrays["priors"], "priors", (len(ATTACKS),)))
