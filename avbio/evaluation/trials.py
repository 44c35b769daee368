"""One row of an evaluation, and a set of them as arrays."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from avbio.core.arrays import Floats
from avbio.core.forks import cached_property


class Trial(NamedTuple):
    system: str  # the model and, for identity, the traits that were required
    kind: str  # "genuine", or the kind of attack or impostor
    file: str
    person: str
    against: str  # the dub's sound, or the person who was claimed
    verdict: str  # as the product gave it, or "error"
    score: float | None
    reason: str
    group: int = 0  # 1 or 2; 0 if its two people are in different groups
    damage: str | None = None
    other: str = ""  # the second person, if there is one
    voice_score: float | None = None
    face_score: float | None = None
    columns: Mapping[str, str] = {}


def two_groups(people: Iterable[str], twins: Iterable[tuple[str, str]] = ()) -> dict[str, int]:
    """People in turn, by name. Twins stay together."""
    groups: dict[str, int] = {}
    siblings, turn = defaultdict(list), 0
    for person, twin in twins:
        siblings[person].append(twin)
    for person in sorted(set(people)):
        if person not in groups:
            groups |= dict.fromkeys([person, *siblings[person]], 1 + turn % 2)
            turn += 1
    return groups


@dataclass(frozen=True)
class TrialSet:
    trials: Sequence[Trial]

    def __len__(self) -> int:
        return len(self.trials)

    def split(self, key: Callable[[Trial], Any]) -> dict[Any, "TrialSet"]:
        parts = defaultdict(list)
        for trial in self.trials:
            parts[key(trial)].append(trial)
        return {name: TrialSet(part) for name, part in parts.items()}

    def values(self, name: str) -> Floats:
        """A kind of score, with -inf where there is none."""
        return np.array([-np.inf if (s := getattr(t, name)) is None else s for t in self.trials])

    @cached_property
    def scores(self) -> Floats:
        return self.values("score")

    @cached_property
    def decisions(self) -> Floats:
        """Verdicts as scores with a threshold of 0. A verdict rests on more than its score."""
        values = {"live": 1, "accept": 1, "spoof": -1, "reject": -1}
        return np.array([values.get(trial.verdict, -np.inf) for trial in self.trials], float)

    @cached_property
    def people(self) -> NDArray[Any]:
        return np.array([(trial.person, trial.other or trial.person) for trial in self.trials])
