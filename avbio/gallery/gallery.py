"""The gallery: enrol people, and check who a recording shows."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

from avbio.core.deadlines import checked_timeout, deadline
from avbio.core.errors import InputError
from avbio.core.files import StrPath
from avbio.core.progress import Progress, no_progress
from avbio.gallery import logins, register
from avbio.gallery.experts import Choice, Given, stored_experts, with_thresholds
from avbio.gallery.names import key_of
from avbio.gallery.register import Person
from avbio.gallery.sqlite import SqliteStore, is_new_store
from avbio.gallery.store import Store, Transaction
from avbio.identity.decision import decide
from avbio.identity.embedders import TRAITS
from avbio.identity.enrolment import EnrolledFile, first_templates
from avbio.identity.expert import Expert, Experts, ExpertSet, newest, of_traits
from avbio.identity.result import IdentityResult, Ranking
from avbio.identity.roster import Roster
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

    A gallery keeps the experts that it was made with, so its templates work in later releases.

    experts: for a new gallery, "pretrained" (the default, fetched on first use) or "bundled".
    voice, face: an `Expert` to use instead. One with your own function is needed at each opening.
    model: the liveness model.
    thresholds: fitted on your own recordings by an evaluation, to replace the models' own.
    recogniser: hears challenge phrases; see `check_liveness`.
    progress: called with a stage, the bytes done and the bytes in all, during a download.
    """

    def __init__(
        self,
        path: StrPath | None = None,
        *,
        experts: ExpertSet | None = None,
        voice: Given = None,
        face: Given = None,
        model: ModelChoice = "default",
        thresholds: ThresholdsChoice = None,
        recogniser: RecogniserChoice = None,
        limits: Limits | None = None,
        threads: int | None = None,
        progress: Progress = no_progress,
    ) -> None:
        self._choice, self._thresholds = (
            Choice.of(voice, face, experts),
            load_thresholds(thresholds),
        )
        self._model = load_learned_model(model, "a gallery")
        self._fitted = self._thresholds.of("liveness", self._model.name)
        self._recogniser, self._limits, self._threads = recogniser, limits, threads
        self._progress = progress
        if is_new_store(path):
            self._choice.prepare(progress)  # before there is a file that names them
        self._store: Store = SqliteStore(path, self._choice.store)
        self._roster: tuple[object, Roster] | None = None
        with self._store.reading() as rows:
            self._choice.check(self._experts(rows), self._store.name)

    def _experts(self, rows: Transaction, traits: Collection[str] = TRAITS) -> Experts:
        """They are read each time, since another process may have added some."""
        self._loaded = stored = stored_experts(rows, self._store.name)  # keeps them in memory
        usable = {number: self._choice.with_function(each) for number, each in stored.items()}
        return of_traits(with_thresholds(usable, self._thresholds), traits)

    def _prepared(self, traits: Collection[str]) -> Experts:
        """With their networks loaded, which no deadline or transaction should wait for."""
        with self._store.reading() as rows:
            experts = self._experts(rows, traits)
        for expert in experts.values():
            expert.prepare(self._progress)
        return experts

    def upgrade(self, *, voice: Expert | None = None, face: Expert | None = None) -> None:
        """Add the pretrained experts, or else those that are given.

        Each person moves over at their next accepted login or `add`. Until then they are checked
        as before, and `people()` shows those traits as `outdated`.
        """
        choice = Choice.of(voice, face, "pretrained")
        traits = [each.trait for each in choice.given] or TRAITS
        choice.prepare(self._progress, traits)
        self._choice = replace(self._choice, given=[*self._choice.given, *choice.given])
        with self._store.writing() as rows:
            present = {(each.trait, each.name) for each in newest(self._experts(rows)).values()}
            choice.store(rows, [t for t in traits if (t, choice.wanted(t).name) not in present])

    def people(self) -> list[Person]:
        """Everyone, by name."""
        with self._store.reading() as rows:
            return register.everyone(rows, self._experts(rows))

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
        self._enrol(name, some_sources(files), twin, timeout, is_new=True)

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
        self._enrol(name, sources, twin, timeout, is_new=False)

    def _sample(
        self,
        source: Source,
        traits: Collection[str],
        experts: Experts,
        audio: Source | None = None,
        rate: float = DEFAULT_FALSE_ACCEPT_RATE,
        listener: Listener | None = None,
    ) -> Sample:
        seen = observe_traits(source, traits, experts.values(), audio, self._limits, self._threads)
        return take_sample(seen, traits, self._model, rate, self._fitted, listener)

    def _enrol(
        self,
        name: str,
        sources: Sequence[Source],
        twin: str | None,
        timeout: float | None,
        is_new: bool,
    ) -> list[EnrolledFile]:
        experts = self._prepared(TRAITS if sources else ())
        with self._store.reading() as rows:
            register.check_name(rows, name, twin, is_new)
            needed = register.enrolling_experts(rows, experts, name)
        with deadline(timeout):
            samples = (self._sample(source, EVERYTHING, needed) for source in sources)
            files = [EnrolledFile.of(sample, needed, self._threads) for sample in samples]
        self._store_files(name, files, twin, is_new)
        return files

    def _store_files(
        self, name: str, files: Sequence[EnrolledFile], twin: str | None, is_new: bool
    ) -> None:
        with self._store.writing() as rows:
            register.check_name(rows, name, twin, is_new)  # another writer may have come between
            register.enrol(rows, self._experts(rows), name, files)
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
        experts, is_login = self._prepared(traits), "liveness" in traits
        with (self._store.writing if is_login else self._store.reading)() as rows:
            key = register.enrolled_key(rows, name)
            challenge = logins.take_challenge(rows, key) if is_login else logins.Challenge()
        listener = Listener.of(challenge.phrase, self._recogniser) if challenge.phrase else None
        with deadline(timeout):
            sample = self._sample(probe, traits, experts, audio, rate, listener)
            with self._store.reading() as rows:
                around = register.roster(rows, experts, register.enrolled_key(rows, name))
            row = around.names.index(name)
            embedded = Probe.of(sample, around.experts_for(experts, row), self._threads)
        result = decide(around, embedded, experts, is_login, rate, 1)[1](row)
        if challenge.failure:
            return result.refused(challenge.failure)
        if not (is_login and result):
            return result
        newer = {n: expert for n, expert in newest(experts).items() if not around.holds(n)[row]}
        return result if self._accept_once(name, sample, newer) else result.refused("replay")

    def _accept_once(self, name: str, sample: Sample, newer: Experts) -> bool:
        """Remember the recording unless it is known. In one transaction, only one racer wins."""
        soundprint = sample.soundprint
        assert soundprint is not None  # it was live, so it has speech
        fingerprint, vectors = (
            soundprint.fingerprint(),
            first_templates(sample, newer, self._threads),
        )
        with self._store.writing() as rows:
            key = register.enrolled_key(rows, name)
            if soundprint.repeats(logins.fingerprints(rows, key)):
                return False
            logins.remember(rows, key, fingerprint, is_enrolment=False)
            register.move_over(rows, newer, key, vectors)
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
        experts, cached = self._prepared(traits), self._roster
        with deadline(timeout):
            sample = self._sample(probe, traits, experts, audio, rate)
            with self._store.reading() as rows:
                if cached is None or cached[0] != rows.revision():
                    cached = rows.revision(), register.roster(rows, self._experts(rows))
            self._roster, everyone = cached, cached[1]
            embedded = Probe.of(sample, everyone.experts_for(experts), self._threads)
        order, result_of = decide(
            everyone, embedded, experts, "liveness" in traits, rate, len(everyone.names)
        )
        return Ranking(len(order), lambda place: result_of(order[place]))


def start_gallery(
    path: StrPath, name: str, files: Iterable[Source], twin: str | None, **settings: Any
) -> None:
    """Enrol a first person. Each file is read once, and a failure leaves no gallery behind."""
    enrolled = Gallery(**settings)._enrol(name, some_sources(files), twin, None, is_new=True)
    Gallery(path, **settings)._store_files(name, enrolled, twin, is_new=True)
