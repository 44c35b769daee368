"""Choose the store that a path or an address names, and copy one into another."""

import os
import re
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Protocol

from sqlalchemy import insert, select

from avbio.core.errors import InputError
from avbio.core.extras import require_extra
from avbio.core.files import StrPath
from avbio.gallery.store.rows import Key
from avbio.gallery.store.sqlite import SqliteStore
from avbio.gallery.store.tables import METADATA
from avbio.gallery.store.transaction import Transaction

_SCHEME = re.compile(r"([a-z][\w+]+)://", re.IGNORECASE)
_COPIED_ROWS = 2000  # at a time


class Store(Protocol):
    """Threads can share one. A transaction that ends in an error leaves nothing behind."""

    name: str  # for messages; it has no password

    def is_new(self) -> bool: ...

    def open(self, fill: Callable[[Transaction], None]) -> None:
        """Before any transaction. `fill` completes a new store, in the one that makes it."""

    def reading(self) -> AbstractContextManager[Transaction]:
        """Sees one moment's rows."""

    def writing(self, key: Key | None = None) -> AbstractContextManager[Transaction]:
        """With a key, the only writer of that name's rows among all threads and processes; it may
        not change experts, people, templates or twins. Without one, the only writer of all."""


def is_url(location: object) -> bool:
    return isinstance(location, str) and _SCHEME.match(location) is not None


def open_store(location: StrPath | None) -> Store:
    """It touches nothing yet. Only text can be an address, and never a `Path`."""
    if not isinstance(location, str | os.PathLike | None):
        raise InputError(
            f"a gallery needs a path, an address, or None for memory; got {location!r}"
        )
    if not (isinstance(location, str) and is_url(location)):
        return SqliteStore(location)
    scheme, _, rest = location.partition("://")
    if scheme.lower().partition("+")[0] not in ("postgresql", "postgres"):
        raise InputError(f"a gallery is a file's path or postgresql://..., and not {scheme}://...")
    require_extra("postgres", "psycopg")
    from avbio.gallery.store.postgres import PostgresStore

    return PostgresStore(f"postgresql://{rest}")


def _copy_rows(source: Transaction, target: Transaction) -> None:
    """The target counts for itself, in the same order."""
    for table in METADATA.sorted_tables:
        columns = [each for each in table.c if each is not table.autoincrement_column]
        query = select(*columns).order_by(*table.primary_key)
        with source.connection.execute(query.execution_options(yield_per=_COPIED_ROWS)) as found:
            for rows in found.mappings().partitions():
                target.connection.execute(insert(table), list(map(dict, rows)))


def copy_store(source: Store, target: Store) -> None:
    """Of one moment, and whole or not at all."""
    is_filled = False

    def fill(new: Transaction) -> None:
        nonlocal is_filled
        with source.reading() as rows:
            _copy_rows(rows, new)
        is_filled = True

    if target.is_new():
        target.open(fill)
    if not is_filled:
        raise InputError(f"{target.name} is already in use; copy to a new file or database")
