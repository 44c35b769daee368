"""A store in an SQLite file: its format, its permissions, and whole transactions."""

import os
import platform
import sqlite3
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from sqlalchemy import Connection, NullPool, StaticPool, create_engine
from sqlalchemy.exc import DBAPIError

from avbio.core.errors import FileAccessError, StoredFileError
from avbio.core.files import StrPath
from avbio.core.forks import no_fork
from avbio.gallery.store.migrations import migrate
from avbio.gallery.store.rows import Key, Moment
from avbio.gallery.store.tables import FORMAT_VERSION, checked_version
from avbio.gallery.store.transaction import Transaction

_APPLICATION_ID = int.from_bytes(b"avbi", "big")
_BUSY_SECONDS = 60


def address(path: PurePath) -> str:
    """SQLite takes no host in a URI, so that of a Windows share goes into the path."""
    slashed = path.as_posix()
    return f"file://{'' if slashed.startswith('/') else '/'}{quote(os.fsencode(slashed))}?mode=rw"


def _is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)  # for the journal


def _connect(uri: str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        uri, timeout=_BUSY_SECONDS, isolation_level=None, uri=True, check_same_thread=False
    )
    # Deleted rows are overwritten, and the journal is deleted after each write.
    for pragma in ("secure_delete = ON", "foreign_keys = ON", "trusted_schema = OFF"):
        connection.execute(f"PRAGMA {pragma}").fetchall()
    return connection


def _now() -> Moment:
    return Moment(time.time(), platform.node(), time.monotonic())


class SqliteStore:
    """A file, or memory if `path` is None.

    A file of an earlier format is migrated as it opens, or a copy of it if it cannot be written.
    """

    def __init__(self, path: StrPath | None) -> None:
        self.name = "the gallery" if path is None else os.fsdecode(path)
        self._path = None if path is None else Path(path).absolute()
        self._lock: AbstractContextManager[object] = nullcontext()
        if self._path is None:
            self._move_to_memory()
        else:
            # A connection for each transaction is safe under threads, and none is open at a fork.
            self._use(partial(_connect, address(self._path)), NullPool)

    def __reduce__(self) -> tuple[Any, ...]:
        if not isinstance(self._lock, nullcontext):
            raise TypeError("a gallery in memory cannot be sent to another process")
        return SqliteStore, (self._path,)

    def _use(self, connect: Callable[[], sqlite3.Connection], pool: Any) -> None:
        self._engine = create_engine(
            "sqlite://", creator=connect, poolclass=pool, hide_parameters=True
        )

    def _move_to_memory(self, source: Any = None) -> None:
        memory = _connect("file::memory:")
        weakref.finalize(self, memory.close)
        if source:
            source.backup(memory)
        self._use(lambda: memory, StaticPool)
        self._lock = threading.Lock()

    def is_new(self) -> bool:
        return self._path is None or not os.path.exists(self._path) or not self._path.stat().st_size

    def open(self, fill: Callable[[Transaction], None]) -> None:
        if self._path is not None and not os.path.isfile(self._path):
            try:
                # SQLite gives its journal the same permissions.
                os.close(os.open(self._path, os.O_CREAT | os.O_RDWR, 0o600))
            except (OSError, ValueError) as error:
                raise FileAccessError(f"{self.name} cannot be a gallery file: {error}") from None
        with self.reading() as rows:
            if (version := self._version(rows.connection)) == FORMAT_VERSION:
                return
            if is_copy := version and self._path is not None and not _is_writable(self._path):
                self._move_to_memory(rows.connection.connection.driver_connection)
        with self.writing() as rows:
            self._migrate(rows, fill)
        if is_copy:
            with self.reading() as rows:
                rows.connection.exec_driver_sql("PRAGMA query_only = ON")

    def _version(self, connection: Connection) -> int:
        """0 for an empty file."""
        run = connection.exec_driver_sql
        application, version = (
            run(f"PRAGMA {name}").scalar_one() for name in ("application_id", "user_version")
        )
        if not application and not run("SELECT 1 FROM sqlite_master").all():
            return 0
        if application != _APPLICATION_ID or version < 1:
            raise StoredFileError(f"{self.name} is a database, but not an avbio gallery")
        return checked_version(version, self.name)

    def _migrate(self, rows: Transaction, fill: Callable[[Transaction], None]) -> None:
        version = self._version(rows.connection)  # another process may have come first
        if not version and self._path is not None:
            self._path.chmod(0o600)  # the caller may have made the empty file
        migrate(rows.connection, version)
        rows.connection.exec_driver_sql(f"PRAGMA application_id = {_APPLICATION_ID}")
        rows.connection.exec_driver_sql(f"PRAGMA user_version = {FORMAT_VERSION}")
        if not version:
            fill(rows)

    @contextmanager
    def _transaction(self, kind: str, is_alone: bool) -> Iterator[Transaction]:
        try:
            with no_fork(), self._lock, self._engine.begin() as connection:
                connection.exec_driver_sql(f"BEGIN {kind}")
                yield Transaction(connection, self.name, _now, is_alone)
        except (DBAPIError, sqlite3.Error, UnicodeDecodeError) as error:  # the last quotes a schema
            cause = error.orig if isinstance(error, DBAPIError) else error
            if isinstance(cause, sqlite3.OperationalError) and "no such" not in str(cause):
                raise FileAccessError(f"{self.name} cannot be used: {cause}") from cause
            raise StoredFileError(f"{self.name} is not an avbio gallery, or is damaged") from cause

    def reading(self) -> AbstractContextManager[Transaction]:
        return self._transaction("DEFERRED", False)

    def writing(self, key: Key | None = None) -> AbstractContextManager[Transaction]:
        return self._transaction("IMMEDIATE", key is None)
