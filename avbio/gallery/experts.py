"""The experts that a gallery keeps, so that its templates outlive the release that made them."""

import hashlib
import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from avbio.core.errors import InputError, StoredFileError
from avbio.core.progress import Progress
from avbio.gallery.store import Transaction
from avbio.identity.embedders import TRAITS, Trait
from avbio.identity.expert import (
    Expert,
    Experts,
    ExpertSet,
    checked_set,
    chosen_set,
    of_traits,
    own_expert,
    own_expert_bytes,
)
from avbio.stats.fitted import FittedThresholds

Given = Expert | Sequence[Expert] | None

# Galleries that hold the same expert share one loaded copy.
_loaded: weakref.WeakValueDictionary[bytes, Expert] = weakref.WeakValueDictionary()


@dataclass(frozen=True)
class Choice:
    """The experts that a caller asks for."""

    given: Sequence[Expert]
    named_set: ExpertSet | None

    @classmethod
    def of(cls, voice: Given, face: Given, experts: object) -> "Choice":
        given: list[Expert] = []
        for trait, own in zip(TRAITS, (voice, face), strict=True):
            listed: Any = [] if own is None else own if isinstance(own, list | tuple) else [own]
            if not all(isinstance(each, Expert) and each.trait == trait for each in listed):
                raise InputError(f"{trait} must be a {trait} expert from avbio.calibrate_expert")
            given += listed
        return cls(given, None if experts is None else checked_set(experts))

    def _own(self, trait: Trait) -> Expert | None:
        return next((each for each in self.given[::-1] if each.trait == trait), None)

    def wanted(self, trait: Trait) -> Expert:
        return self._own(trait) or own_expert(trait, chosen_set(self.named_set))

    def prepare(self, progress: Progress, traits: Sequence[Trait] = TRAITS) -> None:
        for trait in traits:
            self.wanted(trait).prepare(progress)

    def store(self, rows: Transaction, traits: Sequence[Trait] = TRAITS) -> None:
        for trait in traits:
            own, experts = self._own(trait), chosen_set(self.named_set)
            file = own.to_bytes() if own else own_expert_bytes(trait, experts)
            rows.add_expert(hashlib.sha256(file).digest(), file)

    def check(self, stored: Experts, gallery: str) -> None:
        """A gallery keeps its experts, and must not seem to use others."""
        for trait in TRAITS:
            held = list(of_traits(stored, [trait]).values())
            given = {each.name for each in self.given if each.trait == trait}
            if unknown := given - {each.name for each in held}:
                raise InputError(
                    f'{gallery} was made with the {trait} expert "{held[-1].name}", '
                    f'not "{min(unknown)}"; upgrade() adds another'
                )
            sets = {"pretrained" if each.networks else "bundled" for each in held}
            if not given and self.named_set not in (None, *sets):
                remedy = ", or add them with upgrade()" if self.named_set == "pretrained" else ""
                raise InputError(
                    f"{gallery} does not use the {self.named_set} experts; "
                    f"leave that option out{remedy}"
                )

    def with_function(self, stored: Expert) -> Expert:
        """A caller's function is not stored."""
        for each in self.given:
            if (each.trait, each.name) == (stored.trait, stored.name) and not stored.embed:
                return replace(stored, embed=each.embed)
        return stored


def stored_experts(rows: Transaction, gallery: str) -> Experts:
    experts = {}
    for number, digest in rows.expert_digests().items():
        expert = _loaded.get(digest) or Expert.from_bytes(rows.expert_file(number), gallery)
        experts[number] = _loaded[digest] = expert
    if missing := [trait for trait in TRAITS if not of_traits(experts, [trait])]:
        raise StoredFileError(f"{gallery} is damaged: its {missing[0]} expert is missing")
    return experts


def with_thresholds(experts: Experts, fitted: FittedThresholds) -> Experts:
    """Raises if a trait's thresholds were fitted with none of its experts."""
    changed = {
        number: replace(expert, thresholds=curve)
        for number, expert in experts.items()
        if (curve := fitted.curves.get((expert.trait, expert.name)))
    }
    for expert in experts.values():
        if not of_traits(changed, [expert.trait]):
            fitted.of(expert.trait, expert.name)
    return {**experts, **changed}
