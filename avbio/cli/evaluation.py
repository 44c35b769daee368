"""The evaluate command."""

import sys
from pathlib import Path
from typing import Any

import click

import avbio
from avbio.cli import options
from avbio.cli.printing import printable, progress_bars
from avbio.evaluation.result import REPORT, check_folder
from avbio.evaluation.tables import markdown

_OTHER_TASKS_OPTIONS = {"liveness": ("twins", "require", "experts"), "identity": ("seconds",)}


@click.command()
@click.argument("task", type=click.Choice(["liveness", "identity"]))
@click.argument("source", metavar="FOLDER_OR_LIST")
@click.option(
    "--output", "-o", type=options.PATH, default="evaluation", help="The folder for the results."
)
@click.option(
    "--model",
    "models",
    multiple=True,
    default=["default"],
    help='"default", "classic", "bundled" or a file. Repeat it to compare.',
)
@click.option("--by", metavar="COLUMN", multiple=True, help="Break the figures down by this.")
@click.option("--person-depth", default=1, help="Levels of sub-folders that name a person.")
@click.option("--seconds", type=float, help="Liveness: cut genuine clips to this length.")
@click.option("--twins", metavar="LIST", help="Identity: a CSV with the columns person and twin.")
@options.require(None, "Identity: the traits that must all pass, with commas.")
@options.experts
@options.rate
@options.seed
@options.limits
@options.overwrite
@options.threads
@options.scheduler
def evaluate(
    task: str,
    output: Path,
    overwrite: bool,
    threads: int | None,
    scheduler: str | None,
    **settings: Any,
) -> None:
    """Measure error rates on your own recordings, write a report, and fit thresholds.

    A folder has a sub-folder for each person. A list is a CSV file with the columns file and
    label (liveness), or file and person (identity).
    """
    for name in _OTHER_TASKS_OPTIONS[task]:
        if settings.pop(name) is not None:
            raise avbio.InputError(f"--{name} does not apply to {task}")
    check_folder(output, overwrite)
    measure = avbio.evaluate_liveness if task == "liveness" else avbio.evaluate_identity
    with options.cluster(scheduler) as executor, progress_bars(sys.stderr.isatty()) as progress:
        evaluation = measure(workers=threads, executor=executor, progress=progress, **settings)
    evaluation.write(output, overwrite=overwrite)
    for line in markdown(evaluation.summary):
        print(printable(line))
    if failures := evaluation.summary.get("not_enrolled"):
        print(f"{len(failures)} of the files could not be enrolled; the report says why.")
    print(f"Wrote {printable(output / REPORT)}, with the scores and the summary beside it")
