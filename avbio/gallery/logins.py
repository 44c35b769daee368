"""The gallery's rows that stop replays: fingerprints of past recordings, and challenges."""

import sqlite3
import time
from dataclasses import dataclass

from avbio.core.errors import StoredFileError
from avbio.gallery.people import key_of

# For each person: about 80 minutes of sound, or 1,000 logins of 5 s. The oldest logins go first.
_MOST_FINGERPRINT_BYTES = 200_000


def fingerprints(connection: sqlite3.Connection, name: str) -> bytes:
    query = "SELECT CAST(hashes AS BLOB) FROM fingerprints WHERE name = ? ORDER BY id"
    return b"".join(hashes or b"" for (hashes,) in connection.execute(query, [key_of(name)]))


def remember(connection: sqlite3.Connection, name: str, fingerprint: bytes, enrolled: bool) -> None:
    key = key_of(name)
    connection.execute(
        "INSERT INTO fingerprints VALUES (NULL, ?, ?, ?)", [key, enrolled, fingerprint]
    )
    sizes = "SELECT id, length(hashes), enrolled FROM fingerprints WHERE name = ? ORDER BY id DESC"
    # Enrolments have half of the room to themselves, so that logins cannot push them out.
    room = [_MOST_FINGERPRINT_BYTES, _MOST_FINGERPRINT_BYTES // 2]
    rows = sorted(connection.execute(sizes, [key]).fetchall(), key=lambda row: not row[2])
    for row, size, is_enrolment in rows:
        if size > room[bool(is_enrolment)]:
            connection.execute("DELETE FROM fingerprints WHERE id = ?", [row])
        else:
            room = [each - size for each in room]


@dataclass(frozen=True)
class Challenge:
    """What a login must answer. `failure` is the reason if it cannot."""

    phrase: str | None = None
    failure: str | None = None


def set_challenge(connection: sqlite3.Connection, name: str, phrase: str, seconds: float) -> None:
    row = key_of(name), phrase, time.time() + seconds
    connection.execute("INSERT OR REPLACE INTO challenges VALUES (?, ?, ?)", row)


def take_challenge(connection: sqlite3.Connection, name: str) -> Challenge:
    """Spend the person's phrase. The row stays, so that they need one from now on."""
    query = "SELECT phrase, expires > ? FROM challenges WHERE name = ?"
    for phrase, is_fresh in connection.execute(query, [time.time(), key_of(name)]).fetchall():
        if phrase is None:
            return Challenge(failure="phrase_spent")
        if not isinstance(phrase, str):
            raise StoredFileError("a challenge in the gallery is damaged")
        connection.execute("UPDATE challenges SET phrase = NULL WHERE name = ?", [key_of(name)])
        return Challenge(phrase) if is_fresh else Challenge(failure="phrase_expired")
    return Challenge()
