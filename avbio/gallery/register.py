"""Who is enrolled, with their templates and their twins."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from avbio.core.errors import EnrolmentError, InputError, UnknownPersonError
from avbio.gallery import logins, templates
from avbio.gallery.names import erased, key_of, name_of, twin_name
from avbio.gallery.store import Key, Transaction
from avbio.identity import enrolment
from avbio.identity.decision import Roster
from avbio.identity.embedders import TRAITS, Trait
from avbio.identity.expert import Expert

Experts = Mapping[Trait, Expert]


@dataclass(frozen=True)
class Person:
    name: str
    traits: tuple[Trait, ...]
    recordings: int
    twins: tuple[str | None, ...]  # None for one who was removed


def enrolled_key(rows: Transaction, name: str) -> Key:
    if not rows.people([key := key_of(name)]):
        raise UnknownPersonError(f"nobody named {name!r} is enrolled")
    return key


def check_name(rows: Transaction, name: str, twin: str | None, is_new: bool) -> None:
    if twin is not None and key_of(twin) == key_of(name):
        raise InputError("a person cannot be their own twin")
    if not is_new:
        enrolled_key(rows, name)
    elif rows.people([key_of(name)]):
        message = f"{name!r} is already enrolled; add to them, or remove them first"
        raise EnrolmentError(message, "name_taken")


def everyone(rows: Transaction) -> list[Person]:
    owners, twins = {trait: rows.template_owners(trait) for trait in TRAITS}, defaultdict(list)
    for key, twin in rows.twins():
        twins[key].append(twin_name(twin))
    return [
        Person(name_of(key), tuple(t for t in TRAITS if key in owners[t]), count, tuple(twins[key]))
        for key, count in rows.people().items()
    ]


def enrol(
    rows: Transaction, experts: Experts, name: str, files: Sequence[enrolment.EnrolledFile]
) -> None:
    """Create the person, or add to them, if the files show one person."""
    key = key_of(name)
    earlier = {
        trait: templates.weighted_vector(expert, blob)
        for trait, expert in experts.items()
        for blob in rows.templates(trait, [key]).values()
    }
    vectors = enrolment.combined(files, earlier, experts)
    rows.put_person(key, rows.people([key]).get(key, 0) + len(files))
    for trait, vector in vectors.items():
        rows.put_template(key, trait, templates.packed(experts[trait], vector))
    for fingerprint in (file.fingerprint for file in files if file.fingerprint is not None):
        logins.remember(rows, key, fingerprint, is_enrolment=True)
    siblings = rows.twins([erased(key)])
    rows.delete_twins(erased(key))
    for sibling, _ in siblings:
        declare_twins(rows, key, sibling)


def declare_twins(rows: Transaction, key: Key, twin: Key) -> None:
    """A twin need not be enrolled yet."""
    rows.add_twin(key, twin)
    rows.add_twin(twin, key)


def remove(rows: Transaction, key: Key) -> None:
    """A twin who stays is still known to have one."""
    siblings = rows.people([other for other, twin in rows.twins([key]) if twin == key])
    rows.delete_twins(key)
    for sibling in siblings:
        rows.add_twin(sibling, erased(key))
    rows.delete_person(key)


def roster(rows: Transaction, experts: Experts, key: Key | None = None) -> Roster:
    """Everyone, or only that person and their twins."""
    family = None if key is None else {key, *(twin for _, twin in rows.twins([key]))}
    places, pairs = {each: row for row, each in enumerate(rows.people(family))}, rows.twins(family)
    stored, declared = {t: rows.templates(t, family) for t in experts}, {each for each, _ in pairs}
    both = [(places[a], places[b]) for a, b in pairs if a in places and b in places]
    return Roster(
        [name_of(each) for each in places],
        {
            t: templates.unpacked(e, [stored[t].get(each) for each in places])
            for t, e in experts.items()
        },
        np.array([each in declared for each in places], bool),
        np.array(both, np.intp).reshape(-1, 2),
    )
