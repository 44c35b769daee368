"""The enroll, challenge, verify, identify and gallery commands."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import avbio
from avbio.cli.output import (
    EXIT_OF,
    Audio,
    Exit,
    Fitted,
    Json,
    Limit,
    Model,
    Rate,
    Recogniser,
    Timeout,
    limits_of,
    printable,
    trait_names,
)
from avbio.identity.gallery import EVERYTHING
from avbio.liveness.model import DEFAULT_FALSE_ACCEPT_RATE

GalleryPath = Annotated[Path, typer.Argument(metavar="GALLERY", help="The gallery file.")]
Probe = Annotated[str, typer.Argument(metavar="FILE", help="A video, voice recording or photo.")]
Require = Annotated[str, typer.Option(help="The traits that must all pass, with commas between.")]
_EVERYTHING = ",".join(EVERYTHING)


def _existing(path: Path, **options: Any) -> "avbio.Gallery":
    """A mistyped path must not become a new, empty gallery."""
    if not path.exists():
        raise avbio.MissingFileError(f"{path}: no such gallery; `avbio enroll` makes one")
    return avbio.Gallery(path, **options)


def _show(result: avbio.IdentityResult, as_json: bool) -> None:
    if as_json:
        print(json.dumps(result.to_dict(details=False)))
    else:
        score = "" if result.score is None else f" (score {result.score:.1f})"
        print(f"{printable(result.name)}: {result.verdict}{score}. {result.message}")


def enroll(
    gallery: GalleryPath,
    name: str,
    files: Annotated[
        list[str] | None,
        typer.Argument(metavar="FILE...", help="Videos, voice recordings and photos."),
    ] = None,
    twin: Annotated[str | None, typer.Option(help="The name of an identical twin.")] = None,
    add: Annotated[bool, typer.Option("--add", help="Add to someone who is enrolled.")] = False,
    limit: Limit = None,
) -> None:
    """Enrol a person. The gallery file is made if it does not exist."""
    limits, sources = limits_of(limit), files or []
    if add:
        _existing(gallery, limits=limits).add(name, sources, twin=twin)
    else:
        if not gallery.exists():  # so that a failure leaves no file
            avbio.Gallery(limits=limits).enroll(name, sources, twin=twin)
        avbio.Gallery(gallery, limits=limits).enroll(name, sources, twin=twin)
    print(f"{'Updated' if add else 'Enrolled'} {printable(name)}")


def challenge(
    gallery: GalleryPath,
    name: str,
    expires_in: Annotated[float, typer.Option(help="Seconds.")] = 120,
    recogniser: Recogniser = None,
) -> None:
    """Print the words that this person's next login must speak. Every later login needs some."""
    print(_existing(gallery, recogniser=recogniser).challenge(name, expires_in))


def verify(
    gallery: GalleryPath,
    name: str,
    file: Probe,
    require: Require = _EVERYTHING,
    audio: Audio = None,
    false_accept_rate: Rate = DEFAULT_FALSE_ACCEPT_RATE,
    thresholds: Fitted = None,
    model: Model = "default",
    limit: Limit = None,
    timeout: Timeout = None,
    recogniser: Recogniser = None,
    as_json: Json = False,
) -> None:
    """Check that a recording is of the named person.

    Exit codes: 0 accept, 1 reject, 2 error, 3 undecided.
    """
    result = _existing(
        gallery, model=model, thresholds=thresholds, limits=limits_of(limit), recogniser=recogniser
    ).verify(
        name,
        file,
        require=trait_names(require),
        audio=audio,
        false_accept_rate=false_accept_rate,
        timeout=timeout,
    )
    _show(result, as_json)
    raise typer.Exit(EXIT_OF[result.verdict])


def identify(
    gallery: GalleryPath,
    file: Probe,
    require: Require = _EVERYTHING,
    audio: Audio = None,
    false_accept_rate: Rate = DEFAULT_FALSE_ACCEPT_RATE,
    thresholds: Fitted = None,
    model: Model = "default",
    limit: Limit = None,
    timeout: Timeout = None,
    top: Annotated[int, typer.Option(min=1, help="How many people to print.")] = 5,
    as_json: Json = False,
) -> None:
    """Find who a recording is of, best first. The exit code is that of verify for the best."""
    ranking = _existing(
        gallery, model=model, thresholds=thresholds, limits=limits_of(limit)
    ).identify(
        file,
        require=trait_names(require),
        audio=audio,
        false_accept_rate=false_accept_rate,
        timeout=timeout,
    )
    for result in ranking[:top]:
        _show(result, as_json)
    if not len(ranking) and not as_json:
        print("Nobody is enrolled.")
    raise typer.Exit(EXIT_OF[ranking[0].verdict] if len(ranking) else Exit.REFUSED)


def gallery(
    path: GalleryPath,
    remove: Annotated[str | None, typer.Option(metavar="NAME", help="Erase this person.")] = None,
    forget_twins: Annotated[
        str | None, typer.Option(metavar="NAME", help="Withdraw this person's twins.")
    ] = None,
    as_json: Json = False,
) -> None:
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
