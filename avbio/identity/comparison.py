"""Compare two recordings with each other, with no gallery."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from avbio.core.arrays import Floats
from avbio.core.deadlines import deadline, paused
from avbio.core.parallel.threads import ordered_map
from avbio.core.progress import Progress, no_progress
from avbio.identity.decision import Decision
from avbio.identity.embedders import TRAITS
from avbio.identity.expert import Experts, ExpertSet, chosen_set, of_traits, own_expert
from avbio.identity.requirements import required
from avbio.identity.result import REASONS, IdentityResult
from avbio.identity.roster import Roster
from avbio.identity.samples import Probe, Sample, observe_traits, take_sample
from avbio.media import Limits, Source
from avbio.media.damage import with_damage
from avbio.stats.calibration import DEFAULT_FALSE_ACCEPT_RATE, checked_rate

_ABSENT = ("no_picture", "no_sound")


def compare_vectors(
    name: str,
    vectors: Mapping[int, Floats],
    probe: Probe,
    experts: Experts,
    rate: float,
    traits: Collection[str] = (),
) -> IdentityResult:
    """As a gallery that held only those vectors would verify the probe. One expert a trait."""
    templates = {number: each.templates(vectors[number][None]) for number, each in experts.items()}
    alone = Roster([name], templates, np.zeros(1, bool), np.empty((0, 2), np.intp))
    traits = traits or [each.trait for each in experts.values()]
    return Decision(alone, probe, experts, traits, rate).result_of(0)


def _compared(
    samples: Sequence[Sample], experts: Experts, rate: float, threads: int | None
) -> IdentityResult:
    name, damage = samples[0].name, samples[0].damage or samples[1].damage
    # A single expert leaves a core for each recording.
    outer, inner = (threads, 1) if len(experts) == 1 else (1, threads)
    probes = list(ordered_map(lambda sample: Probe.of(sample, experts, inner), samples, outer))
    for which, probe in zip(("first", "second"), probes, strict=True):
        for number, expert in experts.items():
            if reason := probe.lacks.get(expert.trait) or probe.misses.get(number):
                message = with_damage(f"The {which} recording: {REASONS[reason][1]}", damage)
                return IdentityResult(
                    name, "undecided", None, reason, message, None, None, None, damage
                )
    return compare_vectors(
        name, probes[0].vectors, replace(probes[1], damage=damage), experts, rate
    )


def compare(
    first: Source,
    second: Source,
    *,
    require: str | Iterable[str] | None = None,
    experts: ExpertSet | None = None,
    false_accept_rate: float = DEFAULT_FALSE_ACCEPT_RATE,
    limits: Limits | None = None,
    threads: int | None = None,
    timeout: float | None = None,
    progress: Progress = no_progress,
) -> IdentityResult:
    """Are two recordings of one person? The result is true only if the verdict is "accept".

    Each may be a video, a sound file, or a photo such as that of an ID card. It does not check
    that either is live.

    require: "voice", "face" or both. By default, all that both kinds of file can show.
    experts: "pretrained" (the default, fetched on first use) or "bundled".
    """
    rate = checked_rate(false_accept_rate)
    wanted = required(TRAITS if require is None else require, TRAITS)
    traits = [trait for trait in TRAITS if trait in wanted]
    chosen = chosen_set(experts)
    own: Experts = {number: own_expert(trait, chosen) for number, trait in enumerate(traits)}
    with deadline(timeout):
        samples = [
            take_sample(observe_traits(each, traits, own.values(), None, limits, threads), traits)
            for each in (first, second)
        ]
        if require is None:
            shown = [t for t in traits if all(s.lacks.get(t) not in _ABSENT for s in samples)]
            own = of_traits(own, shown or traits)
        with paused():
            for expert in own.values():
                expert.prepare(progress)
        return _compared(samples, own, rate, threads)
