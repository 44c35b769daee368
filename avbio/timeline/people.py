"""Tell whether a face that appears is one that was seen before, by the bundled face expert."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from avbio.core.arrays import Floats, Image
from avbio.faces.tracks import Portrait
from avbio.identity.expert import own_expert
from avbio.identity.material import Looks

_PORTRAITS = 4
# The false-accept rates at which two appearances are one person: anywhere, and in the same place,
# where a jump cut leaves them.
_RATE, _SAME_PLACE_RATE = 0.02, 0.1


@dataclass(frozen=True, eq=False)
class Likeness:
    vector: Floats
    thumbnail: Image


def likeness_of(portraits: Sequence[Portrait]) -> Likeness | None:
    if not portraits:
        return None
    chosen = portraits[:: -(-len(portraits) // _PORTRAITS)]
    vector = own_expert("face", "bundled").vector(Looks(portraits=chosen))
    assert not isinstance(vector, str)  # only a photo can lack a face
    return Likeness(vector, max(chosen, key=lambda each: each.votes).image[::3, ::3].copy())


@dataclass(frozen=True, eq=False)
class Presence:
    """A face over frames without a break."""

    first: int
    end: int
    boxes: Floats
    likeness: Likeness | None
    is_continued: bool  # from the scene before, and not found anew

    def is_in_place_of(self, earlier: "Presence") -> bool:
        return bool(np.abs(self.boxes[0] - earlier.boxes[-1]).max() < 0.35 * self.boxes[0, 2])


def _margin(each: Presence, earlier: Presence, score: float | None) -> float:
    """From zero up, it is that person. `score` is None if either face was never seen well."""
    is_in_place = each.is_in_place_of(earlier)
    if is_in_place and each.is_continued and each.first == earlier.end:
        return np.inf
    if score is None:
        return 0 if is_in_place else -np.inf
    thresholds = own_expert("face", "bundled").thresholds
    return score - thresholds(_SAME_PLACE_RATE if is_in_place else _RATE)


def person_numbers(presences: Sequence[Presence]) -> list[int]:
    """They are in the order of their first frames. Two that share a frame are never one person."""
    expert, numbers = own_expert("face", "bundled"), []
    latest: dict[int, Presence] = {}
    sums: dict[int, Floats] = {}
    for each in presences:
        free = [number for number, other in latest.items() if other.end <= each.first]
        scores, known = {}, [number for number in free if number in sums]
        if each.likeness and known:
            people = expert.templates(np.array([sums[number] for number in known]))
            found = expert.scores(people, expert.templates(each.likeness.vector[None]))
            scores = dict(zip(known, found.tolist(), strict=True))
        margins = {number: _margin(each, latest[number], scores.get(number)) for number in free}
        best = max(free, key=margins.__getitem__, default=None)
        numbers.append(number := len(latest) if best is None or margins[best] < 0 else best)
        latest[number] = each
        if each.likeness:
            weighted = each.likeness.vector * np.sqrt(each.end - each.first)
            sums[number] = weighted + sums.get(number, 0)
    return numbers
