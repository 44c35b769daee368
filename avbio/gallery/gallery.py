"""The gallery: enrol people, and check who a recording shows."""

import hashlib
import math
import sqlite3
import weakref
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from numbers import Real

from avbio.check import ModelChoice, load_learned_model
from avbio.core.deadlines import checked_timeout, deadline
from avbio.core.errors import EnrolmentError, InputError, StoredFileError
from avbio.core.files import StrPath
from avbio.gallery import logins, people
from avbio.gallery.database import Database
from avbio.gallery.people import Person
from avbio.identity import enrolment
from avbio.identity.capture import Capture, Capturer, Probe
from avbio.identity.decision import Roster, decide
from avbio.identity.expert import TRAITS, Expert, Trait, bundled_bytes
from avbio.identity.result import IdentityResult, Ranking
from avbio.liveness.model import DEFAULT_FALSE_ACCEPT_RATE
from avbio.media import Limits, Source
from avbio.phrases.listening import Listener, RecogniserChoice, load_recogniser
from avbio.phrases.words import draw_phrase
from avbio.stats.calibration import checked_rate
from avbio.stats.fitted import ThresholdsChoice, load_thresholds

EVERYTHING = (*TRAITS, "liveness")

# Galleries that hold the same model share one loaded copy.
_loaded: weakref.WeakValueDictionary[bytes, Expert] = weakref.WeakValueDictionary()


def required(require: str | Iterable[str]) -> set[str]:
    given = (
        [require]
        if isinstance(require, str) or not isinstance(require, Iterable)
        else list(require)
    )
    if not all(trait in EVERYTHING for trait in given) or not set(given) & set(TRAITS):
        raise InputError(
            f'require needs "voice" or "face" or both, and may add "liveness"; got {require!r}'
        )
    return set(given)


