"""The recordings to evaluate on, from a folder or from a user's list."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from avbio.core.arrays import positive_integer
from avbio.core.errors import InputError
from avbio.core.files import StrPath
from avbio.core.folders import recordings_below
from avbio.evaluation.labels import GENUINE, meaning
from avbio.evaluation.sheets import Row, composed, folded, read_sheet

_COLUMNS = {
    "file": (
        "path",
        "filename",
        "file name",
        "file path",
        "filepath",
        "video",
        "clip",
        "recording",
    ),
    "person": ("speaker", "subject", "identity", "person id", "speaker id", "subject id", "name"),
    "label": ("kind", "class", "type", "truth"),
    "audio": ("sound", "soundtrack"),
    "twin": ("twin of", "sibling"),
    "role": ("use",),
}
_ATTACK_FOLDERS = {f"{word}{s}" for word in ("spoof", "fake", "attack", "dub") for s in ("", "s")}
_ROLES = {
    **dict.fromkeys(("enrol", "enroll", "enrolment", "enrollment", "gallery"), "enrol"),
    **dict.fromkeys(("probe", "test"), "probe"),
}


@dataclass(frozen=True, eq=False)
class ListedFile:
    name: str  # as the user knows it
    path: Path  # absolute
    person: str
    label: str = GENUINE
    audio: Path | None = None
    role: str = ""  # "enrol" or "probe", if the list says
    columns: Mapping[str, str] = field(default_factory=dict)


def listed_path(row: Row, column: str, base: Path) -> Path:
    """Lists travel between systems, which differ in their slashes and in how they spell accents."""
    text = row.needed(column)
    slashed = text.replace("\\", "/")
    for spelling in (text, *(unicodedata.normalize(form, slashed) for form in ("NFC", "NFD"))):
        if os.path.isfile(base / spelling):
            return (base / spelling).resolve()
    raise row.error(f"there is no file {text!r}; paths start from the list's own folder")


def _label(row: Row) -> str:
    if (label := meaning(folded(row.needed("label")))) is None:
        raise row.error(
            f'the label {row.cells["label"]!r} is unclear; write "genuine", or the kind of attack'
        )
    return label


def _role(row: Row) -> str:
    if "role" not in row.cells:
        return ""
    if (role := _ROLES.get(folded(row.needed("role")))) is None:
        raise row.error(f'the role must be "enrol" or "probe"; got {row.cells["role"]!r}')
    return role


def _caseless(text: str) -> str:
    return " ".join(composed(text.casefold()).split())


def _from_list(path: StrPath, required: tuple[str, ...]) -> list[ListedFile]:
    rows, base = read_sheet(path, _COLUMNS, required), Path(path).absolute().parent
    spellings: defaultdict[str, dict[str, str]] = defaultdict(dict)
    entries: dict[tuple[Path, Path | None], tuple[ListedFile, Row]] = {}
    for row in rows:
        # "iPhone" and "iphone" are one device, under the spelling that came first.
        columns = {
            name: spellings[name].setdefault(_caseless(value), composed(value))
            for name, value in row.cells.items()
            if name not in ("file", "audio")
        }
        file, is_liveness = listed_path(row, "file", base), "label" in required
        audio = listed_path(row, "audio", base) if is_liveness and row.cells.get("audio") else None
        if "person" in row.cells:
            row.needed("person")
        name = row.cells["file"].replace("\\", "/")
        entry = ListedFile(
            name=name,
            path=file,
            person=columns.pop("person", name),
            label=_label(row) if is_liveness else GENUINE,
            audio=audio,
            role="" if is_liveness else _role(row),
            columns={k: v for k, v in columns.items() if k != ("label" if is_liveness else "role")}
            | ({"audio": row.cells["audio"]} if audio else {}),
        )
        if (file, audio) in entries:
            line = entries[file, audio][1].place.rpartition(", ")[2]
            raise row.error(f"{name!r} is already on {line}")
        entries[file, audio] = entry, row
    return [entry for entry, _ in entries.values()]


def read_entries(source: StrPath, task: str, person_depth: int = 1) -> list[ListedFile]:
    """In a folder, the first `person_depth` folders of a file's path name its person."""
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"an evaluation needs the path of a folder or a list; got {source!r}")
    if not os.path.isdir(source):
        return _from_list(source, ("file", "label" if task == "liveness" else "person"))
    depth, entries = positive_integer(person_depth, "person_depth"), []
    for path in recordings_below(source):
        name = path.relative_to(source)
        if labels := [part for part in name.parent.parts if folded(part) in _ATTACK_FOLDERS]:
            raise InputError(
                f"every clip in a folder is taken as genuine, but {source} has one named "
                f"{labels[0]!r}; give a CSV list with the columns file and label"
            )
        person = composed("/".join(name.parent.parts[:depth]) or name.name)
        entries.append(ListedFile(name.as_posix(), path.absolute(), person))
    if not entries:
        raise InputError(f"{source} holds no recordings")
    return entries


TwinsChoice = StrPath | Iterable[tuple[str, str]] | None


def read_twins(choice: TwinsChoice, entries: list[ListedFile]) -> set[tuple[str, str]]:
    """Each pair both ways round: those that are given, and those in the list's "twin" column."""
    pairs = [(f"the row of {e.name}", e.person, e.columns.get("twin", "")) for e in entries]
    if isinstance(choice, str | os.PathLike):
        rows = read_sheet(choice, _COLUMNS, ("person", "twin"))
        pairs += [(row.place, row.needed("person"), row.cells["twin"]) for row in rows]
    else:
        for pair in choice or ():
            if isinstance(pair, str) or len(pair) != 2:
                raise InputError(f"twins must be pairs of names, or a list's path; got {pair!r}")
            pairs.append(("twins", str(pair[0]), str(pair[1])))
    people = {_caseless(e.person): e.person for e in entries} | {
        e.person: e.person for e in entries
    }
    twins = set()
    for place, *names in (pair for pair in pairs if pair[2]):
        first, second = (
            people.get(composed(name)) or people.get(_caseless(name)) for name in names
        )
        if first is None or second is None:
            raise InputError(f"{place}: {names[first is not None]!r} has no recordings")
        if first == second:
            raise InputError(f"{place}: {first!r} cannot be their own twin")
        twins |= {(first, second), (second, first)}
    return twins
