"""People's templates, side by side in the order of their enrolment."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from avbio.core.arrays import Flags, Integers
from avbio.identity.expert import Experts, Templates, of_traits

# A person's neighbours were enrolled within this many places of them. Later enrolments cannot
# crowd them out, and a login reads no more of a large gallery than of a small one.
NEIGHBOURS_EACH_WAY = 50


@dataclass(frozen=True, eq=False)
class Roster:
    names: Sequence[str]
    templates: Mapping[int, Templates]  # by the expert's number; a missing one has a level of NaN
    has_twin: Flags
    twins: Integers  # (pairs, 2): the rows of a person and of an enrolled twin, each way round
    _newest: dict[tuple[int, ...], Integers] = field(default_factory=dict)

    def without_twins(self) -> "Roster":
        return replace(self, has_twin=np.zeros_like(self.has_twin), twins=self.twins[:0])

    def holds(self, number: int) -> Flags:
        """Who has a template of that expert's."""
        held: Flags = ~np.isnan(self.templates[number].levels)
        return held

    def newest(self, numbers: Iterable[int]) -> Integers:
        """For each person, the last of those experts that has their template, or -1."""
        if (key := tuple(numbers)) not in self._newest:
            self._newest[key] = np.max([np.where(self.holds(n), n, -1) for n in key], axis=0)
        return self._newest[key]

    def experts_for(self, experts: Experts, row: int | None = None) -> Experts:
        """Those that a probe is compared by: with that person and their twins, or with everyone."""
        rows = np.s_[:] if row is None else [row, *self.twins[self.twins[:, 0] == row, 1]]
        return {
            number: each
            for number, each in experts.items()
            if number in self.newest(of_traits(experts, [each.trait]))[rows]
        }

    def neighbours(self, row: int, number: int) -> Integers:
        """Nearest first, and without their twins, who have a rule of their own."""
        first = max(row - NEIGHBOURS_EACH_WAY, 0)
        levels = self.templates[number].levels[first : row + NEIGHBOURS_EACH_WAY + 1]
        family = [row, *self.twins[self.twins[:, 0] == row, 1]]
        rows = np.setdiff1d(first + np.flatnonzero(~np.isnan(levels)), family)
        ordered: Integers = rows[np.abs(rows - row).argsort(kind="stable")]
        return ordered
