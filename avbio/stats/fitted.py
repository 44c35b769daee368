"""Thresholds that were fitted on a user's own recordings, for the models that they were fitted
with."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from avbio.core.errors import InputError
from avbio.core.files import StrPath
from avbio.stats.calibration import Thresholds
from avbio.weights.storage import Arrays, Storable, nested, part


@dataclass(frozen=True, eq=False)
class FittedThresholds(Storable):
    KIND = "fitted-thresholds"

    curves: Mapping[tuple[str, str], Thresholds]  # by trait and the model's name

    def of(self, trait: str, model: str) -> Thresholds | None:
        """None if nothing was fitted for the trait."""
        if (trait, model) not in self.curves and any(key[0] == trait for key in self.curves):
            raise InputError(
                f"the {trait} thresholds were fitted with another model; run avbio evaluate again"
            )
        return self.curves.get((trait, model))

    def to_arrays(self) -> dict[str, Any]:
        arrays: dict[str, Any] = {"keys": list(self.curves)}
        for number, curve in enumerate(self.curves.values()):
            arrays |= nested(str(number), curve.to_arrays())
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "FittedThresholds":
        return cls(
            {
                (str(trait), str(model)): Thresholds.from_arrays(part(str(number), arrays))
                for number, (trait, model) in enumerate(arrays["keys"])
            }
        )


ThresholdsChoice = StrPath | FittedThresholds | Sequence[StrPath | FittedThresholds] | None


def load_thresholds(choice: ThresholdsChoice) -> FittedThresholds:
    """Several are merged, and the later ones win."""
    if isinstance(choice, FittedThresholds):
        return choice
    if isinstance(choice, str | os.PathLike):
        return FittedThresholds.load(choice)
    if not isinstance(choice, list | tuple | None):
        raise InputError(
            f"thresholds must be a path from avbio evaluate, or a list; got {choice!r}"
        )
    parts = (load_thresholds(each).curves for each in choice or ())
    return FittedThresholds({key: curve for curves in parts for key, curve in curves.items()})
