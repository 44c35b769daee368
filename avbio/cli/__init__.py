"""The `avbio` command: arguments and printing only."""

import gc
import importlib
import logging
import os
import sys

import click

import avbio
from avbio.cli.printing import Exit, report_error

# Each command's module is imported only when it is run.
_COMMANDS = {
    "liveness": ("demo", "check", "explain", "phrase", "check-phrase"),
    "timeline": ("sync", "speakers"),
    "identity": ("enroll", "challenge", "verify", "identify", "compare"),
    "upkeep": ("gallery", "audit", "models"),
    "serving": ("serve",),
    "evaluation": ("evaluate",),
    "training": ("train", "train-expert", "train-digits"),
}
_MODULE_OF = {name: module for module, names in _COMMANDS.items() for name in names}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULE_OF)

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # the reader has gone, as `head` does
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return Exit.ERROR

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULE_OF:
            return None
        module = importlib.import_module(f"avbio.cli.{_MODULE_OF[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command


def _show_version(context: click.Context, _: object, asked: bool) -> None:
    if asked:
        print(f"avbio {avbio.__version__} ({avbio.simd_level()} kernels)")
        context.exit()


@click.group(cls=_Commands, context_settings={"show_default": True, "max_content_width": 100})
@click.option(
    "--version", is_flag=True, expose_value=False, callback=_show_version, help="Show the version."
)
def app() -> None:
    """Is a live person speaking, and who is it?"""


def main() -> None:
    """The status of any failure must differ from 1, which would read as "spoof"."""
    logging.basicConfig(format="avbio: %(message)s")
    try:
        status = app(prog_name="avbio", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = Exit.ERROR
    except click.Abort:
        status = Exit.INTERRUPTED
    except (avbio.AvbioError, OSError) as error:
        report_error(error)
        status = Exit.ERROR
    except Exception as error:
        report_error(f"internal error: {error!r}")
        status = Exit.ERROR
    sys.exit(status or Exit.PASSED)


def run() -> None:
    """`main`, in a process of its own, which it can tune for a quick start and end."""
    gc.set_threshold(200_000)
    os.environ["PYTHONSAFEPATH"] = "1"  # no helper process imports from the working folder
    if _MODULE_OF.get("".join(sys.argv[1:2])) != "training":
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # unused threads spin while it starts
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        main()
    finally:
        gc.freeze()
