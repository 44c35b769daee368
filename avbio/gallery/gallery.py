"""The gallery: enrol people, and check who a recording shows."""

import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

from avbio.core.deadlines import checked_timeout, deadline
from avbio.core.errors import InputError
from avbio.core.files import StrPath
from avbio.gallery import logins, register
from avbio.gallery.experts import checked_experts, store_experts, stored_expert
from avbio.gallery.names import key_of
from avbio.gallery.register import Experts, Person
from avbio.gallery.sqlite import SqliteStore
from avbio.gallery.store import Store
from avbio.identity.decision import Roster, decide
from avbio.identity.embedders import TRAITS
from avbio.identity.enrolment import EnrolledFile
from avbio.identity.expert import Expert
from avbio.identity.result import IdentityResult, Ranking
from avbio.identity.samples import Probe, Sample, observe_traits, take_sample
from avbio.liveness.loading import ModelChoice, load_learned_model
from avbio.media import Limits, Source, some_sources, sources_in
from avbio.phrases.listening import Listener, RecogniserChoice, load_recogniser
from avbio.phrases.words import draw_phrase
from avbio.stats.calibration import DEFAULT_FALSE_ACCEPT_RATE, checked_rate
from avbio.stats.fitted import ThresholdsChoice, load_thresholds

EVERYTHING = (*TRAITS, "liveness")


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

    The file keeps its own copy of the experts, so its templates still work in later releases.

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
        given = checked_experts(voice, face)
        self._model, fitted = load_learned_model(model, "a gallery"), load_thresholds(thresholds)
        self._fitted = fitted.of("liveness", self._model.name)
        self._recogniser, self._limits, self._threads = recogniser, limits, threads
        self._store: Store = SqliteStore(path, partial(store_experts, given))
        self._roster: tuple[object, Roster] | None = None
        with self._store.reading() as rows:
            self._experts = {t: stored_expert(rows, self._store.name, t, given[t]) for t in TRAITS}
        for trait, own in self._experts.items():
            if curve := fitted.of(trait, own.name):
                self._experts[trait] = replace(own, thresholds=curve)

    def people(self) -> list[Person]:
        """Everyone, by name."""
        with self._store.reading() as rows:
            return register.everyone(rows)

    def __iter__(self) -> Iterator[str]:
        return (person.name for person in self.people())

    def __len__(self) -> int:
        return len(self.people())

    def __contains__(self, name: object) -> bool:
        with self._store.reading() as rows:
            return isinstance(name, str) and bool(name) and bool(rows.people([key_of(name)]))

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
            samples = (self._sample(source, EVERYTHING) for source in some_sources(files))
            self._enrol(name, samples, twin, is_new=True)

    def add(
        self,
        name: str,
        files: Source | Iterable[Source] = (),
        *,
        twin: str | None = None,
        timeout: float | None = None,
    ) -> None:
        """Add more files to an enrolled person, or declare their twin."""
        sources = some_sources(files) if twin is None else sources_in(files)
        with deadline(timeout):
            samples = (self._sample(source, EVERYTHING) for source in sources)
            self._enrol(name, samples, twin, is_new=False)

    def _sample(
        self,
        source: Source,
        traits: Collection[str],
        audio: Source | None = None,
        rate: float = DEFAULT_FALSE_ACCEPT_RATE,
        listener: Listener | None = None,
    ) -> Sample:
        seen = observe_traits(source, traits, audio, self._limits, self._threads)
        return take_sample(seen, traits, self._model, rate, self._fitted, listener)

    def _enrol(self, name: str, samples: Iterable[Sample], twin: str | None, is_new: bool) -> None:
        with self._store.reading() as rows:
            register.check_name(rows, name, twin, is_new)
        files = [EnrolledFile.of(sample, self._experts) for sample in samples]
        with self._store.writing() as rows:
            register.check_name(rows, name, twin, is_new)  # another writer may have come between
            register.enrol(rows, self._experts, name, files)
            if twin is not None:
                register.declare_twins(rows, key_of(name), key_of(twin))

    def forget_twins(self, name: str) -> None:
        """Withdraw every declaration that this person has a twin, on both sides."""
        with self._store.writing() as rows:
            rows.delete_twins(register.enrolled_key(rows, name))

    def remove(self, name: str) -> None:
        """Erase a person. Their data is overwritten in the file."""
        with self._store.writing() as rows:
            register.remove(rows, register.enrolled_key(rows, name))
        self._roster = None

    def challenge(self, name: str, expires_in: float = 120) -> str:
        """Random words that the person's next login must speak, within `expires_in` seconds.

        The phrase serves one attempt. From now on every login of theirs needs a new one.
        """
        if not isinstance(expires_in, Real) or not 0 < expires_in < math.inf:
            raise InputError(f"expires_in must be a positive number of seconds; got {expires_in!r}")
        load_recogniser(self._recogniser)  # without one, a challenge would lock the person out
        phrase = draw_phrase()
        with self._store.writing() as rows:
            logins.set_challenge(rows, register.enrolled_key(rows, name), phrase, expires_in)
        return phrase

    def _experts_for(self, traits: set[str]) -> Experts:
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
        with (self._store.writing if is_login else self._store.reading)() as rows:
            key = register.enrolled_key(rows, name)
            challenge = logins.take_challenge(rows, key) if is_login else logins.Challenge()
        listener = Listener.of(challenge.phrase, self._recogniser) if challenge.phrase else None
        with deadline(timeout):
            sample = self._sample(probe, traits, audio, rate, listener)
            embedded = Probe.of(sample, experts)
        with self._store.reading() as rows:
            family = register.roster(rows, experts, register.enrolled_key(rows, name))
        _, result_of = decide(family, embedded, experts, is_login, rate, 1)
        result = result_of(family.names.index(name))
        if challenge.failure:
            return result.refused(challenge.failure)
        if is_login and result and not self._use_once(name, sample):
            return result.refused("replay")
        return result

    def _use_once(self, name: str, sample: Sample) -> bool:
        """Remember the recording unless it is known. In one transaction, only one racer wins."""
        soundprint = sample.soundprint
        assert soundprint is not None  # it was live, so it has speech
        fingerprint = soundprint.fingerprint()
        with self._store.writing() as rows:
            key = register.enrolled_key(rows, name)
            if soundprint.repeats(logins.fingerprints(rows, key)):
                return False
            logins.remember(rows, key, fingerprint, is_enrolment=False)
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
            embedded = Probe.of(self._sample(probe, traits, audio, rate), experts)
        with self._store.reading() as rows:
            revision = rows.revision()
            if cached is None or cached[0] != revision:
                self._roster = cached = revision, register.roster(rows, self._experts)
        everyone = cached[1]
        order, result_of = decide(
            everyone, embedded, experts, "liveness" in traits, rate, len(everyone.names)
        )
        return Ranking(len(order), lambda place: result_of(order[place]))


def start_gallery(
    path: StrPath, name: str, files: Iterable[Source], twin: str | None, **settings: Any
) -> None:
    """Enrol a first person. Each file is read once, and a failure leaves no gallery behind."""
    trial = Gallery(**settings)
    samples = [trial._sample(source, EVERYTHING) for source in some_sources(files)]
    trial._enrol(name, samples, twin, is_new=True)
    Gallery(path, **settings)._enrol(name, samples, twin, is_new=True)
