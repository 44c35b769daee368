"""A store's transaction, in SQL."""

import sqlite3
from collections.abc import Collection
from typing import Any

from avbio.core.errors import StoredFileError
from avbio.gallery.store import Guard, Key, StoredChallenge, StoredEntry, StoredFingerprint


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
        for table in ("audit", "challenges"):  # which also have names that are not enrolled
            self._write(f"DELETE FROM {table} WHERE name = ?", key)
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

    def challenges(self, key: Key) -> list[StoredChallenge]:
        query = f"SELECT {', '.join(StoredChallenge._fields)} FROM challenges WHERE name = ?"
        types = str, str | None, str | None, float, float, str, float
        rows = self._rows(f"{query} ORDER BY number", [key], *types)
        return [StoredChallenge(*row) for row in rows]

    def add_challenge(self, key: Key, challenge: StoredChallenge) -> None:
        self._write("INSERT INTO challenges VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", key, *challenge)

    def spend_challenge(self, key: Key, challenge_id: str) -> None:
        statement = "UPDATE challenges SET phrase = NULL WHERE name = ? AND id = ?"
        self._write(statement, key, challenge_id)

    def delete_challenge(self, key: Key, challenge_id: str) -> None:
        self._write("DELETE FROM challenges WHERE name = ? AND id = ?", key, challenge_id)

    def guard(self, key: Key) -> Guard:
        query = f"SELECT {', '.join(Guard._fields)} FROM guards WHERE name = ?"
        rows = self._rows(query, [key], int, int, float, int)
        return Guard(bool(rows[0][0]), *rows[0][1:]) if rows else Guard()

    def put_guard(self, key: Key, guard: Guard) -> None:
        self._write("INSERT OR REPLACE INTO guards VALUES (?, ?, ?, ?, ?)", key, *guard)

    def entries(self, key: Key | None, since: float) -> list[StoredEntry]:
        keys = None if key is None else [key]
        query = f"SELECT time, name, entry FROM audit WHERE time >= ? AND {_among('name', keys)}"
        rows = self._rows(
            f"{query} ORDER BY number", [since, *(keys or ())], float, bytes | None, str
        )
        return [StoredEntry(*row) for row in rows]

    def add_entry(self, entry: StoredEntry) -> None:
        self._write("INSERT INTO audit VALUES (NULL, ?, ?, ?)", *entry)

    def delete_before(self, entry_time: float, expiry: float) -> None:
        self._write("DELETE FROM audit WHERE time < ?", entry_time)
        self._write("DELETE FROM challenges WHERE expires < ?", expiry)

    def setting(self, name: str) -> float | None:
        rows = self._rows("SELECT value FROM settings WHERE name = ?", [name], float)
        return rows[0][0] if rows else None

    def put_setting(self, name: str, value: float) -> None:
        self._write("INSERT OR REPLACE INTO settings VALUES (?, ?)", name, value)
