"""What a gallery needs of a database. A store keeps rows, and knows nothing of their meaning."""

from collections.abc import Collection
from contextlib import AbstractContextManager
from typing import NamedTuple, Protocol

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


class Transaction(Protocol):
    """Where a method takes `keys`, None stands for everyone."""

    def expert_digests(self) -> dict[int, bytes]:
        """By each one's number, which rises as they are added."""

    def expert_file(self, number: int) -> bytes: ...

    def add_expert(self, digest: bytes, file: bytes) -> None: ...

    def revision(self) -> object:
        """Changes whenever experts, people, templates or twins do."""

    def people(self, keys: Collection[Key] | None = None) -> dict[Key, int]:
        """Each one's count of recordings, in the order of their enrolment."""

    def enrolled_around(self, key: Key, count: int) -> list[Key]:
        """Up to `count` people from just before that one, and as many from just after."""

    def put_person(self, key: Key, recordings: int) -> None: ...

    def delete_person(self, key: Key) -> None:
        """With every row of that key's but the twins, so that none can be recovered."""

    def templates(self, expert: int, keys: Collection[Key] | None = None) -> dict[Key, bytes]: ...

    def template_owners(self, expert: int) -> set[Key]: ...

    def put_template(self, key: Key, expert: int, numbers: bytes) -> None: ...

    def twins(self, keys: Collection[Key] | None = None) -> list[tuple[Key, Key]]:
        """The pairs that have one of the keys on either side. Neither need be enrolled."""

    def add_twin(self, key: Key, twin: Key) -> None: ...

    def delete_twins(self, key: Key) -> None:
        """The pairs that have the key on either side."""

    def fingerprints(self, key: Key) -> list[StoredFingerprint]: ...

    def add_fingerprint(self, key: Key, is_enrolment: bool, hashes: bytes) -> None: ...

    def delete_fingerprint(self, number: int) -> None: ...

    def challenges(self, key: Key) -> list[StoredChallenge]:
        """Oldest first. The key need not be enrolled."""

    def add_challenge(self, key: Key, challenge: StoredChallenge) -> None: ...

    def spend_challenge(self, key: Key, challenge_id: str) -> None: ...

    def delete_challenge(self, key: Key, challenge_id: str) -> None: ...

    def guard(self, key: Key) -> Guard: ...

    def put_guard(self, key: Key, guard: Guard) -> None: ...

    def entries(self, key: Key | None, since: float) -> list[StoredEntry]:
        """Of the audit trail, oldest first."""

    def add_entry(self, entry: StoredEntry) -> None: ...

    def delete_before(self, entry_time: float, expiry: float) -> None:
        """Entries from before the first, and challenges that ended before the second."""

    def setting(self, name: str) -> float | None: ...

    def put_setting(self, name: str, value: float) -> None: ...


class Store(Protocol):
    """Threads can share one. A transaction that ends in an error leaves nothing behind."""

    name: str  # for messages

    def reading(self) -> AbstractContextManager[Transaction]:
        """Sees one moment's rows."""

    def writing(self) -> AbstractContextManager[Transaction]:
        """One writer at a time, among all threads and processes."""
