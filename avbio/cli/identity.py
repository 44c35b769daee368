"""The enroll, challenge, verify, identify, compare, gallery and models commands."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import avbio
from avbio.cli import options
from avbio.cli.printing import EXIT_OF, Exit, printable, progress_bars
from avbio.core.progress import Progress
from avbio.gallery.gallery import EVERYTHING, start_gallery
from avbio.weights.pretrained import FOLDER_VARIABLE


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
    return avbio.Gallery(path, progress=_download_bars(), **settings)


def _download_bars() -> Progress:
    return click.get_current_context().with_resource(progress_bars())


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
@options.experts
@options.limits
def enroll(
    path: Path, name: str, files: tuple[str, ...], twin: str | None, add: bool, **settings: Any
) -> None:
    """Enrol a person from videos, voice recordings and photos. The gallery is made if need be."""
    if add:
        _existing(path, **settings).add(name, files, twin=twin)
    elif path.exists():
        _existing(path, **settings).enroll(name, files, twin=twin)
    else:
        start_gallery(path, name, files, twin, progress=_download_bars(), **settings)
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
@options.flag("--upgrade", help="Add the pretrained experts.")
@options.as_json
def gallery(
    path: Path, remove: str | None, forget_twins: str | None, upgrade: bool, as_json: bool
) -> None:
    """List the people in a gallery, remove one, or upgrade its experts."""
    if upgrade:
        _existing(path).upgrade()
    if forget_twins is not None:
        _existing(path).forget_twins(forget_twins)
    if remove is not None:
        _existing(path).remove(remove)
        print(json.dumps({"removed": remove}) if as_json else f"Removed {printable(remove)}")
        return
    for person in _existing(path).people():
        twins = "".join(f"; twin of {twin or 'someone removed'}" for twin in person.twins)
        traits, outdated = " and ".join(person.traits), " and ".join(person.outdated)
        line = f"{person.name}: {traits} from {person.recordings} file(s){twins}"
        line += f"; {outdated} not yet upgraded" if outdated else ""
        print(json.dumps(asdict(person)) if as_json else printable(line))


@click.command()
@click.argument("first")
@click.argument("second")
@options.require(None, "voice, face or both; by default all that both files can show.")
@options.experts
@options.rate
@options.limits
@options.timeout
@options.as_json
def compare(as_json: bool, **settings: Any) -> None:
    """Check that two recordings are of one person, such as a selfie and an ID card.

    The exit codes are those of verify.
    """
    result = avbio.compare(progress=_download_bars(), **settings)
    _show(result, as_json)
    sys.exit(EXIT_OF[result.verdict])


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
