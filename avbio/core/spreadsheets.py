"""Write CSV in which users' text stays text."""

import csv
import io
from collections.abc import Iterable

# A spreadsheet runs a cell that starts with one of these. The apostrophe makes it reversible.
_FORMULA_STARTS = tuple("=+-@'\N{FULLWIDTH EQUALS SIGN}\N{FULLWIDTH PLUS SIGN}")


def as_text(value: str) -> str:
    risky = value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r", "\n"))
    # A file's name need not be valid UTF-8.
    return ("'" if risky else "") + value.encode("utf-8", "backslashreplace").decode()


def from_text(cell: str) -> str:
    """The reverse of `as_text`."""
    return cell.removeprefix("'")


def csv_line(cells: Iterable[object]) -> str:
    """Text is always quoted, since a spreadsheet may also split on semicolons and tabs."""
    line = io.StringIO()
    writer = csv.writer(line, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(as_text(cell) if isinstance(cell, str) else cell for cell in cells)
    return line.getvalue()
