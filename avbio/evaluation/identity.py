"""Identity trials: some of each person's files enrol, and the rest claim to be each person."""

import mimetypes
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from avbio.check import load_learned_model
from avbio.core.errors import AvbioError, InputError
from avbio.evaluation.lists import GENUINE, ListedFile
from avbio.evaluation.trials import Trial
from avbio.gallery.gallery import EVERYTHING
from avbio.identity import enrolment
from avbio.identity.capture import Capturer, Probe
from avbio.identity.decision import Roster, decide
from avbio.identity.expert import TRAITS, Expert, Templates, Trait, bundled_expert
from avbio.media import Limits

# Each probe claims its owner, their twins, and this many other people at most.
MOST_STRANGERS = 100
Experts = Mapping[Trait, Expert]
# What a recording is like, by what it lacks, and so what its trials require.
_KINDS_OF_FILE = {"no_picture": ("voice",), "no_sound": ("face",)}


def with_bundled(own: Experts) -> Experts:
    return {trait: own.get(trait) or bundled_expert(trait) for trait in TRAITS}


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

    enrolled: dict[str, enrolment.Vectors]
    probes: dict[str, Probe]
    failure: str = ""


@dataclass(frozen=True)
class Embedder:
    """Decodes a file once. It can be sent to a worker, which has the bundled experts itself."""

    systems: Mapping[str, Experts]
    require: Collection[str] | None
    rate: float
    limits: Limits | None

    @staticmethod
    def lost(task: tuple[ListedFile, bool], error: Exception) -> Embedded:
        return Embedded({}, {}, str(error))

    def __call__(self, task: tuple[ListedFile, bool]) -> Embedded:
        entry, enrols = task
        capturer = Capturer(load_learned_model("default", "identity"), self.limits, threads=1)
        systems = {name: with_bundled(own) for name, own in self.systems.items()}
        try:
            if enrols:
                capture = enrolment.checked(capturer(entry.path, EVERYTHING))
                vectors = {n: enrolment.weighted_vectors([capture], e) for n, e in systems.items()}
                return Embedded({n: enrolment.summed(v.values()) for n, v in vectors.items()}, {})
            traits = self.require or EVERYTHING
            capture = capturer(entry.path, traits, false_accept_rate=self.rate)
        except AvbioError as error:
            return self.lost(task, error)
        return Embedded(
            {},
            {
                name: Probe.of(capture, {t: each for t, each in experts.items() if t in traits})
                for name, experts in systems.items()
            },
        )


def _roster(
    vectors: Mapping[str, enrolment.Vectors], experts: Experts, twins: Collection[tuple[str, str]]
) -> Roster:
    """As a gallery of these people would give it."""
    rows, templates = {name: row for row, name in enumerate(vectors)}, {}
    for trait, expert in experts.items():
        table = np.full((len(rows), len(expert.centre) + 2), np.nan, np.float32)
        for name, own in vectors.items():
            if trait in own:
                one = expert.templates(own[trait][None])
                table[rows[name]] = np.r_[one.levels, one.spreads, one.vectors[0]]
        templates[trait] = Templates(table[:, 2:], table[:, 0], table[:, 1])
    pairs = [(rows[a], rows[b]) for a, b in twins if a in rows and b in rows]
    has_twin = np.isin(list(rows), [person for person, _ in twins])
    return Roster(list(rows), templates, has_twin, np.array(pairs, np.intp).reshape(-1, 2))


def _required(probe: Probe, require: Collection[str] | None) -> tuple[str, ...]:
    if require:
        return tuple(trait for trait in EVERYTHING if trait in require)
    lacks = set(probe.lacks.values())
    return next((own for lack, own in _KINDS_OF_FILE.items() if lack in lacks), EVERYTHING)


def identity_trials(
    embedder: Embedder,
    name: str,
    enrolled: Mapping[ListedFile, Embedded],
    probes: Mapping[ListedFile, Embedded],
    twins: Collection[tuple[str, str]],
    seed: int,
) -> Iterator[Trial]:
    """One system's trials, each with the verdict that `Gallery.verify` gives a new recording."""
    files, experts = defaultdict(list), with_bundled(embedder.systems[name])
    for entry, embedded in enrolled.items():
        if not embedded.failure:
            files[entry.person].append(embedded.enrolled[name])
    needs = {
        entry: _required(embedded.probes[name], embedder.require)
        for entry, embedded in probes.items()
        if not embedded.failure
    }
    if len(files) < 2 or not needs:
        failure = next((e.failure for e in (*enrolled.values(), *probes.values()) if e.failure), "")
        raise InputError(
            "an evaluation needs two people who can be enrolled, and further files to probe with; "
            f"found {len(files)} and {len(needs)}. {failure}"
        )
    roster = _roster({p: enrolment.summed(own) for p, own in files.items()}, experts, twins)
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
        used = {trait: each for trait, each in experts.items() if trait in traits}
        probe = embedded.probes[name]
        _, result_of = decide(roster, probe, used, "liveness" in traits, embedder.rate, 1)
        family = [rows[b] for a, b in [(owner, owner), *twins] if a == owner and b in rows]
        # A claim on someone who lacks the trait always fails, and would flatter the rates.
        able = np.all([~np.isnan(roster.templates[trait].levels) for trait in used], axis=0)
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
