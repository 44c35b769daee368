"""A store in an SQLite file: its format, its permissions, and whole transactions."""

import itertools
import os
import sqlite3
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path, PurePath
from urllib.parse import quote

from avbio.core.errors import FileAccessError, InputError, StoredFileError
from avbio.core.files import StrPath
from avbio.core.forks import no_fork
from avbio.gallery.schema import FORMAT_VERSION, STEPS
from avbio.gallery.statements import SqlTransaction
from avbio.gallery.store import Transaction

_APPLICATION_ID = int.from_bytes(b"avbi", "big")
_BUSY_SECONDS = 60


def address(path: PurePath) -> str:
    """SQLite takes no host in a URI, so that of a Windows share goes into the path."""
    slashed = path.as_posix()
    return f"file://{'' if slashed.startswith('/') else '/'}{quote(os.fsencode(slashed))}?mode=rw"


def is_new_store(path: StrPath | None) -> bool:
    if not isinstance(path, str | os.PathLike | None):
        raise InputError(f"a gallery needs a path, or None for memory; got {path!r}")
    return path is None or not os.path.exists(path) or not os.path.getsize(path)


def _is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)  # for the journal


class SqliteStore:
    """A file, or memory if `path` is None. `fill` completes a new one, in the same transaction.

    A file of an earlier format is migrated as it opens, or a copy of it if it cannot be written.
    """

    def __init__(self, path: StrPath | None, fill: Callable[[Transaction], None]) -> None:
        self.name = "the gallery" if path is None else os.fsdecode(path)
        self._path = None if path is None else Path(path).absolute()
        self._memory: sqlite3.Connection | None = None
        if self._path is None:
            self._move_to_memory()
        elif not self._path.is_file():
            try:
                # SQLite gives its journal the same permissions.
                os.close(os.open(self._path, os.O_CREAT | os.O_RDWR, 0o600))
            except (OSError, ValueError) as error:
                raise FileAccessError(f"{self.name} cannot be a gallery file: {error}") from None
        with self._transaction("DEFERRED") as connection:
            version = self._version(connection)
        if version == FORMAT_VERSION:
            return
        is_read_only = self._path is not None and not _is_writable(self._path)
        if version and is_read_only:
            with self._transaction("DEFERRED") as connection:
                connection.backup(self._move_to_memory())
        with self._transaction("IMMEDIATE") as connection:
            self._migrate(connection, fill)
        if is_read_only and self._memory is not None:
            self._memory.execute("PRAGMA query_only = ON")

    def _move_to_memory(self) -> sqlite3.Connection:
        self._memory = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        self._lock = threading.Lock()
        weakref.finalize(self, self._memory.close)
        return self._memory

    def _version(self, connection: sqlite3.Connection) -> int:
        """0 for an empty file."""
        ((application,),), ((version,),) = (
            connection.execute(f"PRAGMA {name}").fetchall()
            for name in ("application_id", "user_version")
        )
        if not application and not connection.execute("SELECT 1 FROM sqlite_master").fetchall():
            return 0
        if application != _APPLICATION_ID or version < 1:
            raise StoredFileError(f"{self.name} is a database, but not an avbio gallery")
        if version > FORMAT_VERSION:
            raise StoredFileError(
                f"{self.name} has format {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade avbio."
            )
        return int(version)

    def _migrate(self, connection: sqlite3.Connection, fill: Callable[[Transaction], None]) -> None:
        version = self._version(connection)  # another process may have come first
        if not version and self._path is not None:
            self._path.chmod(0o600)  # the caller may have made the empty file
        for statement in itertools.chain(*STEPS[version:]):
            connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        if not version:
            fill(SqlTransaction(connection, self.name))

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        if self._memory is not None:
            with self._lock:
                yield self._memory
            return
        assert self._path is not None
        # A connection for each transaction is safe under threads, and none is open at a fork.
        with closing(
            sqlite3.connect(
                address(self._path), timeout=_BUSY_SECONDS, isolation_level=None, uri=True
            )
        ) as connection:
            yield connection

    @contextmanager
    def _transaction(self, kind: str) -> Iterator[sqlite3.Connection]:
        try:
            with no_fork(), self._connection() as connection, connection:
                # Deleted rows are overwritten, and the journal is deleted after each write.
                for pragma in ("secure_delete = ON", "foreign_keys = ON", "trusted_schema = OFF"):
                    connection.execute(f"PRAGMA {pragma}").fetchall()
                connection.execute(f"BEGIN {kind}")
                yield connection
        except (sqlite3.Error, UnicodeDecodeError) as error:  # the second quotes a damaged schema
            if isinstance(error, sqlite3.OperationalError) and "no such" not in str(error):
                raise FileAccessError(f"{self.name} cannot be used: {error}") from error
            raise StoredFileError(f"{self.name} is not an avbio gallery, or is damaged") from error

    @contextmanager
    def reading(self) -> Iterator[Transaction]:
        with self._transaction("DEFERRED") as connection:
            yield SqlTransaction(connection, self.name)

    @contextmanager
    def writing(self) -> Iterator[Transaction]:
        with self._transaction("IMMEDIATE") as connection:
            yield SqlTransaction(connection, self.name)
