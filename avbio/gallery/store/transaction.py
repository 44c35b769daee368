"""Everything that a gallery reads and writes, for both databases."""

import os
from collections.abc import Callable, Collection, Iterable
from typing import Any

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    Select,
    Table,
    delete,
    func,
    insert,
    select,
    true,
    update,
)

from avbio.core.errors import StoredFileError
from avbio.gallery.store.rows import (
    Guard,
    Key,
    Moment,
    Revision,
    StoredAttempt,
    StoredChallenge,
    StoredEntry,
    StoredFingerprint,
)
from avbio.gallery.store.tables import (
    attempts,
    audit,
    challenges,
    changes,
    experts,
    fingerprints,
    guards,
    people,
    settings,
    templates,
    twins,
)

KEPT_CHANGES = 10_000
_NO_PLACE = 0  # of a change to the experts or the twins


def _among(column: ColumnElement[Any], values: Collection[Any] | None) -> ColumnElement[bool]:
    return true() if values is None else column.in_(list(values))


def _place_of(key: Key) -> Select[Any]:
    return select(people.c.place).where(people.c.name == key)


class Transaction:
    """Where a method takes `keys`, None stands for everyone."""

    def __init__(
        self, connection: Connection, name: str, clock: Callable[[], Moment], is_alone: bool
    ) -> None:
        self.connection, self._name, self._clock, self._is_alone = connection, name, clock, is_alone
        self._now: Moment | None = None
        self._changed: set[int] = set()

    def now(self) -> Moment:
        """One moment for the whole transaction."""
        self._now = self._now or self._clock()
        return self._now

    def _rows(self, query: Select[Any]) -> list[Any]:
        """A column of SQLite's can hold any type, and in a damaged file it may."""
        rows = self.connection.execute(query).all()
        for column, values in zip(query.selected_columns, zip(*rows, strict=True), strict=False):
            allowed = {column.type.python_type, getattr(column, "nullable", True) and type(None)}
            if not set(map(type, values)) <= allowed:
                raise StoredFileError(f"{self._name} is damaged")
        return list(rows)

    def _values(self, query: Select[Any]) -> list[Any]:
        return [value for (value,) in self._rows(query)]

    def _add(self, table: Table, **row: object) -> None:
        self.connection.execute(insert(table), row)

    def _delete(self, table: Table, *where: ColumnElement[bool]) -> None:
        self.connection.execute(delete(table).where(*where))

    def _update(self, table: Table, *where: ColumnElement[bool], **values: object) -> bool:
        return self.connection.execute(update(table).where(*where).values(values)).rowcount > 0

    def _put(self, table: Table, **row: object) -> None:
        if not self._update(table, *(key == row[key.name] for key in table.primary_key), **row):
            self._add(table, **row)

    def _next(self, column: Column[int]) -> int:
        return int(self._values(select(func.max(column)))[0] or 0) + 1

    def _purge(self, column: Column[float], before: float) -> None:
        """Rows that another writer is deleting are left to it, so that neither waits."""
        (key,) = column.table.primary_key
        old = select(key).where(column < before).with_for_update(skip_locked=True)
        self._delete(column.table, key.in_(old))

    def _note(self, places: Iterable[int] = (_NO_PLACE,)) -> None:
        assert self._is_alone  # or changes could be committed out of their order
        for place in set(places) - self._changed:
            self._changed.add(place)
            self._add(changes, token=os.urandom(8), place=place)
            self._delete(changes, changes.c.number <= self.revision().number - KEPT_CHANGES)

    def revision(self) -> Revision:
        newest = select(*changes.c["number", "token"]).order_by(changes.c.number.desc()).limit(1)
        return Revision(*next(iter(self._rows(newest)), (0, b"")))

    def changed_since(self, revision: Revision) -> set[int] | None:
        """The places whose people have come, gone or changed. None if that is no longer known."""
        query = select(changes).where(changes.c.number >= revision.number).order_by("number")
        rows = self._rows(query)
        is_known = rows and tuple(rows[0][:2]) == revision
        return {each.place for each in rows[1:]} - {_NO_PLACE} if is_known else None

    def expert_digests(self) -> dict[int, bytes]:
        """By each one's number, which rises as they are added."""
        return dict(self._rows(select(*experts.c["number", "digest"]).order_by("number")))

    def expert_file(self, number: int) -> bytes:
        return b"".join(self._values(select(experts.c.model).where(experts.c.number == number)))

    def add_expert(self, digest: bytes, file: bytes) -> None:
        self._add(experts, number=self._next(experts.c.number), digest=digest, model=file)
        self._note()

    def _of_people(self, column: str, where: ColumnElement[bool]) -> dict[Key, int]:
        return dict(self._rows(select(*people.c["name", column]).where(where).order_by("place")))

    def people(self, keys: Collection[Key] | None = None) -> dict[Key, int]:
        """Each one's count of recordings, in the order of their enrolment."""
        return self._of_people("recordings", _among(people.c.name, keys))

    def places(self, keys: Collection[Key] | None = None) -> dict[Key, int]:
        """Each one's place in that order."""
        return self._of_people("place", _among(people.c.name, keys))

    def at_places(self, places: Collection[int]) -> dict[Key, int]:
        return self._of_people("place", _among(people.c.place, places))

    def enrolled_around(self, key: Key, count: int) -> list[Key]:
        """Up to `count` people from just before that one, and as many from just after."""
        own, place = _place_of(key).correlate(None).scalar_subquery(), people.c.place
        return [
            other
            for side, order in ((place < own, place.desc()), (place > own, place.asc()))
            for other in self._values(
                select(people.c.name).where(side).order_by(order).limit(count)
            )
        ]

    def put_person(self, key: Key, recordings: int) -> None:
        if not self._update(people, people.c.name == key, recordings=recordings):
            self._add(people, name=key, recordings=recordings, place=self._next(people.c.place))
        self._note(self._values(_place_of(key)))

    def delete_person(self, key: Key) -> None:
        """With every row of that key's but the twins. It need not be enrolled."""
        self._note(self._values(_place_of(key)))
        for table in (audit, challenges, attempts, guards, people):
            self._delete(table, table.c.name == key)

    def templates(self, expert: int, keys: Collection[Key] | None = None) -> dict[Key, bytes]:
        wanted = templates.c.expert == expert, _among(templates.c.name, keys)
        return dict(self._rows(select(*templates.c["name", "numbers"]).where(*wanted)))

    def template_owners(self, expert: int) -> set[Key]:
        return set(self._values(select(templates.c.name).where(templates.c.expert == expert)))

    def put_template(self, key: Key, expert: int, numbers: bytes) -> None:
        self._put(templates, name=key, expert=expert, numbers=numbers)
        self._note(self._values(_place_of(key)))

    def twins(self, keys: Collection[Key] | None = None) -> list[tuple[Key, Key]]:
        """The pairs that have one of the keys on either side. Neither need be enrolled."""
        either = _among(twins.c.name, keys) | _among(twins.c.twin, keys)
        return list(map(tuple, self._rows(select(twins).where(either).order_by(*twins.c))))

    def twin_places(self, keys: Collection[Key] | None = None) -> list[tuple[int, int]]:
        """The same by their places, which are 0 for someone who is not enrolled."""
        sides = [select(people.c.place).where(people.c.name == side) for side in twins.c]
        either = _among(twins.c.name, keys) | _among(twins.c.twin, keys)
        places = (func.coalesce(each.scalar_subquery(), _NO_PLACE) for each in sides)
        return list(map(tuple, self._rows(select(*places).select_from(twins).where(either))))

    def add_twin(self, key: Key, twin: Key) -> None:
        self._put(twins, name=key, twin=twin)
        self._note()

    def delete_twins(self, key: Key) -> None:
        """The pairs that have the key on either side."""
        self._delete(twins, (twins.c.name == key) | (twins.c.twin == key))
        self._note()

    def fingerprints(self, key: Key) -> list[StoredFingerprint]:
        query = select(*fingerprints.c["id", "enrolled", "hashes"]).order_by("id")
        rows = self._rows(query.where(fingerprints.c.name == key))
        return [StoredFingerprint(number, bool(flag), hashes) for number, flag, hashes in rows]

    def add_fingerprint(self, key: Key, is_enrolment: bool, hashes: bytes) -> None:
        self._add(fingerprints, name=key, enrolled=int(is_enrolment), hashes=hashes)

    def delete_fingerprint(self, number: int) -> None:
        self._delete(fingerprints, fingerprints.c.id == number)

    def challenges(self, key: Key) -> list[StoredChallenge]:
        """Oldest first. The key need not be enrolled."""
        query = select(*challenges.c[StoredChallenge._fields]).where(challenges.c.name == key)
        return [StoredChallenge(*row) for row in self._rows(query.order_by(challenges.c.number))]

    def add_challenge(self, key: Key, challenge: StoredChallenge) -> None:
        self._add(challenges, name=key, **challenge._asdict())

    def spend_challenge(self, key: Key, challenge_id: str) -> None:
        self._update(
            challenges, challenges.c.name == key, challenges.c.id == challenge_id, phrase=None
        )

    def delete_challenge(self, key: Key, challenge_id: str) -> None:
        self._delete(challenges, challenges.c.name == key, challenges.c.id == challenge_id)

    def guard(self, key: Key) -> Guard:
        rows = self._rows(select(*guards.c[Guard._fields]).where(guards.c.name == key))
        return Guard(bool(rows[0][0]), *rows[0][1:]) if rows else Guard()

    def put_guard(self, key: Key, guard: Guard) -> None:
        """The key need not be enrolled."""
        touched = None if self.people([key]) else self.now().seconds
        row = guard._asdict() | {"needs_phrase": int(guard.needs_phrase)}
        self._put(guards, name=key, touched=touched, **row)

    def add_attempt(self, attempt: StoredAttempt, ended_before: float) -> None:
        """It also deletes those that ended before that time."""
        self._add(attempts, **attempt._asdict())
        self._purge(attempts.c.expires, ended_before)

    def attempt(self, **equal: object) -> StoredAttempt | None:
        """By its `id` or its `token`."""
        rows = self._rows(select(attempts).filter_by(**equal))
        return StoredAttempt(*rows[0]) if rows else None

    def put_attempt(self, attempt: StoredAttempt) -> None:
        """Unless it has been deleted."""
        self._update(attempts, attempts.c.id == attempt.id, **attempt._asdict())

    def entries(self, key: Key | None, since: float) -> list[StoredEntry]:
        """Of the audit trail, oldest first."""
        wanted = audit.c.time >= since, _among(audit.c.name, None if key is None else [key])
        query = select(*audit.c["time", "name", "entry"]).where(*wanted).order_by(audit.c.number)
        return [StoredEntry(*row) for row in self._rows(query)]

    def add_entry(self, entry: StoredEntry) -> None:
        self._add(audit, time=entry.time, name=entry.key, entry=entry.text)

    def delete_before(self, entry_time: float, expiry: float) -> None:
        """Entries from before the first. And from before the second, the challenges that ended
        and the guards of names that are not enrolled."""
        self._purge(audit.c.time, entry_time)
        self._purge(challenges.c.expires, expiry)
        self._purge(guards.c.touched, expiry)

    def setting(self, name: str) -> float | None:
        values = self._values(select(settings.c.value).where(settings.c.name == name))
        return values[0] if values else None

    def put_setting(self, name: str, value: float) -> None:
        self._put(settings, name=name, value=value)
