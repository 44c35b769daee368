"""From each trait's scores to a verdict for every person."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from avbio.core.arrays import Flags, Floats, Integers
from avbio.core.forks import cached_property
from avbio.core.parallel.threads import ordered_map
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
_REASONS = (
    "not_enrolled",
    "wrong_voice",
    "wrong_face",
    "twin",
    "twin_unclear",
    "weak_match",
    "match",
)
# Among more people than the first, the leaders are about this many for each such number of them.
_MANY_PEOPLE, _LEADERS_SAMPLED = 10_000, 20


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
    twin_gaps: Floats  # for each of the roster's pairs
    by_expert: Mapping[int, Floats]

    @classmethod
    def of(cls, roster: Roster, probe: Probe, experts: Experts) -> "_Comparison":
        numbers, scores = roster.newest(experts), None
        gaps, by_expert = np.full(len(roster.twins), np.nan), {}
        for number in sorted(set(experts) & set(probe.vectors)) if roster.names else ():
            template = experts[number].templates(probe.vectors[number][None])
            by_expert[number] = own = experts[number].scores(roster.templates[number], template)
            earlier = np.nan if scores is None else scores
            scores = own if len(experts) == 1 else np.where(numbers == number, own, earlier)
            newer = own[roster.twins[:, 0]] - own[roster.twins[:, 1]]
            gaps = np.where(np.isnan(newer), gaps, newer)
        # Twins who share no expert cannot be told apart until one of them has moved over.
        gaps[np.isnan(gaps) & (numbers[roster.twins] >= 0).all(axis=1)] = 0
        return cls(
            numbers, np.full(len(numbers), np.nan) if scores is None else scores, gaps, by_expert
        )

    def twin_leads(self, roster: Roster, rows: Integers) -> Floats:
        """Over the best twin: infinite with no twin, NaN with none to compare. The rows rise."""
        leads, own = (
            np.where(roster.has_twin[rows], np.nan, np.inf),
            np.isin(roster.twins[:, 0], rows),
        )
        np.fmin.at(leads, np.searchsorted(rows, roster.twins[own, 0]), self.twin_gaps[own])
        return leads

    def shift(self, roster: Roster, probe: Probe, experts: Experts, row: int) -> float:
        """Of that person's threshold, if their impostors are like their neighbours."""
        number = int(self.numbers[row])
        return impostor_shift(
            experts[number],
            roster.templates[number],
            self.by_expert[number],
            row,
            roster.neighbours(row, number),
            probe.is_narrowband,
        )

    def margins(self, experts: Experts, rate: float, rows: Integers, shifts: Floats) -> Floats:
        """The log of the rate over the share of impostors who reach each score."""
        margins, lowered = np.full(len(rows), np.nan), self.scores[rows] - shifts
        for number in self.by_expert:
            own = self.numbers[rows] == number
            margins[own] = math.log(rate) - experts[number].thresholds.log_rates(lowered[own])
        return margins


def _mismatches(margins: Mapping[Trait, Floats], leads: Floats, searched: int) -> dict[str, Flags]:
    """For each reason that the scores can give, the people it holds for."""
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


@dataclass(frozen=True, eq=False)
class _Standing:
    """Of some rows, which rise."""

    rows: Integers
    reasons: Integers  # places in _REASONS
    fused: Floats  # minus infinity for someone who lacks a trait
    shifts: Mapping[Trait, Floats]

    def order(self) -> Integers:
        return np.lexsort((-self.fused, self.reasons != _REASONS.index("match")))


