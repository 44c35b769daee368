"""From each trait's scores to a verdict for every person."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass

import numpy as np

from avbio.core.arrays import Flags, Floats, Integers
from avbio.identity.embedders import TRAITS, Trait
from avbio.identity.expert import Experts, of_traits
from avbio.identity.population import impostor_shift
from avbio.identity.result import REASONS, IdentityResult
from avbio.identity.roster import Roster
from avbio.identity.samples import Probe
from avbio.liveness.result import WRONG_PHRASE_SCORE
from avbio.media.damage import with_damage

# The probe must favour the claimed twin by this log-likelihood ratio.
_TWIN_LEAD = 1.0
# A twin who cannot be compared with is an impostor unlike those that the thresholds were set on.
_UNSEEN_TWIN_STRICTNESS = 10
# With both traits, the score is against a mixture of impostors: one with neither the voice nor
# the face, one with the face, and one with the voice. So no face makes up for a wrong voice.
_LOG_PRIORS = np.log([0.5, 0.49, 0.01])


def _needed_margin(traits: int, people: int) -> float:
    """The summed margin that only one in `people` of the impostors who pass the thresholds reaches.

    A trait's margin is the log of the false-accept rate allowed over the rate at its score. For
    an impostor it is exponentially distributed, and the sum of two has the tail (1 + x) exp(-x).
    """
    margin = math.log(people)
    for _ in range(30 if traits == 2 else 0):
        margin = math.log(people) + math.log1p(margin)
    return margin


@dataclass(frozen=True, eq=False)
class _Comparison:
    """One trait of a probe against everyone, each by the newest expert that has their template."""

    numbers: Integers  # of those experts; -1 for someone who lacks the trait
    scores: Floats  # NaN where the probe or the person lacks it
    twin_leads: Floats  # over the best twin: infinite with no twin, NaN with none to compare
    by_expert: Mapping[int, Floats]
    shifts: Floats  # of each person's threshold

    @classmethod
    def of(cls, roster: Roster, probe: Probe, experts: Experts) -> "_Comparison":
        numbers, scores = roster.newest(experts), np.full(len(roster.names), np.nan)
        gaps, by_expert = np.full(len(roster.twins), np.nan), {}
        for number in sorted(set(experts) & set(probe.vectors)) if roster.names else ():
            template = experts[number].templates(probe.vectors[number][None])
            by_expert[number] = own = experts[number].scores(roster.templates[number], template)
            scores = np.where(numbers == number, own, scores)
            newer = own[roster.twins[:, 0]] - own[roster.twins[:, 1]]
            gaps = np.where(np.isnan(newer), gaps, newer)
        # Twins who share no expert cannot be told apart until one of them has moved over.
        gaps[np.isnan(gaps) & (numbers[roster.twins] >= 0).all(axis=1)] = 0
        leads = np.where(roster.has_twin, np.nan, np.inf)
        np.fmin.at(leads, roster.twins[:, 0], gaps)
        return cls(numbers, scores, leads, by_expert, np.zeros(len(scores)))

    def adapt(self, roster: Roster, probe: Probe, experts: Experts, rows: Flags) -> None:
        """Take those people's impostors to be like their neighbours."""
        for row in np.flatnonzero(rows).tolist():
            number = int(self.numbers[row])
            self.shifts[row] = impostor_shift(
                experts[number],
                roster.templates[number],
                self.by_expert[number],
                row,
                roster.neighbours(row, number),
                probe.is_narrowband,
            )

    def margins(self, experts: Experts, rate: float) -> Floats:
        """The log of the rate over the share of impostors who reach each score."""
        margins, lowered = np.full(len(self.scores), np.nan), self.scores - self.shifts
        for number in self.by_expert:
            own = self.numbers == number
            margins[own] = math.log(rate) - experts[number].thresholds.log_rates(lowered[own])
        return margins

    def threshold(self, experts: Experts, rate: float, row: int) -> float:
        return experts[int(self.numbers[row])].thresholds(rate) + float(self.shifts[row])


