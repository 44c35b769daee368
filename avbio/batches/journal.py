"""A batch's output file: a line for each recording as it is done, which a later run can go on from.

Each line has a stamp, "settings-place-state": hashes of how it was checked, of where the file is,
and of its size and time of change.
"""

import csv
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from avbio.batches.result import FIELDS, Checked
from avbio.core.errors import FileAccessError, InputError
from avbio.core.files import StrPath, check_output, open_file, replacing
from avbio.core.spreadsheets import csv_line

CSV_HEADER = csv_line(FIELDS)
_STAMPED_HEADER = csv_line([*FIELDS, "stamp"])
_NUMBERS = ("score", "threshold", "offset")


def line_of(checked: Checked, style: str, evidence: bool = False, **more: str) -> str:
    if style == "csv":
        return csv_line([*checked.to_dict().values(), *more.values()])
    own = {} if checked.result is None else checked.result.to_dict(details=evidence)
    return json.dumps(checked.to_dict() | own | more) + "\n"


def _csv_rows(text: str) -> Iterator[tuple[str, dict[str, Any]]]:
    lines, first = text.splitlines(keepends=True), 1
    if lines[:1] != [_STAMPED_HEADER]:
        raise ValueError("the header differs")
    reader = csv.reader(lines[1:])
    for cells in reader:
        last = reader.line_num + 1
        if len(cells) == len(FIELDS) + 1:
            row: dict[str, Any] = dict(zip([*FIELDS, "stamp"], cells, strict=True))
            row |= {name: float(row[name]) if row[name] else None for name in _NUMBERS}
            yield "".join(lines[first:last]), row | {"damage": row["damage"] or None}
        elif last < len(lines):  # only the last row can be torn
            raise ValueError("a row differs")
        first = last


class Journal:
    def __init__(self, path: Path, resume: bool, evidence: bool) -> None:
        self._path, self._style, self._evidence = path, path.suffix.lower()[1:], evidence
        self._earlier = self._read() if resume and path.exists() else []

    def _read(self) -> list[tuple[str, dict[str, Any]]]:
        with open_file(self._path) as file:
            data = file.read()
        try:
            text = data[: data.rfind(b"\n") + 1].decode()  # the last line may be torn
            if data and not text and not data.startswith((b'{"file"', b'"file"')):
                raise ValueError("it is one foreign line")
            if self._style == "csv" and text:
                rows = list(_csv_rows(text))
            else:
                rows = [(line, json.loads(line)) for line in text.splitlines(keepends=True)]
            return [
                (line, {name: row[name] for name in FIELDS} | {"stamp": str(row["stamp"])})
                for line, row in rows
            ]
        except (ValueError, LookupError, TypeError, csv.Error):
            raise InputError(
                f"{self._path} is not as avbio wrote it, so it cannot be resumed"
            ) from None

    def start(self, settings: str, stamps: list[str]) -> dict[str, dict[str, Any]]:
        """The rows that still hold, by stamp. Errors, and files that changed, are done again."""
        if any(not row["stamp"].startswith(f"{settings}-") for _, row in self._earlier):
            raise InputError(
                f"{self._path} was made with other settings; use the same ones, or another file"
            )
        current, places = set(stamps), {stamp.rpartition("-")[0] for stamp in stamps}

        def holds(row: dict[str, Any]) -> bool:
            is_done = row["stamp"] in current and row["verdict"] != "error"
            return is_done or row["stamp"].rpartition("-")[0] not in places

        kept = [(line, row) for line, row in self._earlier if holds(row)]
        header = _STAMPED_HEADER if self._style == "csv" else ""
        with replacing(self._path) as scratch:
            scratch.write_bytes("".join([header, *(line for line, _ in kept)]).encode())
        return {row.pop("stamp"): row for _, row in kept}

    def add(self, checked: Checked, stamp: str) -> None:
        try:
            with open(self._path, "ab") as file:
                file.write(line_of(checked, self._style, self._evidence, stamp=stamp).encode())
        except OSError as error:
            raise FileAccessError(f"{self._path} cannot be written: {error.strerror}") from None


def journal(
    output: StrPath | None, resume: bool, overwrite: bool, evidence: bool = False
) -> Journal | None:
    if output is None:
        if resume:
            raise InputError("resuming needs the output file of the earlier run")
        return None
    if resume and overwrite:
        raise InputError("an output can be resumed or overwritten, not both")
    path = Path(output)
    if path.suffix.lower() not in (".jsonl", ".csv"):
        raise InputError(f"{path} must end in .jsonl or .csv")
    if os.path.isfile(path) and not (resume or overwrite):
        raise FileAccessError(f"{path} exists; ask to --resume it, or to --overwrite it")
    check_output(path, overwrite=True)
    return Journal(path.absolute(), resume, evidence)
