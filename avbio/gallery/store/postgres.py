"""A store in PostgreSQL, for several servers. Its tables are in a schema of their own."""

import hashlib
import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, Engine, create_engine, text
from sqlalchemy.exc import DBAPIError, TimeoutError
from sqlalchemy.schema import CreateSchema

from avbio.core.errors import FileAccessError, InputError, LimitError, StoredFileError
from avbio.core.forks import no_fork
from avbio.gallery.store.rows import Key, Moment
from avbio.gallery.store.tables import FORMAT_VERSION, METADATA, checked_version
from avbio.gallery.store.transaction import Transaction

_SCHEMA = "avbio"
# Unless the address sets them. Without these, a server that has gone silent is waited for for ever.
_DEFAULTS = {
    "connect_timeout": "10",
    "tcp_user_timeout": "30000",
    "keepalives_idle": "20",
    "application_name": "avbio",
}
_GALLERY_LOCK, _NAME_LOCKS = (int.from_bytes(each, "big") for each in (b"avbi", b"avbn"))
# The last of these frees the locks of a server that has frozen. All end with the transaction, and
# so work through a pooler.
_WAITS = (
    "SELECT set_config('lock_timeout', '60s', true), "
    "set_config('idle_in_transaction_session_timeout', '300s', true)"
)


def _now(connection: Connection) -> Moment:
    query = "SELECT CAST(extract(epoch FROM clock_timestamp()) AS float8)"
    seconds = connection.exec_driver_sql(query).scalar_one()
    return Moment(seconds, "PostgreSQL", seconds)


def _lock(connection: Connection, key: Key | None) -> None:
    """A name's writers exclude each other, and a writer without a name excludes everyone."""
    connection.exec_driver_sql(_WAITS)
    kind = "" if key is None else "_shared"
    connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock{kind}({_GALLERY_LOCK}, 0)")
    if key is not None:
        number = int.from_bytes(hashlib.sha256(key).digest()[:4], "big", signed=True)
        query = text(f"SELECT pg_advisory_xact_lock({_NAME_LOCKS}, CAST(:number AS integer))")
        connection.execute(query, {"number": number})


def _close(engine: Engine, process: int) -> None:
    """A forked child must leave its parent's connections alone."""
    engine.dispose(close=os.getpid() == process)


class PostgresStore:
    def __init__(self, url: str) -> None:
        try:
            self._url, self._settings = url, _DEFAULTS | conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):  # whose message may quote the password
            raise InputError("the gallery's PostgreSQL address is malformed") from None
        host, port, database = (self._settings.get(each) for each in ("host", "port", "dbname"))
        if "@" in f"{host}{port}{database}":  # the rest of a password, which errors would quote
            raise InputError("in a PostgreSQL address, write a password's @ as %40, and / as %2F")
        self.name = f"postgresql://{host or ''}{f':{port}' if port else ''}/{database or ''}"
        self._process = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return PostgresStore, (self._url,)

    def _own_engine(self) -> Engine:
        if self._process != os.getpid():
            connect: Any = psycopg.connect
            self._engine = engine = create_engine(
                "postgresql+psycopg://",
                creator=partial(connect, **self._settings),
                isolation_level="READ COMMITTED",  # a writer must see what came before its lock
                pool_pre_ping=True,  # the database may have been restarted
                hide_parameters=True,
                execution_options={"schema_translate_map": {None: _SCHEMA}},
            )
            self._process = os.getpid()
            weakref.finalize(self, _close, engine, self._process)
        return self._engine

    def _version(self, rows: Transaction) -> int:
        """0 where there are no tables yet."""
        query = f"SELECT tablename FROM pg_tables WHERE schemaname = '{_SCHEMA}'"
        if not (present := rows.connection.exec_driver_sql(query).scalars().all()):
            return 0
        if "format" not in present:
            raise StoredFileError(f'{self.name} has a schema "{_SCHEMA}" that is not a gallery')
        version = rows.connection.exec_driver_sql(f"SELECT version FROM {_SCHEMA}.format")
        return checked_version(version.scalar_one(), self.name)

    def is_new(self) -> bool:
        with self.reading() as rows:
            return not self._version(rows)

    def open(self, fill: Callable[[Transaction], None]) -> None:
        if not self.is_new():
            return
        with self.writing() as rows:
            if self._version(rows):  # another server came first
                return
            # An administrator may have made the schema, for a user who is not allowed to.
            query = f"SELECT 1 FROM pg_namespace WHERE nspname = '{_SCHEMA}'"
            if not rows.connection.exec_driver_sql(query).all():
                rows.connection.execute(CreateSchema(_SCHEMA))
            METADATA.create_all(rows.connection, checkfirst=False)
            rows.connection.exec_driver_sql(
                f"CREATE TABLE {_SCHEMA}.format AS SELECT {FORMAT_VERSION} AS version"
            )
            fill(rows)

    @contextmanager
    def _transaction(self, is_writing: bool, key: Key | None) -> Iterator[Transaction]:
        try:
            with no_fork(), self._own_engine().begin() as connection:
                if is_writing:
                    _lock(connection, key)
                else:
                    connection.exec_driver_sql(
                        "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
                    )
                is_alone = is_writing and key is None
                yield Transaction(connection, self.name, partial(_now, connection), is_alone)
        except TimeoutError:
            raise FileAccessError(f"{self.name} is too busy: no connection came free") from None
        except DBAPIError as error:
            if isinstance(error.orig, psycopg.errors.ProgramLimitExceeded):
                raise LimitError("in PostgreSQL, keep a name within 1,000 bytes") from None
            cause = str(error.orig).partition("\n")[0]  # further lines may quote a row
            raise FileAccessError(f"{self.name} cannot be used: {cause}") from None

    def reading(self) -> AbstractContextManager[Transaction]:
        return self._transaction(False, None)

    def writing(self, key: Key | None = None) -> AbstractContextManager[Transaction]:
        return self._transaction(True, key)
