"""Checks that what is enrolled as one person is one person: within a file, and between files."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from avbio.core.arrays import Floats, unit_rows
from avbio.core.errors import EnrolmentError
from avbio.identity.expert import Expert, Experts
from avbio.identity.material import Looks, Material, Speech

Vectors = dict[int, Floats]  # by the expert's number

# One trait can fail on a bad day. Both together at this score are 20 to 1 for two people.
_LOWEST_OF_BOTH = -3.0
_MATCH_RATE = 0.02
# Shorter pieces of speech follow a change of speaker better, and tell less about each.
_PIECE_SECONDS, _FEWEST_PIECES, _MOST_PIECES = 1.0, 4, 40
_LEAST_SHARE = 0.15  # of the speech: a second speaker who says less hardly changes a template
_CLEAREST_SHARE = 2 / 3  # of each side's pieces; the others may hold a change of speaker
_DOUBT_SECONDS = 2


def summed(files: Iterable[Vectors]) -> Vectors:
    totals: Vectors = {}
    for vectors in files:
        totals |= {number: totals.get(number, 0) + vector for number, vector in vectors.items()}
    return totals


def _all_pairs(expert: Expert, vectors: Sequence[Floats]) -> Floats:
    templates = expert.templates(np.array(vectors))
    scores = np.array([expert.scores(templates, templates[i : i + 1]) for i in range(len(vectors))])
    np.fill_diagonal(scores, -np.inf)
    return scores


def check_alike(experts: Experts, files: Mapping[str, Vectors]) -> None:
    """By each trait alone, and by both for the files that have both. One expert a trait."""
    floors: dict[tuple[int, ...], float] = {(n,): e.lowest_genuine for n, e in experts.items()}
    if len(experts) > 1:
        floors[tuple(experts)] = _LOWEST_OF_BOTH
    for numbers, floor in floors.items():
        groups = {label: own for label, own in files.items() if set(numbers) <= set(own)}
        # Merge the most alike groups in turn. It fails if even those are plainly unlike.
        while len(groups) > 1:
            scores = sum(
                _all_pairs(experts[n], [own[n] for own in groups.values()]) for n in numbers
            )
            first, second = (list(groups)[i] for i in divmod(int(np.argmax(scores)), len(groups)))
            if np.max(scores) < floor:
                traits = " and ".join(experts[number].trait for number in numbers)
                message = f"{first} and {second} plainly differ in {traits}"
                raise EnrolmentError(message, "different_people")
            groups[f"{first}, {second}"] = summed([groups.pop(first), groups.pop(second)])


def check_match(experts: Experts, trusted: Vectors, others: Vectors, message: str) -> None:
    """Where `others` gain the trust of the first, not being plainly unlike is too little."""
    for number in set(experts) & set(trusted) & set(others):
        score = _all_pairs(experts[number], [trusted[number], others[number]]).max()
        if score < experts[number].thresholds(_MATCH_RATE):
            raise EnrolmentError(message.format(experts[number].trait), "different_people")


def _likeliest_speakers(expert: Expert, speech: Speech) -> list[Material]:
    """The speech in the two parts that differ most, wherever their turns lie."""
    count = min(int(speech.seconds / _PIECE_SECONDS), _MOST_PIECES)
    if count < _FEWEST_PIECES:
        return []
    numbers = speech.piece_numbers(count)
    vectors = np.array([expert.vector(speech.only(numbers == each)) for each in range(count)])
    centred = unit_rows(vectors) - unit_rows(vectors).mean(axis=0)
    order = np.linalg.eigh(np.einsum("ad,bd->ab", centred, centred))[1][:, -1].argsort()
    sizes, least = np.arange(1, count), max(round(_LEAST_SHARE * count), _FEWEST_PIECES // 2)
    between = (centred[order].cumsum(axis=0)[:-1] ** 2).sum(axis=1) / (sizes * sizes[::-1])
    cut = least + int(between[least - 1 : count - least].argmax())
    first, second = (max(round(_CLEAREST_SHARE * size), 2) for size in (cut, count - cut))
    return [speech.only(np.isin(numbers, side)) for side in (order[:first], order[-second:])]


def _start_and_end(looks: Looks) -> list[Material]:
    third = -(-len(looks.portraits) // 3)
    ends = looks.portraits[:third], looks.portraits[-third:]
    return [Looks(portraits=each) for each in ends] if len(looks.portraits) > 1 else []


def score_within(expert: Expert, material: Material) -> float:
    """Of one recording's two least alike parts against each other; infinite if it has no two."""
    if isinstance(material, Speech):
        parts = _likeliest_speakers(expert, material)
    else:
        parts = _start_and_end(material)
    vectors = [each for each in map(expert.vector, parts) if not isinstance(each, str)]
    if len(vectors) < 2:
        return np.inf
    # Short parts of one voice agree less, so a score is stretched to what long ones would give.
    doubts = [1 + _DOUBT_SECONDS / each.seconds for each in parts if isinstance(each, Speech)]
    chance = expert.thresholds(0.5)
    return chance + (float(_all_pairs(expert, vectors).max()) - chance) * math.prod(doubts) ** 0.5


def check_one_person(expert: Expert, material: Material, name: str, is_live: bool) -> None:
    """A live video's speech is already known to be its face's, so it may vary more."""
    floor = min(expert.lowest_within, expert.lowest_genuine) if is_live else expert.lowest_within
    if score_within(expert, material) < floor:
        found = "holds two voices" if expert.trait == "voice" else "starts and ends with two faces"
        raise EnrolmentError(f"{name} {found}; give a file of one person", "different_people")
