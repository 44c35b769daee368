"""Fit thresholds on an evaluation's own attacks or impostors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from avbio.evaluation import rates
from avbio.evaluation.labels import GENUINE
from avbio.evaluation.trials import TrialSet
from avbio.stats.calibration import FEW_PEOPLE_MARGIN, LEAST_TAIL_TRIALS, Thresholds

# A user's attacks may all be easy ones. So a fitted threshold never lets through more than this
# many times the rate of the attacks that the model's own threshold was measured on.
_MOST_LOOSENING = 10
# Fewer trials of a kind than this say nothing of its rarest scores.
_LEAST_TRIALS = 20
# One person's trials go together, so many trials of fewer people than this show no rate.
LEAST_PEOPLE = 30


@dataclass(frozen=True)
class ThresholdFitter:
    """One threshold that can be fitted: the score that it applies to, and the model's own."""

    trait: str
    model_name: str  # of the liveness model or the expert
    own: Thresholds

    @property
    def field(self) -> str:
        return "score" if self.trait == "liveness" else f"{self.trait}_score"

    def _false_trials(self, trials: TrialSet) -> list[TrialSet]:
        """Of each kind, those that got a score. Twins have a rule of their own."""
        scored = TrialSet([t for t in trials.trials if getattr(t, self.field) is not None])
        kinds = scored.split(lambda trial: trial.kind)
        return [own for kind, own in kinds.items() if kind not in (GENUINE, "twin")]

    def lowest_rate_shown(self, trials: TrialSet) -> float:
        """The trials can justify a looser threshold for rates from this one up. They must be of
        enough people, and enough of every kind that several would pass at that rate."""
        kinds = self._false_trials(trials)
        if any(len({trial.person for trial in own.trials}) < LEAST_PEOPLE for own in kinds):
            return 1
        return min(LEAST_TAIL_TRIALS / min(map(len, kinds), default=1), 1)

    def fit(self, trials: TrialSet) -> Thresholds | None:
        """So that the rate holds for each kind of attack."""
        judged = [own.values(self.field) for own in self._false_trials(trials)]
        if sum(map(len, judged)) < _LEAST_TRIALS:
            return None
        groups = [each for each in judged if len(each) >= _LEAST_TRIALS]
        fitted = Thresholds.fit(*groups, np.concatenate(judged), margin=FEW_PEOPLE_MARGIN)
        # The fit reads the tail off its bulk, and would miss a few attacks that score far above it.
        # Between two of its rates a threshold is interpolated, so each holds for the next rate.
        stricter, shown = np.append(fitted.rates[1:], 0), self.lowest_rate_shown(trials)
        floors = [
            max(
                self.own(min(_MOST_LOOSENING * rate, 0.5) if held >= shown else rate),
                *(rates.false_accept_threshold(each, held) for each in judged),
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
        return {
            "own": self.own(rate),
            "fitted": fitted(rate),
            "shows_rate": rate >= self.lowest_rate_shown(trials),
            "held_out": held_out,
        }
