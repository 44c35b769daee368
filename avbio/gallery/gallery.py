"""The gallery: enrol people, and check who a recording shows."""

import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from numbers import Real
from pathlib import Path
from typing import Any

from avbio.core.deadlines import checked_timeout, deadline
from avbio.core.errors import InputError
from avbio.core.files import StrPath, check_output, replacing
from avbio.core.progress import Progress, no_progress
from avbio.gallery import audit, challenges, guessing, login, register, signup
from avbio.gallery.attempts import Attempts
from avbio.gallery.audit import AuditEntry
from avbio.gallery.context import Context, Shown
from avbio.gallery.experts import Choice, Given
from avbio.gallery.names import key_of
from avbio.gallery.register import Person
from avbio.gallery.store import copy_store, open_store
from avbio.identity.decision import Decision
from avbio.identity.embedders import TRAITS
from avbio.identity.expert import Expert, ExpertSet, newest
from avbio.identity.requirements import EVERYTHING, WITHOUT_PHRASE, is_login, required
from avbio.identity.result import IdentityResult, Ranking
from avbio.identity.samples import Probe
from avbio.liveness.loading import ModelChoice, as_fitted, load_learned_model
from avbio.media import Limits, Source, some_sources, sources_in
from avbio.phrases.choices import RecogniserChoice
from avbio.phrases.drawing import Phrase, draw_phrase
from avbio.phrases.listening import listen_for
from avbio.stats.calibration import DEFAULT_FALSE_ACCEPT_RATE, checked_rate
from avbio.stats.fitted import FittedThresholds, ThresholdsChoice, load_thresholds
from avbio.streaming.session import LivenessSession


def _listed(
    files: Any, listing: Callable[[Any], Sequence[Shown]] = some_sources
) -> Sequence[Shown]:
    """A session is listed as a recording is."""
    return listing(files)


