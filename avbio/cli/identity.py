"""The enroll, challenge, verify, identify and compare commands."""

import json
import os
import sys
from functools import partial
from typing import Any

import click

import avbio
from avbio.cli import options
from avbio.cli.printing import EXIT_OF, Exit, printable, progress_bars
from avbio.core.progress import Progress
from avbio.gallery.gallery import start_gallery
from avbio.gallery.signup import Enrolment
from avbio.gallery.store import is_url, open_store
from avbio.identity.requirements import EVERYTHING, WITHOUT_PHRASE
from avbio.media import some_sources

_REQUIRE_HELP = "The traits that must all pass, with commas."


def _probing(command: Any) -> Any:
    for add in (
        options.as_json,
        options.timeout,
        options.limits,
        options.model,
        options.thresholds,
        options.rate,
        options.audio,
        click.argument("file"),
    ):
        command = add(command)
    return command


def _opened(path: str, settings: dict[str, Any]) -> avbio.Gallery:
    """Takes the gallery's own settings out of `settings`, and leaves those of the call."""
    names = {"model", "thresholds", "limits", "recogniser"} & set(settings)
    return existing(path, **{name: settings.pop(name) for name in names})


def _exists(path: str) -> bool:
    return not open_store(path).is_new() if is_url(path) else os.path.exists(path)


def existing(path: str, **settings: Any) -> avbio.Gallery:
    """A mistyped path must not become a new, empty gallery."""
    if not _exists(path):
        name = open_store(path).name
        raise avbio.MissingFileError(f"{name}: no such gallery; `avbio enroll` makes one")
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
@click.argument("path", metavar="GALLERY")
@click.argument("name")
@click.argument("files", metavar="FILE...", nargs=-1)
@click.option("--twin", help="The name of an identical twin.")
@options.flag("--add", help="Add to someone who is enrolled.")
@options.challenge
@click.option("--id-photo", metavar="FILE", help="A photo that must show the same face.")
@options.flag("--unique", help="Refuse someone who is enrolled under another name.")
@options.experts
@options.recogniser
@options.limits
def enroll(
    path: str, name: str, files: tuple[str, ...], twin: str | None, add: bool, **settings: Any
) -> None:
    """Enrol a person from videos, voice recordings and photos. The gallery is made if need be."""
    checks = {each: settings.pop(each) for each in ("challenge", "id_photo", "unique")}
    if add and any(checks.values()):
        raise avbio.InputError("--challenge, --id-photo and --unique do not go with --add")
    if add:
        existing(path, **settings).add(name, files, twin=twin)
    elif _exists(path) or checks["challenge"] is not None:
        existing(path, **settings).enroll(name, files, twin=twin, **checks)
    else:
        request = Enrolment(name, some_sources(files), twin, id_photo=checks["id_photo"])
        start_gallery(path, request, progress=_download_bars(), **settings)
    print(f"{'Updated' if add else 'Enrolled'} {printable(name)}")


@click.command()
@click.argument("path", metavar="GALLERY")
@click.argument("name")
@click.option("--expires-in", default=120.0, help="Seconds.")
@options.language
@options.vocabulary
@options.recogniser
@options.flag("--new", help="Make the gallery if there is none, for a first sign-up.")
@options.experts
@options.flag("--json", "as_json", help="Print the phrase with its ID.")
def challenge(
    path: str, new: bool, as_json: bool, recogniser: str | None, experts: Any, **settings: Any
) -> None:
    """Print what a login, or a new name's sign-up, must say. Every later login needs a phrase."""
    opening = partial(avbio.Gallery, progress=_download_bars()) if new else existing
    phrase = opening(path, recogniser=recogniser, experts=experts).challenge(**settings)
    print(json.dumps({"phrase": phrase, "id": phrase.id}) if as_json else phrase)


@click.command()
@click.argument("path", metavar="GALLERY")
@click.argument("name")
@_probing
@options.require(",".join(EVERYTHING), _REQUIRE_HELP)
@options.challenge
@options.recogniser
def verify(path: str, name: str, file: str, as_json: bool, **settings: Any) -> None:
    """Check that a recording is of the named person.

    Exit codes: 0 accept, 1 reject, 2 error, 3 undecided.
    """
    result = _opened(path, settings).verify(name, file, **settings)
    _show(result, as_json)
    sys.exit(EXIT_OF[result.verdict])


@click.command()
@click.argument("path", metavar="GALLERY")
@_probing
@options.require(",".join(WITHOUT_PHRASE), _REQUIRE_HELP)
@click.option("--top", type=click.IntRange(1), default=5, help="How many people to print.")
def identify(path: str, file: str, top: int, as_json: bool, **settings: Any) -> None:
    """Find who a recording is of, best first. The exit code is that of verify for the best."""
    ranking = _opened(path, settings).identify(file, **settings)
    for result in ranking[:top]:
        _show(result, as_json)
    if not len(ranking) and not as_json:
        print("Nobody is enrolled.")
    sys.exit(EXIT_OF[ranking[0].verdict] if len(ranking) else Exit.REFUSED)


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
