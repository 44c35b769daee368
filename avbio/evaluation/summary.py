"""An evaluation's figures, in plain JSON types."""

from typing import Any

from avbio.evaluation import intervals, rates
from avbio.evaluation.labels import GENUINE
from avbio.evaluation.trials import TrialSet

Figures = dict[str, Any]


def _counts(trials: TrialSet) -> Figures:
    verdicts = [trial.verdict for trial in trials.trials]
    return {
        "trials": len(trials),
        "people": len({trial.person for trial in trials.trials}),
        "accepted": int((trials.decisions > 0).sum()),
        "refused": int((trials.decisions == -1).sum()),
        "undecided": verdicts.count("undecided"),
        "errors": verdicts.count("error"),
        "non_response_rate": rates.non_response_rate(trials.decisions),
    }


def _half_total_error_rate(genuine: TrialSet, attack: TrialSet) -> float | None:
    true, false = (each.split(lambda trial: trial.group) for each in (genuine, attack))
    if not all(group in each for group in (1, 2) for each in (true, false)):
        return None
    return rates.half_total_error_rate([(true[g].scores, false[g].scores) for g in (1, 2)])


def _attack_figures(genuine: TrialSet | None, attack: TrialSet) -> Figures:
    accepted = intervals.false_accept_interval(attack.decisions, 0, attack.people)
    figures = _counts(attack) | {"false_accept_rate": accepted._asdict()}
    if genuine is None:
        return figures | dict.fromkeys(["equal_error_rate", "half_total_error_rate", "cllr"])
    equal = intervals.equal_error_interval(
        genuine.scores, attack.scores, genuine.people, attack.people
    )
    return figures | {
        "equal_error_rate": equal._asdict(),
        "half_total_error_rate": _half_total_error_rate(genuine, attack),
        "cllr": rates.cllr(genuine.scores, attack.scores),
    }


def figures_of(trials: TrialSet, task: str) -> Figures:
    """The genuine trials' figures, and each kind of attack's. A figure that the trials cannot
    give is None."""
    attacks = trials.split(lambda trial: trial.kind)
    genuine = attacks.pop(GENUINE, None)
    figures: Figures = {
        GENUINE: None,
        "attacks": {kind: _attack_figures(genuine, own) for kind, own in attacks.items()},
    }
    if genuine is not None:
        refused = intervals.false_reject_interval(genuine.decisions, 0, genuine.people)
        figures[GENUINE] = _counts(genuine) | {"false_reject_rate": refused._asdict()}
    if genuine is not None and attacks and task == "liveness":
        decisions = {kind: own.decisions for kind, own in attacks.items()}
        figures["iso_30107_3"] = vars(rates.presentation_rates(genuine.decisions, decisions, 0))
    return figures


def breakdown(trials: TrialSet, task: str, column: str) -> dict[str, Figures]:
    parts = trials.split(lambda t: t.person if column == "person" else t.columns.get(column, ""))
    return {value: figures_of(parts[value], task) for value in sorted(parts)}