class Gallery:
    """People's voices and faces, in one SQLite file, at a "postgresql://" address or, with neither,
    in memory.

    A gallery keeps the experts that it was made with, so its templates work in later releases.

    experts: for a new gallery, "pretrained" (the default, fetched on first use) or "bundled".
    voice, face: an `Expert` to use instead. One with your own function is needed at each opening.
    model: the liveness model.
    thresholds: fitted on your own recordings by an evaluation, to replace the models' own.
    recogniser: hears challenge phrases; see `check_phrase`.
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
        choice, fitted = Choice.of(voice, face, experts), load_thresholds(thresholds)
        loaded = load_learned_model(as_fitted(model, fitted), "a gallery")
        fitted.of("liveness", loaded.name)
        self._store = store = open_store(path)
        if store.is_new():
            choice.prepare(progress)  # before there is a store that names them
        store.open(choice.store)
        self._context = Context(
            store, choice, loaded, fitted, recogniser, limits, threads, progress
        )
        self.attempts = Attempts(self._context)  # the service's
        with store.reading() as rows:
            choice.check(self._context.experts(rows), store.name)

    @property
    def liveness_thresholds(self) -> FittedThresholds:
        curves = self._context.thresholds.curves.items()
        return FittedThresholds({key: curve for key, curve in curves if key[0] == "liveness"})

    @property
    def expert_set(self) -> ExpertSet:
        """Which of avbio's own sets its newest experts are like."""
        with self._store.reading() as rows:
            current = newest(self._context.experts(rows)).values()
        return "pretrained" if any(each.networks for each in current) else "bundled"

    def prepare(self) -> None:
        """Fetch and load its networks now, so that the first login does not wait for them."""
        self._context.prepared(TRAITS)

    def upgrade(self, *, voice: Expert | None = None, face: Expert | None = None) -> None:
        """Add the pretrained experts, or else those that are given.

        Each person moves over at their next accepted login or `add`. Until then they are checked
        as before, and `people()` shows those traits as `outdated`.
        """
        choice = Choice.of(voice, face, "pretrained")
        traits = [each.trait for each in choice.given] or TRAITS
        choice.prepare(self._context.progress, traits)
        earlier = self._context.choice
        self._context.choice = replace(earlier, given=[*earlier.given, *choice.given])
        with self._store.writing() as rows:
            present = {
                (each.trait, each.name) for each in newest(self._context.experts(rows)).values()
            }
            choice.store(rows, [t for t in traits if (t, choice.wanted(t).name) not in present])

    def people(self) -> list[Person]:
        """Everyone, by name."""
        with self._store.reading() as rows:
            return register.everyone(rows, self._context.experts(rows))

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
        files: Shown | Iterable[Shown],
        *,
        twin: str | None = None,
        challenge: str | None = None,
        id_photo: Source | None = None,
        unique: bool = False,
        false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
        timeout: float | None = None,
    ) -> None:
        """Enrol a new person from videos, voice recordings and photos.

        Raises EnrolmentError, and enrols nobody, if the name is taken or a file will not do.

        twin: the name of an identical twin, who may be enrolled before or after.
        challenge: one for this name, or its ID; by default its newest, if it has had any. The
            first video must then say the phrase.
        id_photo: a photo, such as an ID card's, that must show the same face. It is not kept.
        unique: refuse someone who is already enrolled under another name.
        false_accept_rate: of the liveness check, and of the comparison with the ID photo.
        """
        request = signup.Enrolment(
            name,
            _listed(files),
            twin,
            timeout,
            challenge_id=challenges.id_of(challenge),
            id_photo=id_photo,
            unique=unique,
            rate=checked_rate(false_accept_rate),
        )
        signup.enrol(self._context, request)

    def add(
        self,
        name: str,
        files: Shown | Iterable[Shown] = (),
        *,
        twin: str | None = None,
        timeout: float | None = None,
    ) -> None:
        """Add more files to an enrolled person, or declare their twin."""
        sources = _listed(files, some_sources if twin is None else sources_in)
        signup.enrol(self._context, signup.Enrolment(name, sources, twin, timeout, is_new=False))

    def forget_twins(self, name: str) -> None:
        """Withdraw every declaration that this person has a twin, on both sides."""
        with self._store.writing() as rows:
            rows.delete_twins(register.enrolled_key(rows, name))

    def remove(self, name: str) -> None:
        """Erase a person, or an unfinished sign-up, with their part of the audit trail. In a file,
        their data is overwritten."""
        with self._store.writing() as rows:
            if not (rows.challenges(key := key_of(name)) or rows.entries(key, -math.inf)):
                register.enrolled_key(rows, name)
            register.remove(rows, key)
            audit.record(rows, None, "remove")
        with self._store.reading() as rows:
            self._context.everyone.refresh(rows, self._context.experts(rows))

    def copy_to(self, path: StrPath) -> None:
        """Copy everything, as it is at one moment, to a new file or PostgreSQL database."""
        copy_store(self._store, open_store(path))

    def challenge(
        self,
        name: str,
        expires_in: float = 120,
        *,
        language: str | None = None,
        words: Iterable[str] | str | None = None,
    ) -> Phrase:
        """A random phrase for one login, or for the sign-up of a new name, within `expires_in`
        seconds. It is text to show, and has an `id`. From now on every login of theirs needs one.

        language, words: as for `draw_phrase`. By default it is eight digits, in English.
        """
        if not isinstance(expires_in, Real) or not 0 < expires_in <= sys.float_info.max:
            raise InputError(f"expires_in must be a positive number of seconds; got {expires_in!r}")
        key, phrase = key_of(name), draw_phrase(language=language, words=words)
        listen_for(phrase, self._context.recogniser)  # one that cannot be heard would lock them out
        with self._store.writing(key) as rows:
            login.issue_challenge(rows, key, phrase, float(expires_in))
        return phrase

    def session(
        self, phrase: str | None = None, *, false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE
    ) -> LivenessSession:
        """A session with this gallery's settings. Once it `is_done`, give it to `enroll` or
        `verify` in place of a file. It does not stop early, since a voice needs more speech."""
        context = self._context
        return LivenessSession(
            phrase=phrase,
            recogniser=context.recogniser,
            model=context.model,
            false_accept_rate=false_accept_rate,
            early=False,
            thresholds=self.liveness_thresholds,
            limits=context.limits,
        )

    def verify(
        self,
        name: str,
        probe: Shown,
        *,
        challenge: str | None = None,
        require: str | Iterable[str] = EVERYTHING,
        audio: Source | None = None,
        false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
        timeout: float | None = None,
    ) -> IdentityResult:
        """Is this recording of that person? The result is true only if the verdict is "accept".

        challenge: the one that it answers, or its ID; by default the person's newest.
        require: the traits that must all pass. A probe that lacks one is "undecided".
        false_accept_rate: the largest share of impostors that may pass each trait.

        With "liveness" or "phrase" this is a login: it refuses a recording that was used before,
        failures lead to a lock, and someone who has ever had a challenge needs one.
        """
        traits, rate = required(require), checked_rate(false_accept_rate)
        if (challenge_id := challenges.id_of(challenge)) is not None:
            traits.add("phrase")
        claim = login.Claim(name, probe, audio, traits, rate, checked_timeout(timeout))
        if is_login(traits):
            return login.log_in(self._context, claim, challenge_id)
        return login.verify(self._context, claim)

    def unlock(self, name: str) -> None:
        """End any lock, and forget the person's failed logins."""
        with self._store.writing(key_of(name)) as rows:
            guessing.clear(rows, key := register.enrolled_key(rows, name))
            audit.record(rows, key, "unlock")

    def identify(
        self,
        probe: Shown,
        *,
        require: str | Iterable[str] = WITHOUT_PHRASE,
        audio: Source | None = None,
        false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
        timeout: float | None = None,
    ) -> Ranking:
        """A result for each person, best first. The scores are those of `verify`, and the
        threshold rises with the gallery's size, so that `false_accept_rate` holds for all of it."""
        traits, rate = required(require, WITHOUT_PHRASE), checked_rate(false_accept_rate)
        context = self._context
        experts = context.prepared(traits)
        with deadline(timeout):
            sample = context.sample(context.observe(probe, traits, experts, audio), traits, rate)
            with self._store.reading() as rows:
                everyone = context.roster(rows)
            embedded = Probe.of(sample, everyone.experts_for(experts), context.threads)
        count = len(everyone.names)
        decision = Decision(
            everyone, embedded, experts, traits, rate, count, threads=context.threads
        )
        return Ranking(count, decision.result_at)

    def audit(self, name: str | None = None, *, since: datetime | None = None) -> list[AuditEntry]:
        """The audit trail, oldest first: everyone's, or one person's."""
        with self._store.reading() as rows:
            return audit.read(rows, None if name is None else key_of(name), since)

    def export_audit(
        self,
        path: StrPath,
        name: str | None = None,
        *,
        since: datetime | None = None,
        overwrite: bool = False,
    ) -> None:
        """Write it to a .csv or .jsonl file, which only its owner can read."""
        if (suffix := Path(path).suffix.lower()) not in (".csv", ".jsonl"):
            raise InputError(f"{path} must end in .jsonl or .csv")
        check_output(Path(path), overwrite)
        text = "".join(audit.lines(self.audit(name, since=since), suffix == ".csv"))
        with replacing(path) as scratch:
            scratch.touch(0o600)
            scratch.write_bytes(text.encode("utf-8", "backslashreplace"))

    def keep_audit(self, days: float) -> None:
        """Set how long this gallery keeps each entry; at first, 90 days. Older ones are erased."""
        with self._store.writing() as rows:
            audit.keep(rows, days)


def start_gallery(path: StrPath, request: signup.Enrolment, **settings: Any) -> None:
    """Enrol a first person. Each file is read once, and a failure leaves no gallery behind."""
    signup.enrol(Gallery(**settings)._context, request)
    signup.store_files(Gallery(path, **settings)._context, request)
