"""A batch's output file: a line for each recording as it is done, and resuming it."""

import csv
import io
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from avbio.batches.result import FIELDS, Checked
from avbio.batches.resuming import Named, successors
from avbio.batches.stamps import Stamp
from avbio.core.errors import FileAccessError, InputError
from avbio.core.files import StrPath, check_output, open_file, replacing
from avbio.core.spreadsheets import csv_line, from_text

Row = dict[str, Any]

CSV_HEADER = csv_line(FIELDS)
_STAMPED = [*FIELDS, "stamp"]
_NUMBERS = ("score", "threshold", "offset")


def row_of(checked: Checked, style: str, evidence: bool = False) -> Row:
    whole = None if style == "csv" else checked.result
    return checked.to_dict() | ({} if whole is None else whole.to_dict(details=evidence))


def line_of(row: Row, style: str) -> str:
    return csv_line(row.values()) if style == "csv" else json.dumps(row) + "\n"


def _csv_rows(text: str) -> Iterator[Row]:
    header, *lines = csv.reader(io.StringIO(text, newline=""))
    if header != _STAMPED:
        raise ValueError("the header differs")
    if lines and len(lines[-1]) != len(_STAMPED):  # only the last row can be torn
        lines.pop()
    for cells in lines:
        row: Row = dict(zip(_STAMPED, map(from_text, cells), strict=True))
        row |= {name: float(row[name]) if row[name] else None for name in _NUMBERS}
        yield row | {"damage": row["damage"] or None}


class Journal:
    def __init__(self, path: Path, resume: bool, evidence: bool) -> None:
        self._path, self._style, self._evidence = path, path.suffix.lower()[1:], evidence
        self._earlier = self._read() if resume and path.exists() else []
        self._places: set[str] = set()  # that have a line

    def _read(self) -> list[tuple[Named, Checked, Row]]:
        with open_file(self._path) as file:
            data = file.read()
        try:
            text = data[: data.rfind(b"\n") + 1].decode()  # the last line may be torn
            if data and not text and not data.startswith((b'{"file"', b'"file"')):
                raise ValueError("it is one foreign line")
            is_csv = self._style == "csv" and text
            return [
                (
                    Named(os.fspath(row["file"]), Stamp(*row["stamp"].split("-"))),
                    Checked(**{name: row[name] for name in FIELDS}),
                    row,
                )
                for row in (_csv_rows(text) if is_csv else map(json.loads, text.splitlines()))
            ]
        except (ValueError, LookupError, TypeError, AttributeError, csv.Error):
            raise InputError(
                f"{self._path} is not as avbio wrote it, so it cannot be resumed"
            ) from None

    def start(self, settings: str, present: Sequence[Named]) -> dict[str, Checked]:
        """The results that still hold, by place. The lines of errors, and of files that changed,
        are dropped. Lines about other files stay."""
        earlier = [named for named, _, _ in self._earlier]
        if any(each.stamp.settings != settings for each in earlier):
            raise InputError(
                f"{self._path} was made with other settings; use the same ones, or another file"
            )
        rows, done = [], {}
        for (named, checked, row), number in zip(
            self._earlier, successors(earlier, present), strict=True
        ):
            if number is None:
                rows.append(row)
                continue
            file, stamp = present[number]
            holds = named.stamp.state == stamp.state and checked.verdict != "error"
            if holds and stamp.place not in done:
                done[stamp.place] = checked
                rows.append(row | {"file": file, "stamp": str(stamp)})
        header = csv_line(_STAMPED) if self._style == "csv" else ""
        with replacing(self._path) as scratch:
            scratch.write_bytes(
                "".join([header, *(line_of(r, self._style) for r in rows)]).encode()
            )
        return done

    def add(self, checked: Checked, stamp: Stamp) -> None:
        if stamp.place in self._places:  # a file that was given twice
            return
        self._places.add(stamp.place)
        row = row_of(checked, self._style, self._evidence) | {"stamp": str(stamp)}
        try:
            with open(self._path, "ab") as file:
                file.write(line_of(row, self._style).encode())
        except OSError as error:
            raise FileAccessError(f"{self._path} cannot be written: {error.strerror}") from None


@contextmanager
def journal(
    output: StrPath | None, resume: bool, overwrite: bool, evidence: bool = False
) -> Iterator[Journal | None]:
    """One run at a time has it."""
    if output is None:
        if resume:
            raise InputError("resuming needs the output file of the earlier run")
        yield None
        return
    from filelock import FileLock, Timeout

    if resume and overwrite:
        raise InputError("an output can be resumed or overwritten, not both")
    path = Path(output)
    if path.suffix.lower() not in (".jsonl", ".csv"):
        raise InputError(f"{path} must end in .jsonl or .csv")
    check_output(path, overwrite=True)
    real = path.resolve()
    try:
        lock = FileLock(real.with_name(f".{real.name}.lock")).acquire(blocking=False)
    except Timeout:
        raise FileAccessError(f"{path} is being written by another run") from None
    with lock:
        if path.exists() and not (resume or overwrite):
            raise FileAccessError(f"{path} exists; ask to --resume it, or to --overwrite it")
        yield Journal(path.absolute(), resume, evidence)
