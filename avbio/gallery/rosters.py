"""Read people's templates from a store, and keep everyone's up to date at little cost."""

import threading
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from avbio.core.arrays import Floats, Integers
from avbio.core.forks import no_fork
from avbio.gallery import templates
from avbio.gallery.names import name_of
from avbio.gallery.store import Key, Transaction
from avbio.gallery.store.rows import Revision
from avbio.identity.expert import Experts, Templates
from avbio.identity.roster import NEIGHBOURS_EACH_WAY, Roster


def _longer(rows: Floats, count: int) -> Floats:
    longer = np.empty((count, *rows.shape[1:]), rows.dtype)
    longer[: len(rows)] = rows
    return longer


@dataclass(frozen=True, eq=False)
class _People:
    places: Integers
    names: list[str]
    templates: dict[int, Templates]
    room: dict[int, Templates] | None = None  # longer arrays, whose first rows are `templates`

    @classmethod
    def read(
        cls, rows: Transaction, experts: Experts, places: dict[Key, int], is_everyone: bool = False
    ) -> "_People":
        found = {}
        for number, expert in experts.items():
            stored = rows.templates(number, None if is_everyone else places)
            found[number] = templates.unpacked(expert, [stored.get(key) for key in places])
        return cls(np.array([*places.values()], np.intp), list(map(name_of, places)), found)

    def replaced(self, changed: Collection[int], fresh: "_People") -> "_People":
        """Without the people at those places, and with the fresh ones."""
        if min(changed, default=np.inf) > self.places.max(initial=0):
            return self._extended(fresh)
        kept = np.flatnonzero(~np.isin(self.places, list(changed)))
        places, names = np.r_[self.places, fresh.places], self.names + fresh.names
        rows = np.r_[kept, len(self.places) : len(places)]
        rows = rows[places[rows].argsort()]
        joined = {
            number: Templates.joined([own, fresh.templates[number]])[rows]
            for number, own in self.templates.items()
        }
        return _People(places[rows], [names[row] for row in rows.tolist()], joined)

    def _extended(self, fresh: "_People") -> "_People":
        """By newcomers, without a copy of everyone. Earlier rosters see only their own rows."""
        first, end, room = len(self.places), len(self.places) + len(fresh.places), {}
        for number, own in self.templates.items():
            if self.room and len(self.room[number].levels) >= end:
                room[number] = self.room[number]
            else:
                room[number] = Templates(
                    *(_longer(each, end + end // 8) for each in vars(own).values())
                )
            for name, values in vars(fresh.templates[number]).items():
                getattr(room[number], name)[first:end] = values
        held = {number: each[:end] for number, each in room.items()}
        return _People(np.r_[self.places, fresh.places], self.names + fresh.names, held, room)

    def roster(self, twin_places: list[tuple[int, int]]) -> Roster:
        pairs = np.array(sorted(twin_places), np.intp).reshape(-1, 2)
        both = np.searchsorted(self.places, pairs[np.isin(pairs, self.places).all(axis=1)])
        return Roster(self.names, self.templates, np.isin(self.places, pairs[:, 0]), both)


def around(rows: Transaction, experts: Experts, key: Key) -> Roster:
    """That person, with their twins and their neighbours."""
    family = {key, *(twin for _, twin in rows.twins([key]))}
    places = rows.places({*family, *rows.enrolled_around(key, NEIGHBOURS_EACH_WAY)})
    return _People.read(rows, experts, places).roster(rows.twin_places(family))


class Everyone:
    """After the first time, it reads only the people who have changed."""

    def __init__(self) -> None:
        self._held: tuple[Revision, _People, Roster] | None = None
        self._lock = threading.Lock()  # so that threads do not all read the same

    def __reduce__(self) -> tuple[object, ...]:
        return Everyone, ()

    def roster(self, rows: Transaction, experts: Experts) -> Roster:
        """`experts` are all of the gallery's."""
        with no_fork(), self._lock:
            revision = rows.revision()
            if self._held is None or self._held[0] != revision:
                people = self._updated(rows, experts)
                self._held = revision, people, people.roster(rows.twin_places())
            return self._held[2]

    def refresh(self, rows: Transaction, experts: Experts) -> None:
        """So that a removed person's templates do not stay in memory."""
        if self._held is not None:
            self.roster(rows, experts)

    def _updated(self, rows: Transaction, experts: Experts) -> _People:
        if self._held is not None and set(self._held[1].templates) == set(experts):
            revision, people, _ = self._held
            if (changed := rows.changed_since(revision)) is not None:
                return people.replaced(
                    changed, _People.read(rows, experts, rows.at_places(changed))
                )
        return _People.read(rows, experts, rows.places(), is_everyone=True)
