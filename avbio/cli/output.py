"""Exit codes, and the options and printing that commands share."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import Annotated

import typer

from avbio.errors import FileAccessError
from avbio.training.corpus import Progress

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
Audio = Annotated[str | None, typer.Option(help="A separate soundtrack.")]
Model = Annotated[str, typer.Option(help='"default", "classic" or a model file.')]
Recogniser = Annotated[
    str | None, typer.Option(help="A speech model's name or folder, for phrases.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")]
Threads = Annotated[int | None, typer.Option(min=1, help="The most to use. [default: all cores]")]


class Exit(IntEnum):
    PASSED = 0
    REFUSED = 1
    ERROR = 2
    UNDECIDED = 3


EXIT_OF = {
    "live": Exit.PASSED,
    "accept": Exit.PASSED,
    "spoof": Exit.REFUSED,
    "reject": Exit.REFUSED,
    "undecided": Exit.UNDECIDED,
}


def worst(codes: Iterable[Exit]) -> Exit:
    return max(codes, key=[Exit.PASSED, Exit.UNDECIDED, Exit.REFUSED, Exit.ERROR].index)


def printable(text: object) -> str:
    """With control characters spelled out, so that a name cannot forge a line or drive a
    terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def report_error(error: Exception) -> None:
    print(f"avbio: error: {printable(error)}", file=sys.stderr)


def check_output(path: Path, overwrite: bool) -> None:
    """Fail before long work, not after it."""
    if path.is_dir():
        raise FileAccessError(f"{path} is a folder, not a file")
    if path.exists() and not overwrite:
        raise FileAccessError(f"{path} exists; pass --overwrite to replace it")
    if not os.access(path.parent, os.W_OK):
        raise FileAccessError(f"{path.parent} is not a folder that can be written to")


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """A bar for each stage, on standard error."""
    from rich import console, progress

    with progress.Progress(console=console.Console(stderr=True)) as bars:
        tasks: dict[str, progress.TaskID] = {}

        def update(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage, total=total)
            bars.update(tasks[stage], completed=done)

        yield update
