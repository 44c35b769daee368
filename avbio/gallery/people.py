"""The gallery's rows about people, their templates and their twins."""

import hashlib
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from avbio.core.arrays import Floats
from avbio.core.errors import InputError, StoredFileError, UnknownPersonError
from avbio.identity.decision import Roster
from avbio.identity.expert import TRAITS, Expert, Templates, Trait

# A template is little-endian float32: its cohort level and spread, its weight, and a unit vector.
_NUMBERS, _HEADER = np.dtype("<f4"), 3
_ROUNDING = 1e-4
_REMOVED = b"\xff"  # no name begins with it, since it is not UTF-8


@dataclass(frozen=True)
class Person:
    name: str
    traits: tuple[Trait, ...]
    recordings: int
    twins: tuple[str | None, ...]  # None for one who was removed


def key_of(name: str) -> bytes:
    if not isinstance(name, str) or not name:
        raise InputError(f"a name must be text, and not empty; got {name!r}")
    return name.encode("utf-8", "surrogatepass")


def name_of(key: bytes) -> str:
    try:
        return key.decode("utf-8", "surrogatepass")
    except (AttributeError, UnicodeError):
        raise StoredFileError("a name in the gallery is damaged") from None


def exists(connection: sqlite3.Connection, name: str) -> bool:
    return bool(
        connection.execute("SELECT 1 FROM people WHERE name = ?", [key_of(name)]).fetchall()
    )


def require(connection: sqlite3.Connection, name: str) -> None:
    if not exists(connection, name):
        raise UnknownPersonError(f"nobody named {name!r} is enrolled")


def revision(connection: sqlite3.Connection) -> object:
    """Changes with every write to people."""
    return connection.execute("SELECT token FROM revision").fetchall()


def everyone(connection: sqlite3.Connection) -> list[Person]:
    held = set(connection.execute("SELECT name, trait FROM templates"))
    twins: dict[bytes, tuple[str | None, ...]] = {}
    for key, twin in connection.execute("SELECT name, twin FROM twins ORDER BY twin"):
        twins[key] = (*twins.get(key, ()), None if twin[:1] == _REMOVED else name_of(twin))
    return [
        Person(
            name_of(key),
            tuple(t for t in TRAITS if (key, t) in held),
            recordings,
            twins.get(key, ()),
        )
        for key, recordings in connection.execute(
            "SELECT name, recordings FROM people ORDER BY name"
        )
    ]


def _numbers(blobs: Sequence[object], expert: Expert) -> Floats:
    """A row for each template. SQLite has no checksums, and a damaged template could match anyone;
    but its vector has a known length, and gives its level and spread."""
    width = len(expert.centre) + _HEADER
    whole = [b for b in blobs if isinstance(b, bytes) and len(b) == width * _NUMBERS.itemsize]
    rows = np.frombuffer(b"".join(whole), _NUMBERS).reshape(-1, width)
    with np.errstate(all="ignore"):
        if whole and len(whole) == len(blobs) and np.isfinite(rows).all():
            again = expert.templates(rows[:, _HEADER:])
            header = np.column_stack([again.levels, again.spreads]) - rows[:, :2]
            if (
                max(np.abs(header).max(), np.abs(again.vectors - rows[:, _HEADER:]).max())
                < _ROUNDING
            ):
                return rows
    raise StoredFileError("a template in the gallery is damaged")


def stored_vectors(
    connection: sqlite3.Connection, name: str, experts: Mapping[Trait, Expert]
) -> dict[Trait, Floats]:
    """For each trait, the weighted sum of all that the person was enrolled with."""
    blobs = dict(
        connection.execute("SELECT trait, numbers FROM templates WHERE name = ?", [key_of(name)])
    )
    rows = {
        trait: _numbers([blobs[trait]], experts[trait])[0] for trait in experts if trait in blobs
    }
    return {trait: row[_HEADER:] * float(row[_HEADER - 1]) for trait, row in rows.items()}


