"""Read a CSV list as people and spreadsheets save it."""

import csv
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import charset_normalizer

from avbio.core.errors import InputError, LimitError
from avbio.core.files import StrPath, open_file

MAX_LIST_BYTES = 200_000_000
_SEPARATORS = ",;\t|"
_ROWS_ABOVE_HEADER = 50
_MOST_LINE_CHARACTERS = 100_000
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # what Excel saves
_WORKBOOK_STARTS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
# Anything but space, a separator and the quotation marks of an empty cell.
_CONTENT = re.compile(r'[^\s,;|"]|(?<!")"(?!")|"{3}')

NumberedCells = tuple[int, list[str]]  # a row's first line, and its cells


def composed(text: str) -> str:
    """One spelling for an accented letter: macOS and Windows each have their own."""
    return unicodedata.normalize("NFC", text)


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
    if data.startswith(_WORKBOOK_STARTS):
        raise InputError(f"{path} is a workbook, such as an .xlsx file; save its sheet as CSV")
    # A high threshold, since a column of file names looks like noise to it.
    found = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=10).best()
    if found is None:
        raise InputError(f'{path} is not text in a known encoding; save it as "CSV UTF-8"')
    return str(found).replace("\r\n", "\n").replace("\r", "\n")


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line that has more than separators in it, with its number. A sheet can end in a million
    that do not."""
    number, end = 1, 0
    while found := _CONTENT.search(text, end):
        start = text.rfind("\n", 0, found.start()) + 1
        number, end = number + text.count("\n", end, start), text.find("\n", start)
        end = len(text) if end < 0 else end
        if end - start > _MOST_LINE_CHARACTERS:
            raise InputError(f"line {number}: it is over {_MOST_LINE_CHARACTERS:,} characters long")
        yield number, text[start : end + 1]


def _records(text: str, separator: str) -> Iterator[NumberedCells]:
    """Each row that has anything in it."""
    spanned: list[tuple[int, str]] = []  # the lines of the row that is being read

    def lines() -> Iterator[str]:
        for numbered in _lines(text):
            spanned.append(numbered)
            yield numbered[1]

    try:
        for cells in csv.reader(lines(), delimiter=separator, skipinitialspace=True):
            # The reader would take the rest of the file for that cell, and so lose its rows.
            if spanned[1:] and sum(line.count('"') for _, line in spanned) % 2:
                raise csv.Error
            if any(cells := [cell.strip() for cell in cells]):
                yield spanned[0][0], cells
            spanned.clear()
    except csv.Error:
        line = spanned[0][0]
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
) -> tuple[str, NumberedCells, Iterator[NumberedCells]]:
    """The separator that gives a row with the required columns, that row, and those below it."""
    for separator in _SEPARATORS:
        records = _records(text, separator)
        for record in itertools.islice(records, _ROWS_ABOVE_HEADER):
            if set(required) <= set(_column_names(record[1], names)):
                return separator, record, records
    raise InputError(f"no row names the columns {' and '.join(map(repr, required))}")


def _rows(
    text: str, names: Mapping[str, Sequence[str]], required: Sequence[str]
) -> Iterator[tuple[int, dict[str, str]]]:
    separator, (line, cells), body = _from_header(text, names, required)
    columns, header = _column_names(cells, names), [folded(cell) for cell in cells]
    if twice := [name for name, count in Counter(columns).items() if name and count > 1]:
        raise InputError(f'line {line}: two columns are named "{twice[0]}"')
    places = {name: place for place, name in enumerate(columns) if name}
    for line, cells in body:
        if any(cells[len(columns) :]):
            remedy = f"quote any that holds {separator!r}"
            raise InputError(f"line {line}: it has more cells than the header; {remedy}")
        is_comment = cells[0].startswith("#") and not any(cells[1:])
        if not is_comment and [folded(cell) for cell in cells] != header:
            yield line, {name: "".join(cells[at : at + 1]) for name, at in places.items()}


def read_sheet(
    path: StrPath, names: Mapping[str, Sequence[str]], required: Sequence[str]
) -> Iterator[Row]:
    """The rows below the first that has the `required` columns. `names` has the other names that
    each known column goes by."""
    text, line = _text(path), None
    try:
        for line, cells in _rows(text, names, required):
            yield Row(f"{path}, line {line}", cells)
    except InputError as error:
        raise InputError(f"{path}, {error}") from None
    if line is None:
        raise InputError(f"{path} has a header, but no rows")
