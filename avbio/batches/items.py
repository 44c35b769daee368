"""A batch's recordings, in a form that a worker can open."""

import os
from collections.abc import Iterable, Iterator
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
