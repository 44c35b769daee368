"""Match an earlier run's lines with the recordings of this one."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

from avbio.batches.stamps import Stamp

Folder = tuple[str, ...]
# A recording in memory is named by its number in the run, which says nothing of another run.
_NUMBERED = re.compile(r"#\d+")


class Named(NamedTuple):
    file: str
    stamp: Stamp


def _moved_folders(gone: Sequence[Named], present: Sequence[Named]) -> dict[Folder, Folder]:
    """Where each folder is now, as shown by an unchanged file that has moved with it."""
    unchanged, moves = defaultdict(list), dict[Folder, Folder]()
    for each in present:
        unchanged[each.stamp.state, PurePath(each.file).name].append(PurePath(each.file).parts)
    for each in gone:
        old = PurePath(each.file).parts
        for new in unchanged[each.stamp.state, PurePath(each.file).name][:1]:
            for depth in range(1, min(len(old), len(new)) + 1):
                if old[-depth] != new[-depth]:
                    break
                moves[old[:-depth]] = new[:-depth]
    return moves


def successors(earlier: Sequence[Named], present: Sequence[Named]) -> list[int | None]:
    """For each earlier line, the present recording that it is about, if there is one: in the same
    place, of the same name, or in a folder that has moved."""
    places = {each.stamp.place: number for number, each in enumerate(present)}
    names = {
        PurePath(e.file).parts: n for n, e in enumerate(present) if not _NUMBERED.fullmatch(e.file)
    }
    found = [places.get(e.stamp.place, names.get(PurePath(e.file).parts)) for e in earlier]
    gone = [n for n, e in enumerate(earlier) if found[n] is None and not os.path.lexists(e.file)]
    moves = _moved_folders([earlier[number] for number in gone], present)
    for number in gone:
        parts = PurePath(earlier[number].file).parts
        if cuts := [cut for cut in range(len(parts)) if parts[:cut] in moves]:
            found[number] = names.get(moves[parts[: cuts[-1]]] + parts[cuts[-1] :])
    return found
