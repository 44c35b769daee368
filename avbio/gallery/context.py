"""What a gallery's enrolments and logins share: its store, its models and its settings."""

from collections.abc import Collection
from dataclasses import dataclass, field

from avbio.capture.observation import Observation
from avbio.core.errors import InputError
from avbio.core.progress import Progress
from avbio.gallery.challenges import Challenge
from avbio.gallery.experts import Choice, stored_experts, with_thresholds
from avbio.gallery.rosters import Everyone
from avbio.gallery.store import Store, Transaction
from avbio.identity.embedders import TRAITS
from avbio.identity.expert import Experts, newest, of_traits
from avbio.identity.roster import Roster
from avbio.identity.samples import Sample, observe_traits, take_sample
from avbio.liveness.learned import LearnedModel
from avbio.media import Limits, Source
from avbio.phrases.choices import RecogniserChoice
from avbio.phrases.listening import Listener, listen_for
from avbio.stats.calibration import DEFAULT_FALSE_ACCEPT_RATE
from avbio.stats.fitted import FittedThresholds
from avbio.streaming.session import LivenessSession

Shown = Source | LivenessSession


@dataclass(eq=False)
class Context:
    store: Store
    choice: Choice
    model: LearnedModel
    thresholds: FittedThresholds
    recogniser: RecogniserChoice
    limits: Limits | None
    threads: int | None
    progress: Progress
    everyone: Everyone = field(default_factory=Everyone)
    _in_memory: Experts = field(default_factory=dict)  # so that they are not loaded again

    def experts(self, rows: Transaction, traits: Collection[str] = TRAITS) -> Experts:
        """They are looked up each time, since another process may have added some."""
        self._in_memory = stored = stored_experts(rows, self.store.name)
        usable = {number: self.choice.with_function(each) for number, each in stored.items()}
        return of_traits(with_thresholds(usable, self.thresholds), traits)

    def prepared(self, traits: Collection[str]) -> Experts:
        """With their networks loaded, which no deadline or transaction should wait for."""
        with self.store.reading() as rows:
            experts = self.experts(rows, traits)
        for expert in experts.values():
            expert.prepare(self.progress)
        return experts

    def roster(self, rows: Transaction) -> Roster:
        return self.everyone.roster(rows, self.experts(rows))

    def listener(self, challenge: Challenge) -> Listener | None:
        if challenge.phrase is None or challenge.failure:
            return None
        return listen_for(challenge.phrase, self.recogniser)

    def observe(
        self, source: Shown, traits: Collection[str], experts: Experts, audio: Source | None = None
    ) -> Observation:
        if isinstance(source, LivenessSession):
            if audio is not None or source.model.is_thorough != self.model.is_thorough:
                raise InputError("a session needs the gallery's liveness model, and its own sound")
            return source.observation()
        return observe_traits(
            source,
            traits,
            experts.values(),
            audio,
            self.limits,
            self.threads,
            self.model.is_thorough,
        )

    def sample(
        self,
        seen: Observation,
        traits: Collection[str],
        rate: float = DEFAULT_FALSE_ACCEPT_RATE,
        listener: Listener | None = None,
    ) -> Sample:
        fitted = self.thresholds.of("liveness", self.model.name)
        return take_sample(seen, traits, self.model, rate, fitted, listener and listener.find)

    def model_names(
        self, experts: Experts, is_judged: bool, listener: Listener | None
    ) -> dict[str, object]:
        """For the audit trail."""
        return {
            **{f"{each.trait}_model": each.name for each in newest(experts).values()},
            "liveness_model": self.model.name if is_judged else None,
            "recogniser": listener and listener.name,
        }
