"""The train and train-expert commands."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

import avbio
from avbio.cli.output import Overwrite, Scheduler, Threads, cluster, printable, progress_bars
from avbio.files import check_output

Output = Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")]
Steps = Annotated[int | None, typer.Option(help="Steps of the networks' training.")]


class Kind(Enum):
    DEFAULT = "default"
    CLASSIC = "classic"


def train(
    folder: Annotated[
        Path, typer.Argument(help="Genuine clips, in a sub-folder for each speaker.")
    ],
    output: Output,
    kind: Annotated[Kind, typer.Option(help="The recipe.")] = Kind.DEFAULT,
    base: Annotated[str | None, typer.Option(help='Fine-tune "default" or a model file.')] = None,
    steps: Steps = None,
    seed: int = 0,
    threads: Threads = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Train a liveness model on your own clips."""
    check_output(output, overwrite)
    with cluster(scheduler) as executor, progress_bars() as progress:
        model = avbio.train_liveness(
            folder,
            kind.value,
            base=base,
            steps=steps,
            seed=seed,
            threads=threads,
            executor=executor,
            progress=progress,
        )
    model.save(output)
    print(f"Wrote {printable(output)}")


class Trait(Enum):
    VOICE = "voice"
    FACE = "face"


def train_expert(
    trait: Trait,
    folders: Annotated[list[Path], typer.Argument(help="Each has a sub-folder for each person.")],
    output: Output,
    steps: Steps = None,
    seed: int = 0,
    threads: Threads = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Train avbio's voice or face expert on your own people."""
    check_output(output, overwrite)
    with cluster(scheduler) as executor, progress_bars() as progress:
        expert = avbio.train_expert(
            trait.value,
            *folders,
            steps=steps,
            seed=seed,
            threads=threads,
            executor=executor,
            progress=progress,
        )
    expert.save(output)
    print(f"Wrote {printable(output)}")
