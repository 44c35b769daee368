"""An evaluation's figures as rows of text, for the report and for the terminal."""

from collections.abc import Iterator, Mapping
from typing import Any

from avbio.evaluation.labels import GENUINE

HEADINGS = "Trials", "Count", "Accepted", "Undecided", "Errors", "Wrong", "EER", "HTER", "Cllr"
_NONE = "-"


def percent(rate: float | None) -> str:
    if rate is None:
        return _NONE
    return f"{100 * rate:.2f}%" if 0 < rate < 0.001 else f"{100 * rate:.1f}%"


def with_interval(estimate: Mapping[str, float] | None) -> str:
    if estimate is None:
        return _NONE
    rate, low, high = (percent(estimate[name]) for name in ("rate", "low", "high"))
    return f"{rate} ({low[:-1]} to {high})"


def figure_rows(figures: Mapping[str, Any]) -> Iterator[list[str]]:
    """Under HEADINGS. "Wrong" is the share refused if genuine, and otherwise the share accepted."""
    kinds = [(GENUINE, figures[GENUINE]), *figures["attacks"].items()]
    for kind, own in (pair for pair in kinds if pair[1]):
        yield [
            kind,
            *(f"{own[name]:,}" for name in ("trials", "accepted", "undecided", "errors")),
            with_interval(own.get("false_reject_rate") or own["false_accept_rate"]),
            with_interval(own.get("equal_error_rate")),
            percent(own.get("half_total_error_rate")),
            _NONE if own.get("cllr") is None else f"{own['cllr']:.2f}",
        ]


def markdown(summary: Mapping[str, Any]) -> Iterator[str]:
    yield from (f"{summary['files']:,} files of {summary['people']:,} people", "")
    for name, figures in summary["systems"].items():
        rows = [list(HEADINGS), *figure_rows(figures)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        rows.insert(1, ["-" * width for width in widths])
        yield from (f"{name}:", "")
        for row in rows:
            yield f"| {' | '.join(c.ljust(w) for c, w in zip(row, widths, strict=True))} |"
        yield ""
