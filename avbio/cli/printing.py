"""Exit codes, error lines and progress bars."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from enum import IntEnum
from typing import Any

from avbio.core.progress import Progress, no_progress


class Exit(IntEnum):
    PASSED = 0
    REFUSED = 1
    ERROR = 2
    UNDECIDED = 3
    OUT_OF_STEP = 4
    INTERRUPTED = 130


EXIT_OF = {
    "live": Exit.PASSED,
    "accept": Exit.PASSED,
    "spoof": Exit.REFUSED,
    "reject": Exit.REFUSED,
    "undecided": Exit.UNDECIDED,
    "error": Exit.ERROR,
}


def worst(codes: Iterable[Exit]) -> Exit:
    return max(codes, key=[Exit.PASSED, Exit.UNDECIDED, Exit.REFUSED, Exit.ERROR].index)


def printable(text: object) -> str:
    """With control characters spelled out, so that a name cannot forge a line or drive a
    terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(text))


def report_error(error: object) -> None:
    print(f"avbio: error: {printable(error)}", file=sys.stderr)


@contextmanager
def progress_bars(shown: bool = True) -> Iterator[Progress]:
    """A bar for each stage, on standard error."""
    drawn: list[Any] = []
    tasks: dict[str, object] = {}

    def update(stage: str, done: int, total: int) -> None:
        if not drawn:  # most commands never have anything to show
            drawn.append(stack.enter_context(_bars()))
        if stage not in tasks:
            tasks[stage] = drawn[0].add_task(stage, total=total)
        drawn[0].update(tasks[stage], completed=done, total=total)

    with ExitStack() as stack:
        yield update if shown else no_progress


def _bars() -> Any:
    from rich import console, progress

    # Lines for a terminal go above the bar, and lines for a file stay in that file.
    return progress.Progress(
        *progress.Progress.get_default_columns(),
        progress.MofNCompleteColumn(),
        console=console.Console(stderr=True, soft_wrap=True),
        redirect_stdout=sys.stdout.isatty(),
    )
