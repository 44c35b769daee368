"""Fit thresholds on an evaluation's own attacks or impostors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from avbio.evaluation import rates
from avbio.evaluation.lists import GENUINE
from avbio.evaluation.trials import TrialSet
from avbio.stats.calibration import FEW_PEOPLE_MARGIN, Thresholds

# A user's attacks may all be easy ones. So a fitted threshold never lets through more than this
# many times the rate of the attacks that the model's own threshold was measured on.
_MOST_LOOSENING = 10
# Fewer trials of a kind than this say nothing of its rarest scores.
_LEAST_TRIALS = 20


@dataclass(frozen=True)
class ThresholdFitter:
    """One threshold that can be fitted: the score that it applies to, and the model's own."""

    trait: str
    model: str
    own: Thresholds

    @property
    def field(self) -> str:
        return "score" if self.trait == "liveness" else f"{self.trait}_score"

    def fit(self, trials: TrialSet) -> Thresholds | None:
        """So that the rate holds for each kind of attack. Twins have a rule of their own."""
        kinds = trials.split(lambda trial: trial.kind)
        scores = (s.values(self.field) for k, s in kinds.items() if k not in (GENUINE, "twin"))
        judged = [each[each > -np.inf] for each in scores]
        if sum(map(len, judged)) < _LEAST_TRIALS:
            return None
        groups = [each for each in judged if len(each) >= _LEAST_TRIALS]
        fitted = Thresholds.fit(*groups, np.concatenate(judged), margin=FEW_PEOPLE_MARGIN)
        # The fit reads the tail off its bulk, and would miss a few attacks that score far above it.
        # Between two of its rates a threshold is interpolated, so each holds for the next rate.
        stricter = np.append(fitted.rates[1:], 0)
        floors = [
            max(
                self.own(min(_MOST_LOOSENING * rate, 0.5)),
                *(rates.false_accept_threshold(each, held) for each in judged if len(each)),
            )
            for rate, held in zip(fitted.rates, stricter, strict=True)
        ]
        return Thresholds(fitted.rates, np.maximum(fitted.scores, floors))

    def summary(self, trials: TrialSet, fitted: Thresholds, rate: float) -> dict[str, Any]:
        """The threshold, and its errors when it is fitted on one group and tried on the other."""
        groups: Mapping[int, TrialSet] = trials.split(lambda trial: trial.group)
        margins: dict[bool, list[Any]] = {True: [], False: []}
        halves = [self.fit(groups[group]) if group in groups else None for group in (1, 2)]
        for curve, other in zip(halves, (2, 1), strict=True):
            if curve and all(halves):
                for is_genuine, own in groups[other].split(lambda t: t.kind == GENUINE).items():
                    margins[is_genuine] += (own.values(self.field) - curve(rate)).tolist()
        held_out = None
        if margins[True] and margins[False]:
            held_out = {
                "false_accept_rate": rates.false_accept_rate(margins[False], 0),
                "false_reject_rate": rates.false_reject_rate(margins[True], 0),
                "attack_trials": len(margins[False]),
                "genuine_trials": len(margins[True]),
            }
        return {"own": self.own(rate), "fitted": fitted(rate), "held_out": held_out}
