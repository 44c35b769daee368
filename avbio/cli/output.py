"""Exit codes, and the options and printing that commands share."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Annotated, Any

import typer

import avbio
from avbio.errors import WorkerError
from avbio.extras import require_extra
from avbio.progress import Progress, no_progress

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
Audio = Annotated[str | None, typer.Option(help="A separate soundtrack.")]
Model = Annotated[str, typer.Option(help='"default", "classic" or a model file.')]
Recogniser = Annotated[
    str | None, typer.Option(help="A speech model's name or folder, for phrases.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the output if it exists.")]
Threads = Annotated[int | None, typer.Option(min=1, help="The most to use. [default: all cores]")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")]
Fitted = Annotated[
    list[str] | None,
    typer.Option("--thresholds", metavar="FILE", help="Thresholds that `avbio evaluate` fitted."),
]
Rate = Annotated[float, typer.Option(help="The share of dubs or impostors that may pass.")]
Timeout = Annotated[float | None, typer.Option(help="Give up on a file after this many seconds.")]
Limit = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=VALUE", help="Change a limit, such as max_seconds=600."),
]

_CONNECT_SECONDS = 10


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


def limits_of(changes: list[str] | None) -> "avbio.Limits":
    pairs = (change.lower().replace("-", "_").partition("=") for change in changes or ())
    try:
        values: dict[str, Any] = {name.strip(): float(value) for name, _, value in pairs}
        return avbio.Limits(**values)
    except (TypeError, ValueError):
        names = ", ".join(vars(avbio.Limits()))
        raise avbio.InputError(f"--limit takes one of {names}, =, and a positive number") from None


def trait_names(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


@contextmanager
def progress_bars(shown: bool = True) -> Iterator[Progress]:
    """A bar for each stage, on standard error."""
    if not shown:
        yield no_progress
        return
    from rich import console, progress

    columns = *progress.Progress.get_default_columns(), progress.MofNCompleteColumn()
    # Lines for a terminal go above the bar, and lines for a file stay in that file.
    with progress.Progress(
        *columns,
        console=console.Console(stderr=True, soft_wrap=True),
        redirect_stdout=sys.stdout.isatty(),
    ) as bars:
        tasks: dict[str, progress.TaskID] = {}

        def update(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage, total=total)
            bars.update(tasks[stage], completed=done, total=total)

        yield update


@contextmanager
def cluster(scheduler: str | None) -> Iterator[Any]:
    """A client of the Dask scheduler at that address, or None without one."""
    if scheduler is None:
        yield None
        return
    require_extra("dask", "distributed")
    from distributed import Client

    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WorkerError(f"no Dask scheduler answers at {scheduler}: {error}") from None
    with client:
        yield client
