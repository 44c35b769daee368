"""Who is enrolled, with their templates and their twins."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from avbio.core.errors import EnrolmentError, InputError, UnknownPersonError
from avbio.gallery import reuse, templates
from avbio.gallery.names import erased, key_of, name_of, twin_name
from avbio.gallery.store import Key, Transaction
from avbio.identity import enrolment
from avbio.identity.embedders import TRAITS, Trait
from avbio.identity.expert import Experts, newest
from avbio.identity.sameness import Vectors


@dataclass(frozen=True)
class Person:
    name: str
    traits: tuple[Trait, ...]
    recordings: int
    twins: tuple[str | None, ...]  # None for one who was removed
    outdated: tuple[Trait, ...]  # those that are still checked by an earlier expert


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


def everyone(rows: Transaction, experts: Experts) -> list[Person]:
    owners, twins = {number: rows.template_owners(number) for number in experts}, defaultdict(list)
    for key, twin in rows.twins():
        twins[key].append(twin_name(twin))

    def traits(key: Key, numbers: Experts) -> tuple[Trait, ...]:
        held = {experts[number].trait for number in numbers if key in owners[number]}
        return tuple(trait for trait in TRAITS if trait in held)

    people, current = [], newest(experts)
    for key, count in sorted(rows.people().items()):
        held, moved = traits(key, experts), traits(key, current)
        outdated = tuple(trait for trait in held if trait not in moved)
        people.append(Person(name_of(key), held, count, tuple(twins[key]), outdated))
    return people


def _vectors(rows: Transaction, experts: Experts, key: Key) -> Vectors:
    return {
        number: templates.weighted_vector(expert, blob)
        for number, expert in experts.items()
        for blob in rows.templates(number, [key]).values()
    }


def enrolling_experts(rows: Transaction, experts: Experts, name: str, twin: str | None) -> Experts:
    """The newest, and any earlier one that the person or a twin of theirs is still checked by."""
    keys = {key_of(name), key_of(name if twin is None else twin)}
    needed = dict(newest(experts))
    for key in keys | {other for _, other in rows.twins([key_of(name)])}:
        needed |= newest({n: each for n, each in experts.items() if rows.templates(n, [key])})
    return needed


def move_over(rows: Transaction, experts: Experts, key: Key, vectors: Vectors) -> None:
    """Give the person their first template of each of those experts. Their earlier ones stay, for
    comparing them with people who have not moved."""
    for number, vector in vectors.items():
        if not rows.templates(number, [key]):
            rows.put_template(key, number, templates.packed(experts[number], vector))


def enrol(
    rows: Transaction, experts: Experts, name: str, files: Sequence[enrolment.EnrolledFile]
) -> None:
    """Create the person, or add to them, if the files show one person."""
    key = key_of(name)
    vectors = enrolment.combined(files, _vectors(rows, experts, key), experts)
    rows.put_person(key, rows.people([key]).get(key, 0) + len(files))
    for number, vector in vectors.items():
        rows.put_template(key, number, templates.packed(experts[number], vector))
    for fingerprint in (file.fingerprint for file in files if file.fingerprint is not None):
        reuse.remember(rows, key, fingerprint, is_enrolment=True)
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
