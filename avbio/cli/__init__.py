"""The `avbio` command: arguments and printing only."""

import logging
import sys
from typing import Annotated

import typer

from avbio import __version__, simd_level
from avbio.cli import evaluation, identity, liveness, training
from avbio.cli.output import Exit, report_error
from avbio.errors import AvbioError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    liveness.demo,
    liveness.check,
    liveness.explain,
    liveness.phrase,
    liveness.sync,
    identity.enroll,
    identity.challenge,
    identity.verify,
    identity.identify,
    identity.gallery,
    evaluation.evaluate,
    training.train,
    training.train_expert,
):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"avbio {__version__} ({simd_level()} kernels)")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Is a live person speaking, and who is it?"""


def main() -> None:
    logging.basicConfig(format="avbio: %(message)s")
    try:
        app(prog_name="avbio")
    except AvbioError as error:
        report_error(error)
        sys.exit(Exit.ERROR)
    except Exception:  # Python's own status for this is 1, which would read as "spoof"
        logging.exception("internal error")
        sys.exit(Exit.ERROR)
