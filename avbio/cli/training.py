"""The train, train-expert and train-digits commands."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

import avbio
from avbio.cli import options
from avbio.cli.printing import printable, progress_bars
from avbio.core.files import check_output


def _training(command: Any) -> Any:
    steps = click.option("--steps", type=int, help="Steps of the networks' training.")
    output = click.option(
        "--output", "-o", type=options.PATH, required=True, help="The model file to write."
    )
    for add in (options.overwrite, options.threads, options.seed, steps, output):
        command = add(command)
    return command


def _run(
    recipe: Callable[..., Any],
    output: Path,
    overwrite: bool,
    scheduler: str | None = None,
    **settings: Any,
) -> None:
    check_output(output, overwrite)
    with options.cluster(scheduler) as executor, progress_bars() as progress:
        settings |= {} if executor is None else {"executor": executor}
        recipe(progress=progress, **settings).save(output)
    print(f"Wrote {printable(output)}")


@click.command()
@click.argument("folder")
@click.option(
    "--kind", type=click.Choice(["default", "classic"]), default="default", help="The recipe."
)
@click.option("--base", help='Fine-tune "default" or a model file.')
@options.scheduler
@_training
def train(**settings: Any) -> None:
    """Train a liveness model on genuine clips, in a sub-folder for each speaker."""
    _run(avbio.train_liveness, **settings)


@click.command("train-expert")
@click.argument("trait", type=click.Choice(["voice", "face"]))
@click.argument("folders", nargs=-1, required=True)
@options.scheduler
@_training
def train_expert(trait: Any, folders: tuple[str, ...], **settings: Any) -> None:
    """Train avbio's voice or face expert on folders that have a sub-folder for each person."""
    _run(partial(avbio.train_expert, trait, *folders), **settings)


@click.command("train-digits")
@click.argument("table")
@click.option("--language", default="en", help="Its code.")
@click.option("--digits", help="Their ten names, from 0 to 9, if avbio does not know them.")
@_training
def train_digits(**settings: Any) -> None:
    """Train the recogniser of digit phrases on a table with the columns file and words."""
    _run(avbio.train_digits, **settings)
