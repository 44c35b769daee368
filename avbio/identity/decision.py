"""From each trait's scores to a verdict for every person."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from avbio.arrays import Flags, Floats, Integers
from avbio.identity.capture import Capture
from avbio.identity.expert import Expert, Templates, Trait
from avbio.identity.result import REASONS, IdentityResult, Ranking

# The probe must favour the claimed twin by this log-likelihood ratio.
_TWIN_LEAD = 1.0
# A twin who cannot be compared with is an impostor unlike those that the thresholds were set on.
_UNSEEN_TWIN_STRICTNESS = 10
# With both traits, the score is against a mixture of impostors: one with neither the voice nor
# the face, one with the face, and one with the voice. So no face makes up for a wrong voice.
_LOG_PRIORS = np.log([0.5, 0.49, 0.01])


@dataclass(frozen=True, eq=False)
class Roster:
    """People's templates. A person who lacks a trait has NaN for its level."""

    names: Sequence[str]
    templates: Mapping[Trait, Templates]
    has_twin: Flags
    twins: Integers  # (pairs, 2): the rows of a person and of an enrolled twin, each way round


def _needed_surplus(traits: int, people: int) -> float:
    """How far beyond the thresholds one impostor in `people` gets, of those who pass them.

    A trait's surplus is the log of how much rarer its score is than the threshold. For an impostor
    it is exponentially distributed, and the sum of two has the tail (1 + x) exp(-x).
    """
    surplus = math.log(people)
    for _ in range(30 if traits == 2 else 0):
        surplus = math.log(people) + math.log1p(surplus)
    return surplus


def _twin_leads(roster: Roster, scores: Floats) -> Floats:
    """Each person's score less their best twin's: infinite with no twin, NaN with none to
    compare."""
    rivals = np.where(roster.has_twin, np.nan, -np.inf)
    np.fmax.at(rivals, roster.twins[:, 0], scores[roster.twins[:, 1]])
    leads: Floats = scores - rivals
    return leads


def decide(
    roster: Roster,
    capture: Capture,
    experts: Mapping[Trait, Expert],
    needs_liveness: bool,
    false_accept_rate: float,
    searched: int,
) -> Ranking:
    """Results, best first.

    `experts` are those of the required traits. `searched` is how many people a stranger could
    be taken for.
    """
    count, live = len(roster.names), capture.liveness if needs_liveness else None
    scores: dict[Trait, Floats] = {trait: np.full(count, np.nan) for trait in experts}
    for trait, expert in experts.items():
        if trait not in capture.lacks and count:
            probe = expert.templates(expert.vector(capture.parts[trait])[None])
            scores[trait] = expert.scores(roster.templates[trait], probe)
    known = ~np.isnan(list(scores.values())).any(axis=0)
    telling: Trait = "voice" if "voice" in experts else "face"
    leads = _twin_leads(roster, scores[telling])
    unseen_twin = np.isnan(leads)
    surplus = {
        trait: math.log(false_accept_rate) - experts[trait].thresholds.log_rates(scores[trait])
        for trait in experts
    }
    strict = (
        surplus[telling] < math.log(_UNSEEN_TWIN_STRICTNESS) if telling == "voice" else np.True_
    )
    lacking = [
        capture.lacks[trait]
        for trait in ("liveness", *experts)
        if trait in capture.lacks and (trait != "liveness" or needs_liveness)
    ]
    spoof = live is not None and live.verdict == "spoof"
    checks = {
        "wrong_phrase" if live is not None and live.reason == "wrong_phrase" else "spoof": np.full(
            count, spoof
        ),
        lacking[0] if lacking else "not_enrolled": ~known | bool(lacking),
        **{f"wrong_{trait}": surplus[trait] < 0 for trait in experts},
        "twin": leads <= -_TWIN_LEAD,
        "twin_unclear": (leads < _TWIN_LEAD) | (unseen_twin & strict),
        "weak_match": sum(surplus.values()) < _needed_surplus(len(experts), max(searched, 1)),
        "match": np.full(count, True),
    }
    reasons, failed = list(checks), np.argmax(np.broadcast_arrays(*checks.values()), axis=0)
    fused = _fused(
        {trait: np.nan_to_num(each) for trait, each in scores.items()},
        np.where(unseen_twin, np.inf, leads),
    )
    fused[~known] = -np.inf
    order = np.lexsort((-fused, failed != reasons.index("match")))

    def result_at(place: int) -> IdentityResult:
        row = order[place]
        reason, score = reasons[failed[row]], float(fused[row])
        verdict, message = REASONS[reason]
        if live is not None and not live and reason in ("spoof", live.reason):
            message = live.message
            score = (
                live.score
                if live.score is not None and not -math.inf < score < live.score
                else score
            )
        own = {t: float(each[row]) for t, each in scores.items() if not np.isnan(each[row])}
        return IdentityResult(
            roster.names[row],
            verdict,
            None if verdict == "undecided" else score,
            reason,
            message,
            own.get("voice"),
            own.get("face"),
            live,
        )

    return Ranking(count, result_at)


def _fused(scores: Mapping[Trait, Floats], twin_leads: Floats) -> Floats:
    """The log-likelihood ratio against every kind of impostor at once, the twin included."""
    if len(scores) == 2:
        voice, face = scores["voice"], scores["face"]
        odds = _LOG_PRIORS[:, None] - np.array([voice + face, voice, face])
    else:
        odds = -np.array(list(scores.values()))
    fused: Floats = -np.logaddexp.reduce([*odds, -twin_leads], axis=0)
    return fused
