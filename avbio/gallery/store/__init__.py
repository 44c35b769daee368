"""A gallery's rows, in SQLite or PostgreSQL. A store knows nothing of their meaning."""

from avbio.gallery.store.opening import Store, copy_store, is_url, open_store
from avbio.gallery.store.rows import (
    Guard,
    Key,
    Moment,
    StoredAttempt,
    StoredChallenge,
    StoredEntry,
)
from avbio.gallery.store.transaction import Transaction

__all__ = [
    "Guard",
    "Key",
    "Moment",
    "Store",
    "StoredAttempt",
    "StoredChallenge",
    "StoredEntry",
    "Transaction",
    "copy_store",
    "is_url",
    "open_store",
]
