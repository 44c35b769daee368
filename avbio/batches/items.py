"""A batch's recordings, in a form that a worker can open and a later run can recognise."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from avbio.core.errors import InputError
from avbio.core.folders import recordings_below
from avbio.media import Recording, Source, sources_in
from avbio.media.container import FileSource, open_binary


class Item(NamedTuple):
    name: str
    source: Source  # a path is absolute, since a worker may have another working folder


def contents(source: FileSource) -> bytes:
    with open_binary(source) as file:
        return file.read()


def portable_source(source: Source) -> Source:
    if isinstance(source, str | os.PathLike):
        return os.path.join(os.getcwd(), source)
    if isinstance(source, bytes | Recording):
        return source
    return contents(source)


def can_move(source: Source) -> bool:
    """Whether another process can read it: not a pipe, nor frames from a generator."""
    if isinstance(source, str):
        own = source.startswith(("/dev/stdin", "/dev/fd/", "/proc/self/"))
        return not own and (os.path.isfile(source) or not os.path.exists(source))
    return not isinstance(source, Recording) or not isinstance(source.frames, Iterator)


def batch_items(recordings: Source | Iterable[Source]) -> list[Item]:
    """Folders are searched. A recording that is not a path is named by its place, as "#3"."""
    items: list[Item] = []
    for source in sources_in(recordings):
        if not isinstance(source, str | os.PathLike):
            items.append(Item(f"#{len(items)}", portable_source(source)))
        elif not (paths := recordings_below(source) if os.path.isdir(source) else [source]):
            raise InputError(f"{source} holds no recordings")
        else:
            items += [Item(os.fspath(path), portable_source(path)) for path in paths]
    return items


def hashed(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:16]


def _real(path: str) -> str:
    return path if "\0" in path else os.path.realpath(path)


def file_stamp(source: Source | None) -> str:
    """Hashes of where it is, and of its state. Arrays and pipes never pass for an earlier run's."""
    if isinstance(source, str) and can_move(source):
        with suppress(OSError, ValueError):
            status = os.stat(source)
            return f"{hashed(_real(source))}-{hashed(status.st_size, status.st_mtime_ns)}"
    if isinstance(source, bytes | None):
        return f"{hashed(hashlib.sha256(source or b'').digest())}-0"
    place = _real(source) if isinstance(source, str) else os.urandom(8)
    return f"{hashed(place)}-{os.urandom(8).hex()}"
