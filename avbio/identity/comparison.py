"""Compare two recordings with each other, with no gallery."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from avbio.core.deadlines import deadline, paused
from avbio.core.errors import InputError
from avbio.core.progress import Progress, no_progress
from avbio.identity import expert as defaults
from avbio.identity.decision import decide
from avbio.identity.embedders import TRAITS, Trait
from avbio.identity.expert import Experts, ExpertSet, of_traits
from avbio.identity.result import REASONS, IdentityResult
from avbio.identity.roster import Roster
from avbio.identity.samples import Probe, Sample, observe_traits, take_sample
from avbio.media import Limits, Source
from avbio.media.damage import with_damage
from avbio.stats.calibration import DEFAULT_FALSE_ACCEPT_RATE, checked_rate

_ABSENT = ("no_picture", "no_sound")


def _undecided(first: Sample, at_fault: Sample, which: str, reason: str) -> IdentityResult:
    message = with_damage(f"The {which} recording: {REASONS[reason][1]}", at_fault.damage)
    return IdentityResult(
        first.name, "undecided", None, reason, message, None, None, None, at_fault.damage
    )


def compare_samples(
    first: Sample, second: Sample, experts: Experts, rate: float, threads: int | None
) -> IdentityResult:
    """As a gallery that held only the first would verify the second. One expert a trait."""
    probes = []
    for which, sample in (("first", first), ("second", second)):
        probes.append(probe := Probe.of(sample, experts, threads))
        for number, expert in experts.items():
            if reason := probe.lacks.get(expert.trait) or probe.misses.get(number):
                return _undecided(first, sample, which, reason)
    templates = {n: each.templates(probes[0].vectors[n][None]) for n, each in experts.items()}
    alone = Roster([first.name], templates, np.zeros(1, bool), np.empty((0, 2), np.intp))
    probe = replace(probes[1], damage=first.damage or second.damage)
    return decide(alone, probe, experts, False, rate, 1)[1](0)


def _checked_traits(require: str | Iterable[str]) -> list[Trait]:
    given = list(require) if isinstance(require, list | tuple | set) else [require]
    if not given or not all(trait in TRAITS for trait in given):
        raise InputError(f'require needs "voice" or "face" or both; got {require!r}')
    return [trait for trait in TRAITS if trait in given]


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
    traits = list(TRAITS) if require is None else _checked_traits(require)
    chosen = defaults.checked_set(defaults.DEFAULT_EXPERTS if experts is None else experts)
    own: Experts = {
        number: defaults.own_expert(trait, chosen) for number, trait in enumerate(traits)
    }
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
        return compare_samples(samples[0], samples[1], own, rate, threads)
