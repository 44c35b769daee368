"""The evaluate command."""

import sys
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

import avbio
from avbio.cli.output import (
    Limit,
    Overwrite,
    Rate,
    Scheduler,
    Threads,
    cluster,
    limits_of,
    printable,
    progress_bars,
    trait_names,
)
from avbio.liveness.model import DEFAULT_FALSE_ACCEPT_RATE


class Task(Enum):
    LIVENESS = "liveness"
    IDENTITY = "identity"


def evaluate(
    task: Task,
    source: Annotated[
        str, typer.Argument(help="A folder with a sub-folder for each person, or a CSV list.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder for the scores and the report.")
    ] = Path("evaluation"),
    model: Annotated[
        list[str] | None, typer.Option(help='"default", "classic" or a file. Repeat it to compare.')
    ] = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Break the figures down by this.")
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(help="Liveness: cut genuine clips to this length.")
    ] = None,
    twins: Annotated[
        str | None, typer.Option(help="Identity: a CSV list with the columns person and twin.")
    ] = None,
    require: Annotated[
        str | None, typer.Option(help="Identity: the traits that must all pass, with commas.")
    ] = None,
    false_accept_rate: Rate = DEFAULT_FALSE_ACCEPT_RATE,
    seed: int = 0,
    limit: Limit = None,
    overwrite: Overwrite = False,
    threads: Threads = None,
    scheduler: Scheduler = None,
) -> None:
    """Measure error rates on your own recordings, write a report, and fit thresholds."""
    from avbio.evaluation.result import REPORT, check_folder
    from avbio.evaluation.tables import markdown

    is_liveness = task is Task.LIVENESS
    if (twins or require) if is_liveness else seconds is not None:
        raise avbio.InputError("--seconds is for liveness, and --twins and --require for identity")
    traits = None if require is None else trait_names(require)
    own: dict[str, Any] = (
        {"seconds": seconds} if is_liveness else {"twins": twins, "require": traits}
    )
    check_folder(output, overwrite)
    with cluster(scheduler) as executor, progress_bars(sys.stderr.isatty()) as progress:
        evaluation = (avbio.evaluate_liveness if is_liveness else avbio.evaluate_identity)(
            source,
            models=model or "default",
            by=by or (),
            false_accept_rate=false_accept_rate,
            seed=seed,
            limits=limits_of(limit),
            workers=threads,
            executor=executor,
            progress=progress,
            **own,
        )
    evaluation.write(output, overwrite=overwrite)
    for line in markdown(evaluation.summary):
        print(printable(line))
    if failures := evaluation.summary.get("not_enrolled"):
        print(f"{len(failures)} of the files could not be enrolled; the report says why.")
    print(f"Wrote {printable(output / REPORT)}, with the scores and the summary beside it")
