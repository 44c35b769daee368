"""The gallery, audit and models commands."""

import json
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

import click

import avbio
from avbio.cli import options
from avbio.cli.identity import existing
from avbio.cli.printing import printable, progress_bars
from avbio.gallery.audit import lines
from avbio.weights.pretrained import FOLDER_VARIABLE


@click.command()
@click.argument("path", metavar="GALLERY", type=options.PATH)
@click.option("--remove", metavar="NAME", help="Erase this person.")
@click.option("--forget-twins", metavar="NAME", help="Withdraw this person's twins.")
@options.flag("--upgrade", help="Add the pretrained experts.")
@click.option("--unlock", metavar="NAME", help="End this person's lock.")
@options.as_json
def gallery(
    path: Path,
    remove: str | None,
    forget_twins: str | None,
    upgrade: bool,
    unlock: str | None,
    as_json: bool,
) -> None:
    """List the people in a gallery, remove or unlock one, or upgrade its experts."""
    if unlock is not None:
        existing(path).unlock(unlock)
        print(json.dumps({"unlocked": unlock}) if as_json else f"Unlocked {printable(unlock)}")
    if upgrade:
        existing(path).upgrade()
    if forget_twins is not None:
        existing(path).forget_twins(forget_twins)
    if remove is not None:
        existing(path).remove(remove)
        print(json.dumps({"removed": remove}) if as_json else f"Removed {printable(remove)}")
        return
    for person in existing(path).people() if unlock is None else ():
        twins = "".join(f"; twin of {twin or 'someone removed'}" for twin in person.twins)
        traits, outdated = " and ".join(person.traits), " and ".join(person.outdated)
        line = f"{person.name}: {traits} from {person.recordings} file(s){twins}"
        line += f"; {outdated} not yet upgraded" if outdated else ""
        print(json.dumps(asdict(person)) if as_json else printable(line))


@click.command()
@click.argument("path", metavar="GALLERY", type=options.PATH)
@click.argument("name", required=False)
@click.option("--since", type=click.DateTime(), help="A local date, or date and time.")
@click.option("--keep-days", type=float, help="First set how long entries are kept.")
@options.flag("--csv", "as_csv", help="Print CSV, and not one JSON object a line.")
def audit(
    path: Path, name: str | None, since: datetime | None, keep_days: float | None, as_csv: bool
) -> None:
    """Print the audit trail, oldest first: everyone's, or one person's."""
    opened = existing(path)
    if keep_days is not None:
        opened.keep_audit(keep_days)
    print("".join(lines(opened.audit(name, since=since), as_csv)), end="")


@click.group()
def models() -> None:
    """The pretrained networks."""


@models.command()
@click.argument("folder", type=options.PATH, required=False, envvar=FOLDER_VARIABLE)
def download(folder: Path | None) -> None:
    """Fetch and check them now. With a FOLDER, or AVBIO_MODELS, also copy them there."""
    with progress_bars() as progress:
        avbio.download_models(folder, progress=progress)
    where = f"{folder}; set {FOLDER_VARIABLE} to it" if folder else "Hugging Face's cache"
    print(f"The networks are in {printable(where)}")