class Decision:
    """The scores are everyone's. Verdicts take longer, and are worked out for those who lead, and
    for the rest only if they are asked for.

    `experts` are those of the required traits. `searched` is how many people a stranger could
    be taken for. Unless they are `adapted`, the thresholds are the experts' own.
    """

    def __init__(
        self,
        roster: Roster,
        probe: Probe,
        experts: Experts,
        required: Collection[str],
        false_accept_rate: float,
        searched: int = 1,
        adapted: bool = True,
        threads: int | None = 1,
    ) -> None:
        self._roster, self._probe, self._experts = roster, probe, experts
        self._rate, self._searched, self._is_adapted = false_accept_rate, searched, adapted
        self._live = probe.liveness if "liveness" in required else None
        self._fault = _probe_fault(probe, required)
        own = {trait: each for trait in TRAITS if (each := of_traits(experts, [trait]))}
        threads = threads if len(roster.names) > _MANY_PEOPLE else 1
        found = ordered_map(partial(_Comparison.of, roster, probe), [*own.values()], threads)
        self._compared = dict(zip(own, found, strict=True))

    def _standing(self, rows: Integers) -> _Standing:
        roster, experts, compared = self._roster, self._experts, self._compared
        scores = {trait: each.scores[rows] for trait, each in compared.items()}
        unknown = np.isnan(np.sum(list(scores.values()), axis=0))
        leads = compared["voice" if "voice" in scores else "face"].twin_leads(roster, rows)
        shifts = {trait: np.zeros(len(rows)) for trait in compared}

        def mismatches() -> dict[str, Flags]:
            margins = {
                t: c.margins(experts, self._rate, rows, shifts[t]) for t, c in compared.items()
            }
            return _mismatches(margins, leads, self._searched)

        # Adapting only ever lowers a margin, so it is needed only for those who pass without it.
        for place in np.flatnonzero(~(unknown | mismatches()["weak_match"]) & self._is_adapted):
            for trait, each in compared.items():
                shifts[trait][place] = each.shift(roster, self._probe, experts, int(rows[place]))
        checks = {"not_enrolled": unknown, **mismatches(), "match": np.ones_like(unknown)}
        reasons = np.argmax([checks.get(name, np.zeros_like(unknown)) for name in _REASONS], axis=0)
        fused = _fused(
            {t: np.nan_to_num(each) for t, each in scores.items()}, np.nan_to_num(leads, nan=np.inf)
        )
        fused[unknown] = -np.inf
        return _Standing(rows, reasons, fused, shifts)

    @cached_property
    def _everyone(self) -> _Standing:
        return self._standing(np.arange(len(self._roster.names)))

    @cached_property
    def _leaders(self) -> tuple[_Standing, int]:
        """All who could match, with all who score highest; and how many of the first places are
        surely theirs."""
        if len(self._roster.names) <= _MANY_PEOPLE:
            return self._everyone, len(self._roster.names)
        scores = {trait: each.scores for trait, each in self._compared.items()}
        bounds = np.fmax(
            -reduce(np.maximum, _odds(scores)), -np.inf
        )  # fused scores are below these
        sample = bounds[:: len(bounds) // _MANY_PEOPLE]
        cut = np.partition(sample, -_LEADERS_SAMPLED)[-_LEADERS_SAMPLED]
        passing = [
            each.scores
            >= min(self._experts[n].thresholds(self._rate) for n in each.by_expert) - 1e-3
            for each in self._compared.values()
            if each.by_expert
        ]
        could_match = reduce(np.logical_and, passing, bounds > -np.inf)
        standing = self._standing(np.flatnonzero((bounds > cut) | could_match))
        is_ahead = (standing.fused > cut) | (standing.reasons == _REASONS.index("match"))
        return standing, int(is_ahead.sum())

    @cached_property
    def _orders(self) -> dict[_Standing, Integers]:
        return {}

    def _placed(self, place: int) -> tuple[_Standing, int]:
        standing = self._leaders[0] if place < self._leaders[1] else self._everyone
        if standing not in self._orders:
            self._orders[standing] = standing.order()
        return standing, int(self._orders[standing][place])

    def row_at(self, place: int) -> int:
        """The roster's row that comes in that place, from the best."""
        standing, index = self._placed(place)
        return int(standing.rows[index])

    def result_at(self, place: int) -> IdentityResult:
        return self._result(*self._placed(place))

    def result_of(self, row: int) -> IdentityResult:
        return self._result(self._everyone, row)

    def _result(self, standing: _Standing, index: int) -> IdentityResult:
        row, probe, live = int(standing.rows[index]), self._probe, self._live
        numbers = {trait: int(each.numbers[row]) for trait, each in self._compared.items()}
        misses = filter(None, map(probe.misses.get, numbers.values()))
        reason = self._fault or next(misses, _REASONS[standing.reasons[index]])
        (verdict, text), score = REASONS[reason], float(standing.fused[index])
        message = with_damage(text, probe.damage)
        if live is not None and not live:
            message = live.message
            if live.score is not None:
                score = live.score if score == -np.inf else min(score, live.score)
        if reason == "wrong_phrase":
            score = WRONG_PHRASE_SCORE
        scores = {trait: float(each.scores[row]) for trait, each in self._compared.items()}
        own = {trait: each for trait, each in scores.items() if not math.isnan(each)}
        needed = {
            t: self._experts[numbers[t]].thresholds(self._rate) + float(standing.shifts[t][index])
            for t in own
        }
        return IdentityResult(
            name=self._roster.names[row],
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


def _odds(scores: Mapping[Trait, Floats]) -> list[Floats]:
    """The log-odds of each kind of impostor against the person."""
    if len(scores) == 1:
        return [-each for each in scores.values()]
    voice, face = scores["voice"], scores["face"]
    return [
        prior - each for prior, each in zip(_LOG_PRIORS, (voice + face, voice, face), strict=True)
    ]


def _fused(scores: Mapping[Trait, Floats], twin_leads: Floats) -> Floats:
    """The log-likelihood ratio against every kind of impostor at once, the twin included."""
    fused: Floats = -np.logaddexp.reduce([*_odds(scores), -twin_leads], axis=0)
    return fused
