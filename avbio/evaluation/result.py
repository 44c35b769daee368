"""What an evaluation returns, and the files that it writes."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from avbio.core.errors import FileAccessError
from avbio.core.files import StrPath, check_output, replacing
from avbio.core.spreadsheets import csv_line
from avbio.evaluation.report import report
from avbio.evaluation.trials import Trial
from avbio.stats.fitted import FittedThresholds

FILES = SCORES, SUMMARY, REPORT, THRESHOLDS = (
    "scores.csv", "summary.json", "report.html", "thresholds.npz",
)  # fmt: skip


def check_folder(folder: StrPath, overwrite: bool) -> None:
    """Fail before long work if it cannot take the files."""
    path = Path(folder).absolute()
    nearest = next(each for each in (path, *path.parents) if os.path.exists(each))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise FileAccessError(f"{nearest} is not a folder that can be written to")
    for name in FILES if nearest == path else ():
        check_output(Path(folder, name), overwrite)


@dataclass(frozen=True, eq=False)
class Evaluation:
    summary: dict[str, Any]  # plain JSON types
    trials: Sequence[Trial] = field(repr=False)
    thresholds: FittedThresholds | None = field(repr=False)  # None with too few attacks to fit on

    def _score_lines(self) -> Iterator[str]:
        own = list(Trial._fields[: Trial._fields.index("other")])
        own += ["voice_score", "face_score"] if self.summary["task"] == "identity" else []
        theirs = list(dict.fromkeys(name for trial in self.trials for name in trial.columns))
        yield csv_line([*own, *(f"{name} (list)" if name in own else name for name in theirs)])
        for trial in self.trials:
            yield csv_line([*(getattr(trial, n) for n in own), *map(trial.columns.get, theirs)])

    def write(self, folder: StrPath, *, overwrite: bool = False) -> None:
        """scores.csv, summary.json, report.html and, if any were fitted, thresholds.npz."""
        check_folder(folder, overwrite)
        os.makedirs(folder, exist_ok=True)
        for name, lines in (
            (SCORES, self._score_lines()),
            (SUMMARY, [json.dumps(self.summary, indent=2, allow_nan=False), "\n"]),
            (REPORT, [report(self.summary, self.trials)]),
        ):
            with replacing(Path(folder, name)) as scratch, open(scratch, "wb") as file:
                file.writelines(line.encode("utf-8", "backslashreplace") for line in lines)
        if self.thresholds is None:
            Path(folder, THRESHOLDS).unlink(missing_ok=True)  # it would pass for this run's
        else:
            self.thresholds.save(Path(folder, THRESHOLDS))
