"""A store's transaction, in SQL."""

import sqlite3
from collections.abc import Collection
from typing import Any

from avbio.core.errors import StoredFileError
from avbio.gallery.store import Key, StoredChallenge, StoredFingerprint


def _among(column: str, keys: Collection[Key] | None) -> str:
    return "1" if keys is None else f"{column} IN ({', '.join('?' * len(keys))})"


class SqlTransaction:
    def __init__(self, connection: sqlite3.Connection, name: str) -> None:
        self._connection, self._name = connection, name

    def _rows(self, query: str, values: Collection[Any] | None, *types: Any) -> list[Any]:
        """A column of SQLite's can hold any type, and in a damaged file it may."""
        rows = self._connection.execute(query, list(values or ())).fetchall()
        if not all(all(map(isinstance, row, types)) for row in rows):
            raise StoredFileError(f"{self._name} is damaged")
        return rows

    def _write(self, statement: str, *values: object) -> None:
        self._connection.execute(statement, values)

    def _revise(self, statement: str, *values: object) -> None:
        self._write(statement, *values)
        self._write("UPDATE revision SET token = randomblob(16)")

    def expert_digests(self) -> dict[int, bytes]:
        return dict(self._rows("SELECT number, digest FROM experts ORDER BY 1", None, int, bytes))

    def expert_file(self, number: int) -> bytes:
        rows = self._rows("SELECT model FROM experts WHERE number = ?", [number], bytes)
        return b"".join(file for (file,) in rows)

    def add_expert(self, digest: bytes, file: bytes) -> None:
        self._revise("INSERT INTO experts VALUES (NULL, ?, ?)", digest, file)

    def revision(self) -> object:
        return self._rows("SELECT token FROM revision", None)

    def people(self, keys: Collection[Key] | None = None) -> dict[Key, int]:
        query = f"SELECT name, recordings FROM people WHERE {_among('name', keys)} ORDER BY place"
        return dict(self._rows(query, keys, bytes, int))

    def enrolled_around(self, key: Key, count: int) -> list[Key]:
        place = "(SELECT place FROM people WHERE name = ?)"
        sides = f"< {place} ORDER BY place DESC", f"> {place} ORDER BY place"
        queries = (f"SELECT name FROM people WHERE place {side} LIMIT ?" for side in sides)
        return [other for query in queries for (other,) in self._rows(query, [key, count], bytes)]

    def put_person(self, key: Key, recordings: int) -> None:
        place = "(SELECT coalesce(max(place), 0) + 1 FROM people)"
        self._write(f"INSERT OR IGNORE INTO people VALUES (?, 0, {place})", key)
        self._revise("UPDATE people SET recordings = ? WHERE name = ?", recordings, key)

    def delete_person(self, key: Key) -> None:
        self._revise("DELETE FROM people WHERE name = ?", key)

    def templates(self, expert: int, keys: Collection[Key] | None = None) -> dict[Key, bytes]:
        query = f"SELECT name, numbers FROM templates WHERE expert = ? AND {_among('name', keys)}"
        return dict(self._rows(query, [expert, *(keys or ())], bytes, bytes))

    def template_owners(self, expert: int) -> set[Key]:
        rows = self._rows("SELECT name FROM templates WHERE expert = ?", [expert], bytes)
        return {key for (key,) in rows}

    def put_template(self, key: Key, expert: int, numbers: bytes) -> None:
        self._revise("INSERT OR REPLACE INTO templates VALUES (?, ?, ?)", key, expert, numbers)

    def twins(self, keys: Collection[Key] | None = None) -> list[tuple[Key, Key]]:
        either = f"{_among('name', keys)} OR {_among('twin', keys)}"
        query = f"SELECT name, twin FROM twins WHERE {either} ORDER BY name, twin"
        return self._rows(query, 2 * list(keys or ()), bytes, bytes)

    def add_twin(self, key: Key, twin: Key) -> None:
        self._revise("INSERT OR IGNORE INTO twins VALUES (?, ?)", key, twin)

    def delete_twins(self, key: Key) -> None:
        self._revise("DELETE FROM twins WHERE ? IN (name, twin)", key)

    def fingerprints(self, key: Key) -> list[StoredFingerprint]:
        query = "SELECT id, enrolled, hashes FROM fingerprints WHERE name = ? ORDER BY id"
        rows = self._rows(query, [key], int, int, bytes)
        return [StoredFingerprint(number, bool(flag), hashes) for number, flag, hashes in rows]

    def add_fingerprint(self, key: Key, is_enrolment: bool, hashes: bytes) -> None:
        self._write("INSERT INTO fingerprints VALUES (NULL, ?, ?, ?)", key, is_enrolment, hashes)

    def delete_fingerprint(self, number: int) -> None:
        self._write("DELETE FROM fingerprints WHERE id = ?", number)

    def challenge(self, key: Key) -> StoredChallenge | None:
        query = "SELECT phrase, expires FROM challenges WHERE name = ?"
        rows = self._rows(query, [key], str | None, float)
        return StoredChallenge(*rows[0]) if rows else None

    def put_challenge(self, key: Key, challenge: StoredChallenge) -> None:
        self._write("INSERT OR REPLACE INTO challenges VALUES (?, ?, ?)", key, *challenge)
