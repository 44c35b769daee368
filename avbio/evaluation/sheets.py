"""Read a CSV list as people and spreadsheets save it."""

import csv
import io
import itertools
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from avbio.core.errors import InputError, LimitError
from avbio.core.files import StrPath, open_file

MAX_LIST_BYTES = 200_000_000
_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 50

Record = tuple[int, list[str]]  # a row's first line, and its cells


def folded(text: str) -> str:
    """Without differences of case, spacing, hyphens and underscores."""
    return " ".join(re.split(r"[\s_-]+", unicodedata.normalize("NFKC", text).casefold())).strip()


@dataclass(frozen=True)
class Row:
    place: str  # the file and line, for messages
    cells: dict[str, str]

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place}: {problem}")

    def needed(self, column: str) -> str:
        if not self.cells.get(column):
            raise self.error(f'the "{column}" cell is empty')
        return self.cells[column]


def _text(path: StrPath) -> str:
    with open_file(path) as file:
        data = file.read(MAX_LIST_BYTES + 1)
    if len(data) > MAX_LIST_BYTES:
        raise LimitError(f"{path} is over {MAX_LIST_BYTES // 10**6} MB, the most for a list")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f'{path}, line {line}: not UTF-8 text; save it as "CSV UTF-8"') from None


def _records(text: str, separator: str) -> Iterator[Record]:
    """Each row that has anything in it."""
    lines = io.StringIO(text, newline=None).readlines()
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            # The reader would take the rest of the file for that cell, and so lose its rows.
            if reader.line_num > line and "".join(lines[line - 1 : reader.line_num]).count('"') % 2:
                raise csv.Error
            if any(cells := [cell.strip() for cell in cells]):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(f"line {line}: a quotation mark is not closed, or it is not CSV") from None


def _column_names(cells: Sequence[str], names: Mapping[str, Sequence[str]]) -> list[str]:
    """A column's own name wins over its other names, so "path" may stand beside "file"."""
    columns = [folded(cell) for cell in cells]
    for name, others in names.items():
        if found := next((each for each in (name, *others) if each in columns), None):
            columns = [name if each == found else each for each in columns]
    return columns


def _from_header(
    text: str, names: Mapping[str, Sequence[str]], required: Sequence[str]
) -> tuple[str, Record, list[Record]]:
    """The separator that gives a row with the required columns, that row, and those below it."""
    for separator in _SEPARATORS:
        records = _records(text, separator)
        for record in itertools.islice(records, _ROWS_ABOVE_HEADER):
            if set(required) <= set(_column_names(record[1], names)):
                return separator, record, list(records)
    raise InputError(f"no row names the columns {' and '.join(map(repr, required))}")


def read_sheet(
    path: StrPath, names: Mapping[str, Sequence[str]], required: Sequence[str]
) -> list[Row]:
    """The rows below the first that has the `required` columns. `names` has the other names that
    each known column goes by."""
    text = _text(path)
    try:
        separator, (line, cells), body = _from_header(text, names, required)
        columns = _column_names(cells, names)
        if twice := [name for name in columns if name and columns.count(name) > 1]:
            raise InputError(f'line {line}: two columns are named "{twice[0]}"')
    except InputError as error:
        raise InputError(f"{path}, {error}") from None
    header, rows = [folded(cell) for cell in cells], []
    for line, cells in body:
        named = dict(itertools.zip_longest(columns, cells[: len(columns)], fillvalue=""))
        row = Row(f"{path}, line {line}", {name: cell for name, cell in named.items() if name})
        if any(cells[len(columns) :]):
            raise row.error(
                f"it has more cells than the header; quote any that holds {separator!r}"
            )
        is_comment = cells[0].startswith("#") and not any(cells[1:])
        if not is_comment and [folded(cell) for cell in cells] != header:
            rows.append(row)
    if not rows:
        raise InputError(f"{path} has a header, but no rows")
    return rows
