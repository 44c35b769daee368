"""The enroll, challenge, verify, identify and gallery commands."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import avbio
from avbio.cli import options
from avbio.cli.printing import EXIT_OF, Exit, printable
from avbio.gallery.gallery import EVERYTHING, start_gallery


def _probing(command: Any) -> Any:
    require = options.require(",".join(EVERYTHING), "The traits that must all pass, with commas.")
    for add in (
        options.as_json,
        options.timeout,
        options.limits,
        options.model,
        options.thresholds,
        options.rate,
        options.audio,
        require,
        click.argument("file"),
    ):
        command = add(command)
    return command


def _opened(path: Path, settings: dict[str, Any]) -> avbio.Gallery:
    """Takes the gallery's own settings out of `settings`, and leaves those of the call."""
    names = {"model", "thresholds", "limits", "recogniser"} & set(settings)
    return _existing(path, **{name: settings.pop(name) for name in names})


def _existing(path: Path, **settings: Any) -> avbio.Gallery:
    """A mistyped path must not become a new, empty gallery."""
    if not path.exists():
        raise avbio.MissingFileError(f"{path}: no such gallery; `avbio enroll` makes one")
    return avbio.Gallery(path, **settings)


def _show(result: avbio.IdentityResult, as_json: bool) -> None:
    if as_json:
        print(json.dumps(result.to_dict(details=False)))
    else:
        score = "" if result.score is None else f" (score {result.score:.1f})"
        print(f"{printable(result.name)}: {result.verdict}{score}. {result.message}")


@click.command()
@click.argument("path", metavar="GALLERY", type=options.PATH)
@click.argument("name")
@click.argument("files", metavar="FILE...", nargs=-1)
@click.option("--twin", help="The name of an identical twin.")
@options.flag("--add", help="Add to someone who is enrolled.")
@options.limits
def enroll(
    path: Path, name: str, files: tuple[str, ...], twin: str | None, add: bool, limits: avbio.Limits
) -> None:
    """Enrol a person from videos, voice recordings and photos. The gallery is made if need be."""
    if add:
        _existing(path, limits=limits).add(name, files, twin=twin)
    elif path.exists():
        avbio.Gallery(path, limits=limits).enroll(name, files, twin=twin)
    else:
        start_gallery(path, name, files, twin, limits=limits)
    print(f"{'Updated' if add else 'Enrolled'} {printable(name)}")


@click.command()
@click.argument("path", metavar="GALLERY", type=options.PATH)
@click.argument("name")
@click.option("--expires-in", default=120.0, help="Seconds.")
@options.recogniser
def challenge(path: Path, name: str, expires_in: float, recogniser: str | None) -> None:
    """Print the words that this person's next login must speak. Every later login needs some."""
    print(_existing(path, recogniser=recogniser).challenge(name, expires_in))


@click.command()
@click.argument("path", metavar="GALLERY", type=options.PATH)
@click.argument("name")
@_probing
@options.recogniser
def verify(path: Path, name: str, file: str, as_json: bool, **settings: Any) -> None:
    """Check that a recording is of the named person.

    Exit codes: 0 accept, 1 reject, 2 error, 3 undecided.
    """
    result = _opened(path, settings).verify(name, file, **settings)
    _show(result, as_json)
    sys.exit(EXIT_OF[result.verdict])


@click.command()
@click.argument("path", metavar="GALLERY", type=options.PATH)
@_probing
@click.option("--top", type=click.IntRange(1), default=5, help="How many people to print.")
def identify(path: Path, file: str, top: int, as_json: bool, **settings: Any) -> None:
    """Find who a recording is of, best first. The exit code is that of verify for the best."""
    ranking = _opened(path, settings).identify(file, **settings)
    for result in ranking[:top]:
        _show(result, as_json)
    if not len(ranking) and not as_json:
        print("Nobody is enrolled.")
    sys.exit(EXIT_OF[ranking[0].verdict] if len(ranking) else Exit.REFUSED)


@click.command()
@click.argument("path", metavar="GALLERY", type=options.PATH)
@click.option("--remove", metavar="NAME", help="Erase this person.")
@click.option("--forget-twins", metavar="NAME", help="Withdraw this person's twins.")
@options.as_json
def gallery(path: Path, remove: str | None, forget_twins: str | None, as_json: bool) -> None:
    """List the people in a gallery, or remove one."""
    if forget_twins is not None:
        _existing(path).forget_twins(forget_twins)
    if remove is not None:
        _existing(path).remove(remove)
        print(json.dumps({"removed": remove}) if as_json else f"Removed {printable(remove)}")
        return
    for person in _existing(path).people():
        twins = "".join(f"; twin of {twin or 'someone removed'}" for twin in person.twins)
        line = (
            f"{person.name}: {' and '.join(person.traits)} from {person.recordings} file(s){twins}"
        )
        print(json.dumps(asdict(person)) if as_json else printable(line))
