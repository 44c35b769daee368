"""Identity trials: some of each person's files enrol, and the rest claim to be each person."""

import mimetypes
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from avbio.core.errors import AvbioError, EnrolmentError, InputError, InstallationError
from avbio.evaluation.labels import GENUINE
from avbio.evaluation.lists import ListedFile
from avbio.evaluation.trials import Trial
from avbio.gallery import register
from avbio.gallery.experts import Choice
from avbio.gallery.names import key_of
from avbio.gallery.rosters import Everyone
from avbio.gallery.store import open_store
from avbio.identity.decision import Decision
from avbio.identity.embedders import TRAITS
from avbio.identity.enrolment import EnrolledFile
from avbio.identity.expert import Expert, Experts, ExpertSet, of_traits
from avbio.identity.requirements import WITHOUT_PHRASE
from avbio.identity.roster import Roster
from avbio.identity.samples import Probe, Sample, observe_traits, take_sample
from avbio.media import Limits

# Each probe claims its owner, their twins, and this many other people at most.
MOST_STRANGERS = 100
# What a recording is like, by what it lacks, and so what its trials require.
_KINDS_OF_FILE = {"no_picture": ("voice",), "no_sound": ("face",)}


@dataclass(frozen=True)
class System:
    """The experts to measure. It can be sent to a worker, which has avbio's own itself."""

    given: Sequence[Expert]
    others: ExpertSet

    def experts(self) -> Experts:
        choice = Choice(self.given, self.others)
        return dict(enumerate(map(choice.wanted, TRAITS)))


def enrolment_entries(entries: Sequence[ListedFile]) -> set[ListedFile]:
    """As the list says or else, of each person's videos, sounds and photos, the first half."""
    if any(entry.role for entry in entries):
        return {entry for entry in entries if entry.role == "enrol"}
    kinds = defaultdict(list)
    for entry in entries:
        media_type = mimetypes.guess_type(f"a{entry.path.suffix}")[0] or ""
        kinds[entry.person, media_type.partition("/")[0]].append(entry)
    return {entry for own in kinds.values() for entry in own[: max(len(own) // 2, 1)]}


@dataclass(frozen=True)
class Embedded:
    """One file, for each system."""

    files: dict[str, EnrolledFile | str]  # or why that system refuses it
    probes: dict[str, Probe]
    failure: str = ""


def _enrolled(sample: Sample, experts: Experts) -> EnrolledFile | str:
    try:
        return EnrolledFile.of(sample, experts)
    except EnrolmentError as error:
        return str(error)


@dataclass(frozen=True)
class Reading:
    """Decodes a file once."""

    systems: Mapping[str, System]
    require: Collection[str] | None
    rate: float
    limits: Limits | None

    @staticmethod
    def lost(task: tuple[ListedFile, bool], error: Exception) -> Embedded:
        return Embedded({}, {}, str(error))

    def __call__(self, task: tuple[ListedFile, bool]) -> Embedded:
        entry, enrols = task
        traits = WITHOUT_PHRASE if enrols else self.require or WITHOUT_PHRASE
        systems = {name: of_traits(each.experts(), traits) for name, each in self.systems.items()}
        experts = [expert for own in systems.values() for expert in own.values()]
        try:
            seen = observe_traits(entry.path, traits, experts, limits=self.limits, threads=1)
            if enrols:
                sample = take_sample(seen, traits)
                return Embedded({n: _enrolled(sample, e) for n, e in systems.items()}, {})
            sample = take_sample(seen, traits, false_accept_rate=self.rate)
        except InstallationError:
            raise
        except AvbioError as error:
            return self.lost(task, error)
        return Embedded({}, {name: Probe.of(sample, own) for name, own in systems.items()})


def enrolled_roster(
    name: str,
    experts: Experts,
    enrolled: Mapping[ListedFile, Embedded],
    twins: Collection[tuple[str, str]],
) -> tuple[Roster, dict[str, str]]:
    """Of a gallery that these files are enrolled in, and why each of the others could not be."""
    people, failures = defaultdict(list), {}
    for entry, embedded in enrolled.items():
        if isinstance(file := embedded.failure or embedded.files[name], str):
            failures[entry.name] = file
        else:
            people[entry.person].append((entry.name, file))
    store = open_store(None)
    store.open(lambda rows: None)
    with store.writing() as rows:
        for person, own in people.items():
            try:
                register.enrol(rows, experts, person, [file for _, file in own])
            except EnrolmentError as error:
                failures |= dict.fromkeys((file_name for file_name, _ in own), str(error))
        for person, twin in twins:
            register.declare_twins(rows, key_of(person), key_of(twin))
        return Everyone().roster(rows, experts), failures


def _required(probe: Probe, require: Collection[str] | None) -> tuple[str, ...]:
    if require:
        return tuple(trait for trait in WITHOUT_PHRASE if trait in require)
    lacks = set(probe.lacks.values())
    return next((own for lack, own in _KINDS_OF_FILE.items() if lack in lacks), WITHOUT_PHRASE)


def identity_trials(
    reading: Reading,
    name: str,
    roster: Roster,
    refusals: Collection[str],
    probes: Mapping[ListedFile, Embedded],
    twins: Collection[tuple[str, str]],
    seed: int,
) -> Iterator[Trial]:
    """One system's trials, each with the verdict that `Gallery.verify` gives a new recording."""
    experts = reading.systems[name].experts()
    needs = {
        entry: _required(embedded.probes[name], reading.require)
        for entry, embedded in probes.items()
        if not embedded.failure
    }
    if len(roster.names) < 2 or not needs:
        failure = next(filter(None, (*refusals, *(e.failure for e in probes.values()))), "")
        raise InputError(
            "an evaluation needs two people who can be enrolled, and further files to probe with; "
            f"found {len(roster.names)} and {len(needs)}. {failure}"
        )
    rows, usual = {p: row for row, p in enumerate(roster.names)}, Counter(needs.values())
    rng = np.random.default_rng(seed)
    for entry, embedded in probes.items():
        traits, owner = needs.get(entry) or usual.most_common(1)[0][0], entry.person
        common = f"{name} ({', '.join(traits)})", GENUINE, entry.name, owner, owner
        if embedded.failure or owner not in rows:
            verdict = "error" if embedded.failure else "undecided"
            reason = embedded.failure or "not_enrolled"
            yield Trial(*common, verdict, None, reason, columns=entry.columns)
        if embedded.failure:
            continue
        used = of_traits(experts, traits)
        probe = embedded.probes[name]
        result_of = Decision(roster, probe, used, traits, reading.rate).result_of
        family = [rows[b] for a, b in [(owner, owner), *twins] if a == owner and b in rows]
        # A claim on someone who lacks the trait always fails, and would flatter the rates.
        able = np.all([roster.holds(number) for number in used], axis=0)
        strangers = rng.permutation(np.setdiff1d(np.flatnonzero(able), family))[:MOST_STRANGERS]
        for row in (*sorted(family), *np.sort(strangers)):
            result = result_of(row)
            kind = GENUINE if result.name == owner else "twin" if row in family else "impostor"
            yield Trial(*common, result.verdict, result.score, result.reason)._replace(
                kind=kind,
                against=result.name,
                other=result.name,
                damage=result.damage,
                voice_score=result.voice_score,
                face_score=result.face_score,
                columns=entry.columns,
            )