class Gallery:
    """People's voices and faces, in one SQLite file or, without a path, in memory.

    The file keeps its own copy of the experts, so its scores stay the same in later releases.

    voice, face: an `Expert` to use instead of the bundled one. A file needs it at each opening.
    model: the liveness model.
    thresholds: fitted on your own recordings by an evaluation, to replace the models' own.
    recogniser: hears challenge phrases; see `check_liveness`.
    """

    def __init__(
        self,
        path: StrPath | None = None,
        *,
        voice: Expert | None = None,
        face: Expert | None = None,
        model: ModelChoice = "default",
        thresholds: ThresholdsChoice = None,
        recogniser: RecogniserChoice = None,
        limits: Limits | None = None,
        threads: int | None = None,
    ) -> None:
        self._given: dict[Trait, Expert | None] = {"voice": voice, "face": face}
        for trait, expert in self._given.items():
            if expert is not None and not (isinstance(expert, Expert) and expert.trait == trait):
                raise InputError(f"{trait} must be a {trait} expert from avbio.calibrate_expert")
        loaded, fitted = load_learned_model(model, "a gallery"), load_thresholds(thresholds)
        self._capture = Capturer(loaded, limits, threads, fitted.of("liveness", loaded.name))
        self._recogniser = recogniser
        self._database = Database(path, self._store_experts)
        self._roster: tuple[object, Roster] | None = None
        with self._database.reading() as connection:
            self._experts = {trait: self._stored_expert(connection, trait) for trait in TRAITS}
        for trait, own in self._experts.items():
            if curve := fitted.of(trait, own.name):
                self._experts[trait] = replace(own, thresholds=curve)

    def _store_experts(self, connection: sqlite3.Connection) -> None:
        for trait, expert in self._given.items():
            data = bundled_bytes(trait) if expert is None else expert.to_bytes()
            row = trait, hashlib.sha256(data).digest(), data
            connection.execute("INSERT INTO experts VALUES (?, ?, ?)", row)

    def _stored_expert(self, connection: sqlite3.Connection, trait: Trait) -> Expert:
        def column(name: str) -> bytes:
            rows = connection.execute(
                f"SELECT {name} FROM experts WHERE trait = ?", [trait]
            ).fetchall()
            if not rows or not isinstance(rows[0][0], bytes):
                raise StoredFileError(
                    f"{self._database.name} is damaged: its {trait} expert is missing"
                )
            return rows[0][0]

        digest, given = column("digest"), self._given[trait]
        stored = _loaded.get(digest) or Expert.from_bytes(column("model"), self._database.name)
        _loaded[digest] = stored
        if given is not None and given.name != stored.name:
            raise InputError(
                f"{self._database.name} was made with the {trait} expert "
                f'"{stored.name}", not "{given.name}"'
            )
        return stored if given is None or stored.embed else replace(stored, embed=given.embed)

    def people(self) -> list[Person]:
        """Everyone, by name."""
        with self._database.reading() as connection:
            return people.everyone(connection)

    def __iter__(self) -> Iterator[str]:
        return (person.name for person in self.people())

    def __len__(self) -> int:
        return len(self.people())

    def __contains__(self, name: object) -> bool:
        with self._database.reading() as connection:
            return isinstance(name, str) and bool(name) and people.exists(connection, name)

    def enroll(
        self,
        name: str,
        files: Source | Iterable[Source],
        *,
        twin: str | None = None,
        timeout: float | None = None,
    ) -> None:
        """Enrol a new person from videos, voice recordings and photos.

        `twin` names an identical twin, who may be enrolled before or after. Raises
        EnrolmentError, and changes nothing, if the name is taken or a file will not do.
        """
        with deadline(timeout):
            self._store(name, enrolment.listed(files), twin, is_new=True)

    def add(
        self,
        name: str,
        files: Source | Iterable[Source] = (),
        *,
        twin: str | None = None,
        timeout: float | None = None,
    ) -> None:
        """Add more files to an enrolled person, or declare their twin."""
        sources = enrolment.listed(files, may_be_empty=twin is not None)
        with deadline(timeout):
            self._store(name, sources, twin, is_new=False)

    def _store(self, name: str, sources: list[Source], twin: str | None, is_new: bool) -> None:
        def check_name(connection: sqlite3.Connection) -> None:
            if not is_new:
                people.require(connection, name)
            elif people.exists(connection, name):
                raise EnrolmentError(
                    f"{name!r} is already enrolled; add to them, or remove them first", "name_taken"
                )

        if twin is not None and people.key_of(twin) == people.key_of(name):
            raise InputError("a person cannot be their own twin")
        with self._database.reading() as connection:
            check_name(connection)
        captures = [enrolment.checked(self._capture(source, EVERYTHING)) for source in sources]
        vectors = enrolment.weighted_vectors(captures, self._experts)
        enrolment.check_alike(self._experts, vectors)
        heard = [each.soundprint.fingerprint() for each in captures if each.soundprint]
        with self._database.writing() as connection:
            check_name(connection)  # again, since another writer may have come between
            earlier = people.stored_vectors(connection, name, self._experts)
            if "voice" not in earlier:
                enrolment.check_enough_speech(captures)
            enrolment.check_alike(
                self._experts,
                {
                    "the new files": enrolment.summed(vectors.values()),
                    "what was enrolled before": earlier,
                },
            )
            people.store_person(connection, name, len(sources), twin)
            for trait, vector in enrolment.summed([earlier, *vectors.values()]).items():
                people.store_vector(connection, name, self._experts[trait], vector)
            for fingerprint in heard:
                logins.remember(connection, name, fingerprint, enrolled=True)

    def forget_twins(self, name: str) -> None:
        """Withdraw every declaration that this person has a twin, on both sides."""
        with self._database.writing() as connection:
            people.forget_twins(connection, name)

    def remove(self, name: str) -> None:
        """Erase a person. Their data is overwritten in the file."""
        with self._database.writing() as connection:
            people.delete_person(connection, name)
        self._roster = None

    def challenge(self, name: str, expires_in: float = 120) -> str:
        """Random words that the person's next login must speak, within `expires_in` seconds.

        The phrase serves one attempt. From now on every login of theirs needs a new one.
        """
        if not isinstance(expires_in, Real) or not 0 < expires_in < math.inf:
            raise InputError(f"expires_in must be a positive number of seconds; got {expires_in!r}")
        load_recogniser(self._recogniser)  # without one, a challenge would lock the person out
        phrase = draw_phrase()
        with self._database.writing() as connection:
            people.require(connection, name)
            logins.set_challenge(connection, name, phrase, expires_in)
        return phrase

    def _experts_for(self, traits: set[str]) -> Mapping[Trait, Expert]:
        return {trait: expert for trait, expert in self._experts.items() if trait in traits}

    def verify(
        self,
        name: str,
        probe: Source,
        *,
        require: str | Iterable[str] = EVERYTHING,
        audio: Source | None = None,
        false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
        timeout: float | None = None,
    ) -> IdentityResult:
        """Is this recording of that person? The result is true only if the verdict is "accept".

        require: the traits that must all pass. A probe that lacks one is "undecided".
        false_accept_rate: the largest share of impostors that may pass each trait.

        With "liveness" this is a login: it needs the person's challenge phrase, if they have
        ever had one, and it refuses a recording that was used before.
        """
        traits, rate = required(require), checked_rate(false_accept_rate)
        checked_timeout(timeout)  # before a challenge is spent
        experts, is_login = self._experts_for(traits), "liveness" in traits
        with (self._database.writing if is_login else self._database.reading)() as connection:
            people.require(connection, name)
            challenge = logins.take_challenge(connection, name) if is_login else logins.Challenge()
        listener = Listener.of(challenge.phrase, self._recogniser) if challenge.phrase else None
        with deadline(timeout):
            capture = self._capture(probe, traits, audio, rate, listener)
            embedded = Probe.of(capture, experts)
        with self._database.reading() as connection:
            people.require(connection, name)
            family = people.roster(connection, experts, name)
        _, result_of = decide(family, embedded, experts, is_login, rate, 1)
        result = result_of(family.names.index(name))
        if challenge.failure:
            return result.refused(challenge.failure)
        if is_login and result and not self._use_once(name, capture):
            return result.refused("replay")
        return result

    def _use_once(self, name: str, capture: Capture) -> bool:
        """Remember the recording unless it is known. In one transaction, only one racer wins."""
        soundprint = capture.soundprint
        assert soundprint is not None  # it was live, so it has speech
        fingerprint = soundprint.fingerprint()
        with self._database.writing() as connection:
            people.require(connection, name)
            if soundprint.repeats(logins.fingerprints(connection, name)):
                return False
            logins.remember(connection, name, fingerprint, enrolled=False)
        return True

    def identify(
        self,
        probe: Source,
        *,
        require: str | Iterable[str] = EVERYTHING,
        audio: Source | None = None,
        false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
        timeout: float | None = None,
    ) -> Ranking:
        """A result for each person, best first. The scores are those of `verify`, and the
        threshold rises with the gallery's size, so that `false_accept_rate` holds for all of it."""
        traits, rate = required(require), checked_rate(false_accept_rate)
        experts, cached = self._experts_for(traits), self._roster
        with deadline(timeout):
            embedded = Probe.of(self._capture(probe, traits, audio, rate), experts)
        with self._database.reading() as connection:
            revision = people.revision(connection)
            if cached is None or cached[0] != revision:
                self._roster = cached = revision, people.roster(connection, self._experts)
        everyone = cached[1]
        order, result_of = decide(
            everyone, embedded, experts, "liveness" in traits, rate, len(everyone.names)
        )
        return Ranking(len(order), lambda place: result_of(order[place]))