def store_vector(connection: sqlite3.Connection, name: str, expert: Expert, vector: Floats) -> None:
    template = expert.templates(vector[None])
    numbers = np.r_[template.levels, template.spreads, np.linalg.norm(vector), template.vectors[0]]
    row = key_of(name), expert.trait, numbers.astype(_NUMBERS).tobytes()
    connection.execute("INSERT OR REPLACE INTO templates VALUES (?, ?, ?)", row)


def store_person(
    connection: sqlite3.Connection, name: str, recordings: int, twin: str | None
) -> None:
    """Create the person, or count more recordings. A twin need not be enrolled yet."""
    key = key_of(name)
    connection.execute("INSERT OR IGNORE INTO people VALUES (?, 0)", [key])
    connection.execute(
        "UPDATE people SET recordings = recordings + ? WHERE name = ?", [recordings, key]
    )
    siblings = [
        row[0]
        for row in connection.execute("SELECT name FROM twins WHERE twin = ?", [_erased(key)])
    ]
    connection.execute("DELETE FROM twins WHERE twin = ?", [_erased(key)])
    for sibling in siblings if twin is None else [*siblings, key_of(twin)]:
        connection.executemany(
            "INSERT OR IGNORE INTO twins VALUES (?, ?)", [(key, sibling), (sibling, key)]
        )
    _touch(connection)


def _erased(key: bytes) -> bytes:
    """Stands for a removed twin, so that the pair is joined again if the name comes back."""
    return _REMOVED + hashlib.sha256(key).digest()


def _touch(connection: sqlite3.Connection) -> None:
    connection.execute("UPDATE revision SET token = randomblob(16)")


def forget_twins(connection: sqlite3.Connection, name: str) -> None:
    require(connection, name)
    connection.execute("DELETE FROM twins WHERE ? IN (name, twin)", [key_of(name)])
    _touch(connection)


def delete_person(connection: sqlite3.Connection, name: str) -> None:
    """A twin who stays is still known to have one."""
    key = key_of(name)
    unnamed = (
        "UPDATE OR REPLACE twins SET twin = ? WHERE twin = ? AND name IN (SELECT name FROM people)"
    )
    connection.execute(unnamed, [_erased(key), key])
    forget_twins(connection, name)
    connection.execute("DELETE FROM people WHERE name = ?", [key])


def roster(
    connection: sqlite3.Connection, experts: Mapping[Trait, Expert], name: str | None = None
) -> Roster:
    """Everyone, or only the person of that name and their twins."""
    family: dict[str, object] = {"key": key_of(name)} if name is not None else {}
    chosen = "name = :key OR name IN (SELECT twin FROM twins WHERE name = :key)" if family else "1"
    has_twin = "name IN (SELECT name FROM twins)"
    query = f"SELECT name, {has_twin} FROM people WHERE {chosen} ORDER BY name"
    people = connection.execute(query, family).fetchall()
    rows = {key: row for row, (key, _) in enumerate(people)}
    tables = {
        trait: np.full((len(rows), len(each.centre) + _HEADER), np.nan, np.float32)
        for trait, each in experts.items()
    }
    for trait, table in tables.items():
        query = f"SELECT name, numbers FROM templates WHERE trait = :trait AND ({chosen})"
        held = [
            row for row in connection.execute(query, family | {"trait": trait}) if row[0] in rows
        ]
        if held:
            keys, blobs = zip(*held, strict=True)
            table[[rows[key] for key in keys]] = _numbers(blobs, experts[trait])
    pairs = connection.execute(f"SELECT name, twin FROM twins WHERE {chosen}", family)
    return Roster(
        [name_of(key) for key in rows],
        {
            trait: Templates(table[:, _HEADER:], table[:, 0], table[:, 1])
            for trait, table in tables.items()
        },
        np.array([bool(has_twin) for _, has_twin in people], bool),
        np.array(
            [(rows[a], rows[b]) for a, b in pairs if a in rows and b in rows], np.intp
        ).reshape(-1, 2),
    )
