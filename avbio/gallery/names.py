"""People's names as keys of a store: UTF-8, so that any text comes back exactly."""

import hashlib

from avbio.core.errors import InputError, StoredFileError
from avbio.gallery.store import Key

_REMOVED = b"\xff"  # no name begins with it, since it is not UTF-8


def key_of(name: str) -> Key:
    if not isinstance(name, str) or not name:
        raise InputError(f"a name must be text, and not empty; got {name!r}")
    return name.encode("utf-8", "surrogatepass")


def name_of(key: Key) -> str:
    try:
        return key.decode("utf-8", "surrogatepass")
    except UnicodeError:
        raise StoredFileError("a name in the gallery is damaged") from None


def erased(key: Key) -> Key:
    """Stands for a removed twin, so that the pair is joined again if the name comes back."""
    return _REMOVED + hashlib.sha256(key).digest()


def twin_name(key: Key) -> str | None:
    return None if key.startswith(_REMOVED) else name_of(key)