def _mismatches(margins: Mapping[Trait, Floats], leads: Floats, searched: int) -> dict[str, Flags]:
    """For each reason that the scores can give, in order of precedence, the people it holds for."""
    unseen_twin = np.isnan(leads)
    if "voice" in margins:  # a face alone can never tell someone from a twin who is not enrolled
        unseen_twin &= margins["voice"] < math.log(_UNSEEN_TWIN_STRICTNESS)
    total = np.sum(list(margins.values()), axis=0)
    return {
        **{f"wrong_{trait}": each < 0 for trait, each in margins.items()},
        "twin": leads <= -_TWIN_LEAD,
        "twin_unclear": (leads < _TWIN_LEAD) | unseen_twin,
        "weak_match": total < _needed_margin(len(margins), max(searched, 1)),
    }


def _probe_fault(probe: Probe, required: Collection[str]) -> str | None:
    """The reason, if the probe fails whoever it is compared with."""
    live = probe.liveness
    if "liveness" in required and live is not None and live.verdict == "spoof":
        return "wrong_phrase" if live.reason == "wrong_phrase" else "spoof"
    wanted = (trait for trait in ("liveness", "phrase", *TRAITS) if trait in required)
    return next((probe.lacks[trait] for trait in wanted if trait in probe.lacks), None)


def decide(
    roster: Roster,
    probe: Probe,
    experts: Experts,
    required: Collection[str],
    false_accept_rate: float,
    searched: int,
    adapted: bool = True,
) -> tuple[Integers, Callable[[int], IdentityResult]]:
    """The roster's rows, best first, and a function that gives a row's result.

    `experts` are those of the required traits. `searched` is how many people a stranger could
    be taken for. Unless they are `adapted`, the thresholds are the experts' own.
    """
    live = probe.liveness if "liveness" in required else None
    compared = {
        trait: _Comparison.of(roster, probe, own)
        for trait in TRAITS
        if (own := of_traits(experts, [trait]))
    }
    fault = _probe_fault(probe, required)
    scores = {trait: each.scores for trait, each in compared.items()}
    unknown = np.isnan(np.sum(list(scores.values()), axis=0))
    leads = compared["voice" if "voice" in scores else "face"].twin_leads

    def mismatches() -> dict[str, Flags]:
        margins = {t: each.margins(experts, false_accept_rate) for t, each in compared.items()}
        return _mismatches(margins, leads, searched)

    # Adapting only ever lowers a margin, so it is needed only for those who pass without it.
    passing = ~(unknown | mismatches()["weak_match"]) & adapted
    for each in compared.values():
        each.adapt(roster, probe, experts, passing)
    checks = {"not_enrolled": unknown, **mismatches()}
    reasons = [*checks, "match"]
    first = np.argmax([*checks.values(), np.ones_like(unknown)], axis=0)
    fused = _fused(
        {t: np.nan_to_num(each) for t, each in scores.items()}, np.nan_to_num(leads, nan=np.inf)
    )
    fused[unknown] = -np.inf
    order = np.lexsort((-fused, first != reasons.index("match")))

    def result_of(row: int) -> IdentityResult:
        misses = (probe.misses.get(int(each.numbers[row])) for each in compared.values())
        reason, score = fault or next(filter(None, misses), reasons[first[row]]), float(fused[row])
        verdict, text = REASONS[reason]
        message = with_damage(text, probe.damage)
        if live is not None and not live:
            message = live.message
            if live.score is not None:
                score = live.score if unknown[row] else min(score, live.score)
        if reason == "wrong_phrase":
            score = WRONG_PHRASE_SCORE
        own = {t: float(each[row]) for t, each in scores.items() if not np.isnan(each[row])}
        needed = {t: compared[t].threshold(experts, false_accept_rate, row) for t in own}
        return IdentityResult(
            name=roster.names[row],
            verdict=verdict,
            score=None if verdict == "undecided" else score,
            reason=reason,
            message=message,
            voice_score=own.get("voice"),
            face_score=own.get("face"),
            liveness=live,
            damage=probe.damage,
            voice_threshold=needed.get("voice"),
            face_threshold=needed.get("face"),
        )

    return order, result_of


def _fused(scores: Mapping[Trait, Floats], twin_leads: Floats) -> Floats:
    """The log-likelihood ratio against every kind of impostor at once, the twin included."""
    if len(scores) == 2:
        voice, face = scores["voice"], scores["face"]
        odds = _LOG_PRIORS[:, None] - np.array([voice + face, voice, face])
    else:
        odds = -np.array(list(scores.values()))
    fused: Floats = -np.logaddexp.reduce([*odds, -twin_leads], axis=0)
    return fused
