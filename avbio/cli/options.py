"""The options that commands share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import avbio
from avbio.core.extras import require_extra
from avbio.stats.calibration import DEFAULT_FALSE_ACCEPT_RATE

PATH = click.Path(path_type=Path, readable=False)
_CONNECT_SECONDS = 10


def flag(*names: str, help: str) -> Callable[[Any], Any]:
    return click.option(*names, is_flag=True, show_default=False, help=help)


def limits_over(defaults: "avbio.Limits | None") -> Callable[[Any], Any]:
    def changed(_: object, __: object, changes: tuple[str, ...]) -> "avbio.Limits":
        pairs = (change.lower().replace("-", "_").partition("=") for change in changes)
        try:
            values: dict[str, Any] = {name.strip(): float(value) for name, _, value in pairs}
            return replace(defaults or avbio.Limits(), **values)
        except (TypeError, ValueError):
            names = ", ".join(vars(avbio.Limits()))
            raise click.BadParameter(f"give one of {names}, then = and a positive number") from None

    return click.option(
        "--limit",
        "limits",
        metavar="NAME=VALUE",
        multiple=True,
        callback=changed,
        help="Change a limit, such as max_seconds=600.",
    )


def _words(_: object, __: object, text: str | None) -> list[str] | str | None:
    if text is None or text.lower() == "english":
        return text and "english"
    return text.replace(",", " ").split()


def require(default: str | None, help: str) -> Callable[[Any], Any]:
    def names(_: object, __: object, text: str | None) -> list[str] | None:
        return None if text is None else text.lower().replace(",", " ").split()

    return click.option("--require", default=default, callback=names, help=help)


as_json = flag("--json", "as_json", help="Print one JSON object a line.")
overwrite = flag("--overwrite", help="Replace the output if it exists.")
audio = click.option("--audio", metavar="FILE", help="A separate soundtrack.")
model = click.option("--model", default="default", help='"default", "classic" or a model file.')
recogniser = click.option("--recogniser", help="For phrases: a speech model's name or path.")
language = click.option("--language", help="The code of the phrase's language, such as es.")
vocabulary = click.option(
    "--vocabulary",
    "words",
    callback=_words,
    help='Draw from these words, with commas, or from "english" ones, in place of digits.',
)
challenge = click.option("--challenge", metavar="ID", help="By default the name's newest.")
experts = click.option(
    "--experts",
    type=click.Choice(["pretrained", "bundled"]),
    help="For identity: pretrained, by default, or bundled, which needs no download.",
)
seed = click.option("--seed", default=0, help="For whatever is drawn at random.")
threads = click.option(
    "--threads", "--workers", type=click.IntRange(1), help="The cores to use; by default all."
)
scheduler = click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
rate = click.option(
    "--false-accept-rate",
    default=DEFAULT_FALSE_ACCEPT_RATE,
    help="The share of dubs or impostors that may pass.",
)
thresholds = click.option(
    "--thresholds", metavar="FILE", multiple=True, help="Thresholds that `avbio evaluate` fitted."
)
timeout = click.option("--timeout", type=float, help="Give up on a file after this many seconds.")
limits = limits_over(None)


@contextmanager
def cluster(address: str | None) -> Iterator[Any]:
    """A client of the Dask scheduler at that address, or None without one."""
    if address is None:
        yield None
        return
    require_extra("dask", "distributed")
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise avbio.WorkerError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        yield client
