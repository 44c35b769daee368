"""Find the recordings below a folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from avbio.core.errors import FileAccessError, MissingFileError
from avbio.core.files import StrPath

# Notes, lists and results that are kept beside recordings. Any other file is tried.
_SIDECARS = {
    ".txt", ".md", ".log", ".csv", ".tsv", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".html",
    ".pdf", ".xlsx", ".srt", ".vtt", ".xmp", ".aae", ".db", ".ini", ".npz",
}  # fmt: skip


def _below(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise FileAccessError(f"{folder} cannot be listed: {error.strerror}") from None
    for path in paths:
        if path.name.startswith("."):
            continue
        if not path.is_dir():
            # A pipe would block for ever. A broken link is kept, so that it is reported.
            is_sidecar = path.suffix.lower() in _SIDECARS or path.stem.endswith(".explained")
            if not is_sidecar and (path.is_file() or not path.exists()):
                yield path
        elif (real := path.resolve()) not in ancestors:
            yield from _below(path, ancestors | {real})


def recordings_below(folder: StrPath) -> list[Path]:
    """In order of name, through links, without hidden files and sidecars."""
    if not os.path.isdir(folder):
        raise MissingFileError(f"{folder}: no such folder")
    return list(_below(Path(folder), frozenset([Path(folder).resolve()])))


def files_by_person(folder: StrPath) -> list[tuple[str, Path]]:
    """Each recording with its person: the folder that it lies in. A file directly in `folder` is
    a person of its own."""
    names = ((path.relative_to(folder), path) for path in recordings_below(folder))
    return [((name.parent if name.parent.parts else name).as_posix(), path) for name, path in names]
