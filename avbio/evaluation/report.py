"""One HTML page that needs no other file, no script and no network."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from typing import Any

from avbio.evaluation.lists import GENUINE
from avbio.evaluation.tables import HEADINGS, figure_rows, percent
from avbio.evaluation.trials import Trial, TrialSet
from avbio.liveness.result import DAMAGE
from avbio.reporting.charts import det_chart, histogram_chart

_WORST = 10
_MOST_FAILURES = 200
_HEAD = """<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #27303f; background: #fff;
  max-width: 1100px; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }
h2 { border-top: 1px solid #ccd; padding-top: .8em; margin-top: 1.6em }
.table { overflow-x: auto }
table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }
th, td { padding: .25em .6em; border-bottom: 1px solid #e3e6eb; text-align: left;
  overflow-wrap: normal }
th { background: #f3f5f8 }
.charts { display: flex; flex-wrap: wrap; gap: 1em 2.5em }
figure { margin: 1em 0 0; flex: 1 1 380px; max-width: 470px }
figcaption, dd, .note { color: #596273; font-size: 14px }
svg text { font-size: 12px; fill: #27303f }
polyline { stroke-width: 2; fill-opacity: .15; stroke-linejoin: round }
.grid { stroke: #e3e6eb } .diagonal { stroke: #99a; stroke-dasharray: 4 }
.legend span { margin-right: 1em; font-size: 13px; display: inline-block }
.legend i { display: inline-block; width: .8em; height: .8em; margin-right: .3em }
dt { font-weight: 600 } dd { margin: 0 0 .5em }
</style>
"""
_TERMS = {
    "Wrong": "For genuine trials, the share that was not accepted (the false-reject rate). For the "
    "others, the share that was accepted (the false-accept rate, or APCER).",
    "Undecided, errors": "The recording could not be judged, or could not be read. Neither is ever "
    "accepted, so both count against genuine trials.",
    "Ranges in brackets": "95% confidence intervals, from resampling people. Few people give wide "
    "ones, however many trials there are.",
    "EER": "The equal error rate: how often both kinds of mistake happen at the best threshold for "
    "these very trials. Against twins it is the Twin-EER, and against other impostors the "
    "General-EER.",
    "HTER": "The mean of both kinds of mistake when the people are split in two, and each half "
    "gets the threshold that was best for the other.",
    "Cllr": "How far the scores can be trusted as odds: 0 is perfect, and 1 is useless.",
}
_DET_CAPTION = (
    "<b>The trade-off (DET curve).</b> Each point is one threshold. Nearer the lower left is "
    "better, and a curve along the edges has no errors. The EER is on the dashed line."
)


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>\n"

    body = "".join(row("td", cells) for cells in rows)
    return f'<div class="table"><table>{row("th", headings)}{body}</table></div>'


def _figure(chart: str, caption: str) -> str:
    return f"<figure>{chart}<figcaption>{caption}</figcaption></figure>"


def _headline(figures: Mapping[str, Any]) -> str:
    sentences = []
    if genuine := figures[GENUINE]:
        sentences.append(
            f"It accepted <b>{genuine['accepted']:,} of {genuine['trials']:,}</b> genuine trials."
        )
    if attacks := figures["attacks"].values():
        accepted, count = (sum(each[name] for each in attacks) for name in ("accepted", "trials"))
        sentences.append(f"It let through <b>{accepted:,} of {count:,}</b> false ones.")
    return f"<p>{' '.join(sentences)}</p>"


def _standard_rates(rates: Mapping[str, Any]) -> str:
    kind = max(rates["apcer"], key=rates["apcer"].get)
    return (
        f'<p class="note">In the terms of ISO/IEC 30107-3: BPCER {percent(rates["bpcer"])}, BPNRR '
        f"{percent(rates['bpnrr'])}, highest APCER {percent(rates['apcer'][kind])} "
        f"({escape(kind)}), highest APNRR {percent(max(rates['apnrr'].values()))}.</p>"
    )


def _worst(trials: TrialSet, task: str) -> Iterator[str]:
    headings = (
        "File",
        "Kind",
        "Sound" if task == "liveness" else "Claimed",
        "Score",
        "Verdict",
        "Why",
    )
    parts = trials.split(lambda trial: trial.kind == GENUINE)
    for is_genuine, title in (
        (True, "Genuine trials that were not accepted, lowest first"),
        (False, "False trials that were accepted or came closest, highest first"),
    ):
        if own := parts.get(is_genuine):
            ranks = zip(own.decisions > 0, own.scores, range(len(own)), strict=True)
            order = sorted(ranks, reverse=not is_genuine)[:_WORST]
            worst = [own.trials[i] for passed, _, i in order if not (is_genuine and passed)]
            rows = [
                [
                    t.file,
                    t.kind,
                    t.against,
                    "-" if t.score is None else f"{t.score:.1f}",
                    t.verdict,
                    t.reason,
                ]
                for t in worst
            ]
            yield f"<h3>{title}</h3>" + (_table(headings, rows) if rows else "<p>None.</p>")


def _system(name: str, figures: Mapping[str, Any], trials: TrialSet, task: str) -> Iterator[str]:
    yield f"<h2>Model: {escape(name)}</h2>{_headline(figures)}"
    yield _table(HEADINGS, figure_rows(figures))
    if "iso_30107_3" in figures:
        yield _standard_rates(figures["iso_30107_3"])
    kinds = {kind: own.scores for kind, own in trials.split(lambda trial: trial.kind).items()}
    if (genuine := kinds.pop(GENUINE, None)) is not None and kinds:
        det = det_chart({kind: (genuine, scores) for kind, scores in kinds.items()})
        caption = "<b>The scores.</b> The less genuine overlaps the rest, the better. Trials with"
        histogram = _figure(
            histogram_chart({GENUINE: genuine} | kinds), f"{caption} no score are not drawn."
        )
        yield f'<div class="charts">{_figure(det, _DET_CAPTION)}{histogram}</div>'
    for column, values in figures["by"].items():
        rows = (
            [value or "(empty)", *row] for value, own in values.items() for row in figure_rows(own)
        )
        yield f"<h3>By {escape(column)}</h3>{_table([column, *HEADINGS], rows)}"
    yield from _worst(trials, task)


def _comparison(summary: Mapping[str, Any], systems: Mapping[str, TrialSet]) -> Iterator[str]:
    rows = [[name, *row] for name, own in summary["systems"].items() for row in figure_rows(own)]
    kinds = list(dict.fromkeys(row[1] for row in rows))
    rows.sort(key=lambda row: kinds.index(row[1]))
    yield f"<h2>Side by side</h2>{_table(['Model', *HEADINGS], rows)}"
    parts = {name: own.split(lambda trial: trial.kind == GENUINE) for name, own in systems.items()}
    pairs = {name: (p[True].scores, p[False].scores) for name, p in parts.items() if len(p) == 2}
    yield _figure(det_chart(pairs), f"{_DET_CAPTION} All kinds of false trial are pooled.")


def _thresholds(summary: Mapping[str, Any]) -> Iterator[str]:
    yield "<h2>Thresholds for these recordings</h2>"
    if not summary["thresholds"]:
        yield "<p>There are too few false trials with a score to fit a threshold on.</p>"
        return
    yield (
        "<p>The figures above use each model's own threshold. To use the fitted one, pass "
        "<code>--thresholds thresholds.npz</code> to <code>avbio check</code> or <code>avbio "
        "verify</code>. The last two columns show what to expect of it: they come from fitting on "
        "half of the people and testing on the others.</p>"
    )
    rows = []
    for fit in summary["thresholds"]:
        held = fit["held_out"]
        errors = [
            f"{percent(held[f'false_{way}_rate'])} of {held[f'{kind}_trials']:,}" if held else "-"
            for way, kind in (("accept", "attack"), ("reject", "genuine"))
        ]
        names = "; ".join(fit["systems"])
        rows.append([names, fit["trait"], f"{fit['own']:.2f}", f"{fit['fitted']:.2f}", *errors])
    yield _table(["Model", "Trait", "Its own", "Fitted", "False accepted", "Genuine refused"], rows)


def _sections(summary: Mapping[str, Any], trials: Sequence[Trial]) -> Iterator[str]:
    title = escape(f"{summary['task'].capitalize()} on {summary['source']}")
    yield f"{_HEAD}<title>{title}</title><h1>{title}</h1>"
    yield (
        f"<p>{summary['files']:,} files of {summary['people']:,} people. Thresholds are set to let "
        f"through {100 * summary['false_accept_rate']:g}% of false trials at most. "
        '<a href="#terms">The terms are explained at the end.</a></p>'
    )
    if summary.get("simulated_attacks"):
        yield (
            '<p class="note">The attacks were made from the genuine clips. A dub has other speech '
            "by the same person. The photos are animated in ways that the default model was "
            "trained against, so other attacks may get through more often.</p>"
        )
    systems = TrialSet(trials).split(lambda trial: trial.system)
    if len(systems) > 1:
        yield from _comparison(summary, systems)
    for name, figures in summary["systems"].items():
        yield from _system(name, figures, systems[name], summary["task"])
    yield from _thresholds(summary)
    unread = {trial.file: trial.reason for trial in trials if trial.verdict == "error"}
    damaged = {file: DAMAGE[kind] for file, kind in summary["damaged"].items()}
    lists = {"enrolled": summary.get("not_enrolled"), "read": unread, "read in full": damaged}
    for what, failures in lists.items():
        if failures:
            yield f"<h2>Files that could not be {what}: {len(failures):,}</h2>"
            yield _table(["File", "Why"], list(failures.items())[:_MOST_FAILURES])
    terms = "".join(f"<dt>{term}</dt><dd>{text}</dd>" for term, text in _TERMS.items())
    yield f'<h2 id="terms">Terms</h2><dl>{terms}</dl></html>\n'


def report(summary: Mapping[str, Any], trials: Sequence[Trial]) -> str:
    return "\n".join(_sections(summary, trials))
