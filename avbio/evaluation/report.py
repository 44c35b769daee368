"""What goes into the report: one HTML page that needs no other file, no script and no network."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from avbio.core.arrays import Floats
from avbio.evaluation.fitting import LEAST_PEOPLE
from avbio.evaluation.labels import GENUINE
from avbio.evaluation.rates import det_curve
from avbio.evaluation.tables import HEADINGS, figure_rows, percent
from avbio.evaluation.trials import Trial, TrialSet
from avbio.media.damage import DAMAGE
from avbio.reporting.charts import Chart, det_chart, histogram_chart
from avbio.reporting.pages import page
from avbio.stats.calibration import LEAST_TAIL_TRIALS

Summary = Mapping[str, Any]
_WORST = 10
_SAME_THRESHOLD = 0.005  # the table would show no difference


def _det(pairs: Mapping[str, tuple[Floats, Floats]]) -> Chart:
    return det_chart({name: det_curve(*scores)[1:] for name, scores in pairs.items()})


def _charts(trials: TrialSet, figures: Summary) -> Iterator[dict[str, Any]]:
    """For each score that has a threshold."""
    for field, threshold in figures["thresholds"].items():
        kinds = {kind: own.values(field) for kind, own in trials.split(lambda t: t.kind).items()}
        if (genuine := kinds.pop(GENUINE, None)) is not None and kinds:
            yield {
                "title": "" if field == "score" else f"The {field.removesuffix('_score')}",
                "det": _det({kind: (genuine, scores) for kind, scores in kinds.items()}),
                "histogram": histogram_chart({GENUINE: genuine} | kinds, threshold),
            }


def _worst(trials: TrialSet, is_genuine: bool) -> list[list[str]]:
    ranks = zip(trials.decisions > 0, trials.scores, range(len(trials)), strict=True)
    order = sorted(ranks, reverse=not is_genuine)[:_WORST]
    return [
        [
            t.file,
            t.kind,
            t.against,
            "-" if t.score is None else f"{t.score:.1f}",
            t.verdict,
            t.reason,
        ]
        for t in (trials.trials[i] for passed, _, i in order if not (is_genuine and passed))
    ]


def _system(figures: Summary, trials: TrialSet) -> dict[str, Any]:
    parts = trials.split(lambda trial: trial.kind == GENUINE)
    return {
        "rows": figure_rows(figures),
        "charts": _charts(trials, figures),
        "breakdowns": {
            column: [
                [v or "(empty)", *row] for v, own in values.items() for row in figure_rows(own)
            ]
            for column, values in figures["by"].items()
        },
        "worst": {kind: _worst(parts[kind], kind) for kind in (True, False) if kind in parts},
    }


def _comparison(summary: Summary, systems: Mapping[str, TrialSet]) -> dict[str, Any]:
    rows = [[name, *row] for name, own in summary["systems"].items() for row in figure_rows(own)]
    kinds = list(dict.fromkeys(row[1] for row in rows))
    parts = {name: own.split(lambda trial: trial.kind == GENUINE) for name, own in systems.items()}
    return {
        "rows": sorted(rows, key=lambda row: kinds.index(row[1])),
        "det": _det(
            {n: (p[True].scores, p[False].scores) for n, p in parts.items() if len(p) == 2}
        ),
    }


def _threshold_row(fit: Summary) -> list[str]:
    held = fit["held_out"]
    errors = [
        f"{percent(held[f'false_{way}_rate'])} of {held[f'{kind}_trials']:,}" if held else "-"
        for way, kind in (("accept", "attack"), ("reject", "genuine"))
    ]
    own, fitted = f"{fit['own']:.2f}", f"{fit['fitted']:.2f}"
    return ["; ".join(fit["systems"]), fit["trait"], own, fitted, *errors]


def report(summary: Summary, trials: Sequence[Trial]) -> str:
    systems, fits = TrialSet(trials).split(lambda trial: trial.system), summary["thresholds"]
    return page(
        "report.html",
        summary=summary,
        headings=list(HEADINGS),
        percent=percent,
        comparison=_comparison(summary, systems) if len(systems) > 1 else None,
        systems={name: _system(own, systems[name]) for name, own in summary["systems"].items()},
        thresholds=[_threshold_row(fit) for fit in fits],
        is_changed=any(abs(fit["fitted"] - fit["own"]) > _SAME_THRESHOLD for fit in fits),
        least_people=LEAST_PEOPLE,
        least_trials=math.ceil(LEAST_TAIL_TRIALS / summary["false_accept_rate"]),
        failures={
            "enrolled": summary.get("not_enrolled"),
            "read": {trial.file: trial.reason for trial in trials if trial.verdict == "error"},
            "read in full": {file: DAMAGE[kind] for file, kind in summary["damaged"].items()},
        },
    )
