"""The gallery's SQLite file: its format, its permissions, and whole transactions."""

import os
import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path

from avbio.core.errors import FileAccessError, InputError, StoredFileError
from avbio.core.files import StrPath

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"avbi", "big")
_BUSY_SECONDS = 60
# Names are UTF-8 in BLOBs, so that any text comes back exactly.
_SCHEMA = """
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


class Database:
    """A file, or memory if `path` is None. `fill` completes a new one, in the same transaction."""

    def __init__(self, path: StrPath | None, fill: Callable[[sqlite3.Connection], None]) -> None:
        if not isinstance(path, str | os.PathLike | None):
            raise InputError(f"a gallery needs a path, or None for memory; got {path!r}")
        self.name = "the gallery" if path is None else os.fsdecode(path)
        self._path = None if path is None else Path(path).absolute()
        if self._path is None:
            self._memory = sqlite3.connect(
                ":memory:", isolation_level=None, check_same_thread=False
            )
            self._lock = threading.Lock()
            weakref.finalize(self, self._memory.close)
        elif not self._path.is_file():
            try:
                # SQLite gives its journal the same permissions.
                os.close(os.open(self._path, os.O_CREAT | os.O_RDWR, 0o600))
            except (OSError, ValueError) as error:
                raise FileAccessError(f"{self.name} cannot be a gallery file: {error}") from None
        with self.reading() as connection:
            is_new = self._is_new(connection)
        if is_new:
            with self.writing() as connection:
                if self._is_new(connection):
                    self._create(connection)
                    fill(connection)

    def _is_new(self, connection: sqlite3.Connection) -> bool:
        ((application,),), ((version,),) = (
            connection.execute(f"PRAGMA {name}").fetchall()
            for name in ("application_id", "user_version")
        )
        if not application and not connection.execute("SELECT 1 FROM sqlite_master").fetchall():
            return True
        if application != _APPLICATION_ID:
            raise StoredFileError(f"{self.name} is a database, but not an avbio gallery")
        if version > FORMAT_VERSION:
            raise StoredFileError(
                f"{self.name} has format {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade avbio."
            )
        return False

    def _create(self, connection: sqlite3.Connection) -> None:
        if self._path is not None:
            self._path.chmod(0o600)  # the caller may have made the empty file
        connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        for statement in _SCHEMA.split(";"):
            connection.execute(statement)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        if self._path is None:
            with self._lock:
                yield self._memory
            return
        # A connection for each transaction is safe under threads and across fork.
        address = f"{self._path.as_uri()}?mode=rw"
        with closing(
            sqlite3.connect(address, timeout=_BUSY_SECONDS, isolation_level=None, uri=True)
        ) as connection:
            yield connection

    @contextmanager
    def _transaction(self, kind: str) -> Iterator[sqlite3.Connection]:
        try:
            with self._connection() as connection, connection:
                # Deleted rows are overwritten, and the journal is deleted after each write.
                for pragma in ("secure_delete = ON", "foreign_keys = ON", "trusted_schema = OFF"):
                    connection.execute(f"PRAGMA {pragma}").fetchall()
                connection.execute(f"BEGIN {kind}")
                yield connection
        except (sqlite3.Error, UnicodeDecodeError) as error:  # the second quotes a damaged schema
            if isinstance(error, sqlite3.OperationalError) and "no such" not in str(error):
                raise FileAccessError(f"{self.name} cannot be used: {error}") from error
            raise StoredFileError(f"{self.name} is not an avbio gallery, or is damaged") from error

    def reading(self) -> AbstractContextManager[sqlite3.Connection]:
        return self._transaction("DEFERRED")

    def writing(self) -> AbstractContextManager[sqlite3.Connection]:
        """One writer at a time, among all threads and processes."""
        return self._transaction("IMMEDIATE")
