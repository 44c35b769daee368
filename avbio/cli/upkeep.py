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
from avbio.gallery.store import open_store
from avbio.weights.pretrained import FOLDER_VARIABLE


@click.command()
@click.argument("path", metavar="GALLERY")
@click.option("--remove", metavar="NAME", help="Erase this person.")
@click.option("--forget-twins", metavar="NAME", help="Withdraw this person's twins.")
@options.flag("--upgrade", help="Add the pretrained experts.")
@click.option("--unlock", metavar="NAME", help="End this person's lock.")
@click.option("--copy-to", metavar="GALLERY", help="Copy it all to a new file or database.")
@options.as_json
def gallery(
    path: str,
    remove: str | None,
    forget_twins: str | None,
    upgrade: bool,
    unlock: str | None,
    copy_to: str | None,
    as_json: bool,
) -> None:
    """List a gallery's people, remove or unlock one, upgrade its experts, or copy it.

    GALLERY is a file, or an address such as postgresql://host/db.
    """
    opened = existing(path)
    if unlock is not None:
        opened.unlock(unlock)
        print(json.dumps({"unlocked": unlock}) if as_json else f"Unlocked {printable(unlock)}")
    if upgrade:
        opened.upgrade()
    if forget_twins is not None:
        opened.forget_twins(forget_twins)
    if remove is not None:
        opened.remove(remove)
        print(json.dumps({"removed": remove}) if as_json else f"Removed {printable(remove)}")
    if copy_to is not None:
        opened.copy_to(copy_to)
        name = open_store(copy_to).name
        print(json.dumps({"copied_to": name}) if as_json else f"Copied to {printable(name)}")
    for person in opened.people() if (unlock, remove, copy_to) == (None,) * 3 else ():
        twins = "".join(f"; twin of {twin or 'someone removed'}" for twin in person.twins)
        traits, outdated = " and ".join(person.traits), " and ".join(person.outdated)
        line = f"{person.name}: {traits} from {person.recordings} file(s){twins}"
        line += f"; {outdated} not yet upgraded" if outdated else ""
        print(json.dumps(asdict(person)) if as_json else printable(line))


@click.command()
@click.argument("path", metavar="GALLERY")
@click.argument("name", required=False)
@click.option("--since", type=click.DateTime(), help="A local date, or date and time.")
@click.option("--keep-days", type=float, help="First set how long entries are kept.")
@options.flag("--csv", "as_csv", help="Print CSV, and not one JSON object a line.")
def audit(
    path: str, name: str | None, since: datetime | None, keep_days: float | None, as_csv: bool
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
