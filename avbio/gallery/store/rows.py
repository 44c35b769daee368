"""What goes into a store and comes out of it."""

from typing import NamedTuple

# A name as it is stored: see `avbio.gallery.names`.
Key = bytes


class StoredFingerprint(NamedTuple):
    number: int  # rises with each one that is added
    is_enrolment: bool
    hashes: bytes


class StoredChallenge(NamedTuple):
    id: str
    phrase: str | None  # None once it is spent
    language: str | None
    issued: float  # seconds since 1970, as is the next
    expires: float
    host: str  # that issued it, and that machine's monotonic clock then
    host_seconds: float


class Guard(NamedTuple):
    """What protects one person's logins."""

    needs_phrase: bool = False
    strikes: int = 0
    struck: float = 0  # when the last strike was
    phrases_drawn: int = 0  # since the last strike for that


class StoredEntry(NamedTuple):
    time: float
    key: Key | None
    text: str


class StoredAttempt(NamedTuple):
    id: str
    name: Key | None
    request: str
    token: bytes | None  # a digest; None once it is spent
    expires: float
    outcome: str | None


class Revision(NamedTuple):
    """Of the experts, people, templates and twins."""

    number: int
    token: bytes  # random, since a store that is restored from a backup counts again


class Moment(NamedTuple):
    """By the store's clock. A calendar's can be set, so a machine also has a monotonic one."""

    seconds: float
    host: str
    host_seconds: float
