"""A store's transaction, in SQL."""

import sqlite3
from collections.abc import Collection
from typing import Any

from avbio.core.errors import StoredFileError
from avbio.gallery.store import Key, StoredChallenge, StoredFingerprint

SCHEMA = """
CREATE TABLE revision (token BLOB NOT NULL);
INSERT INTO revision VALUES (randomblob(16));
CREATE TABLE experts (trait TEXT PRIMARY KEY, digest BLOB NOT NULL, model BLOB NOT NULL);
CREATE TABLE people (
    name BLOB PRIMARY KEY, recordings INTEGER NOT NULL
);
CREATE TABLE templates (
    name BLOB NOT NULL REFERENCES people ON DELETE CASCADE, trait TEXT NOT NULL,
    numbers BLOB NOT NULL, PRIMARY KEY (name, trait)
);
CREATE TABLE twins (name BLOB NOT NULL, twin BLOB NOT NULL, PRIMARY KEY (name, twin));
CREATE TABLE challenges (
    name BLOB PRIMARY KEY REFERENCES people ON DELETE CASCADE, phrase TEXT, expires REAL NOT NULL
);
CREATE TABLE fingerprints (
    id INTEGER PRIMARY KEY, name BLOB NOT NULL REFERENCES people ON DELETE CASCADE,
    enrolled INTEGER NOT NULL, hashes BLOB NOT NULL
);
CREATE INDEX fingerprints_by_name ON fingerprints (name)
"""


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

    def _expert(self, column: str, trait: str) -> bytes | None:
        rows = self._rows(f"SELECT {column} FROM experts WHERE trait = ?", [trait], bytes)
        return rows[0][0] if rows else None

    def expert_digest(self, trait: str) -> bytes | None:
        return self._expert("digest", trait)

    def expert_file(self, trait: str) -> bytes | None:
        return self._expert("model", trait)

    def put_expert(self, trait: str, digest: bytes, file: bytes) -> None:
        self._revise("INSERT OR REPLACE INTO experts VALUES (?, ?, ?)", trait, digest, file)

    def revision(self) -> object:
        return self._rows("SELECT token FROM revision", None)

    def people(self, keys: Collection[Key] | None = None) -> dict[Key, int]:
        query = f"SELECT name, recordings FROM people WHERE {_among('name', keys)} ORDER BY name"
        return dict(self._rows(query, keys, bytes, int))

    def put_person(self, key: Key, recordings: int) -> None:
        self._write("INSERT OR IGNORE INTO people VALUES (?, 0)", key)
        self._revise("UPDATE people SET recordings = ? WHERE name = ?", recordings, key)

    def delete_person(self, key: Key) -> None:
        self._revise("DELETE FROM people WHERE name = ?", key)

    def templates(self, trait: str, keys: Collection[Key] | None = None) -> dict[Key, bytes]:
        query = f"SELECT name, numbers FROM templates WHERE trait = ? AND {_among('name', keys)}"
        return dict(self._rows(f"{query} ORDER BY name", [trait, *(keys or ())], bytes, bytes))

    def template_owners(self, trait: str) -> set[Key]:
        rows = self._rows("SELECT name FROM templates WHERE trait = ?", [trait], bytes)
        return {key for (key,) in rows}

    def put_template(self, key: Key, trait: str, numbers: bytes) -> None:
        self._revise("INSERT OR REPLACE INTO templates VALUES (?, ?, ?)", key, trait, numbers)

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
