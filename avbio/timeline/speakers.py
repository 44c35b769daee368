"""Who speaks when."""

from collections.abc import Callable, Iterator
from itertools import groupby

import numpy as np

from avbio.core.arrays import Floats, Image, Integers
from avbio.core.deadlines import check_deadline, deadline
from avbio.core.progress import Progress, no_progress
from avbio.features.encoder_inputs import LIP_RATE, VOICE_RATE
from avbio.liveness.loading import ModelChoice, load_learned_model
from avbio.liveness.synchrony import STEPS_PER_FRAME
from avbio.media import Limits, Source
from avbio.timeline.floor import MOST_FACES, speaking_chances
from avbio.timeline.offset import checked_max_offset, pieces_in
from avbio.timeline.people import Likeness, Presence, likeness_of, person_numbers
from avbio.timeline.pieces import Piece, frame_lags
from avbio.timeline.survey import Sighting, Survey, best_run
from avbio.timeline.surveying import read_survey
from avbio.timeline.turns import Turn, Turns

_OFF_SCREEN = -1
# In a call, each face has a delay of its own. It is taken if it gains this log-likelihood ratio.
_OWN_DELAY_STEPS, _OWN_DELAY_COST = VOICE_RATE * 4 // 10, 8
# The ratios are cautious, for the sake of poor video. Between faces in one picture, that would only
# make each turn start late.
_BOLDNESS = 2
_UNSEEN_RATIO = -1.0  # of a frame: a face that is out of sight soon gives up the floor
_LONGEST_PAUSE_FRAMES, _SHORTEST_TURN_FRAMES = LIP_RATE, 6
_USUAL_OFFSET = 0.06  # where none can be measured

Chances = Callable[[Floats], Floats]


def _ratios(survey: Survey, sighting: Sighting, rows: slice, lags: Integers) -> Floats:
    width, cells = 2 * _OWN_DELAY_STEPS + 1, np.arange(len(lags)) // LIP_RATE
    by_second = survey.ratios(sighting, rows, lags - _OWN_DELAY_STEPS, cells, width)
    gains = np.logaddexp(by_second, 0).sum(axis=0)
    gains[_OWN_DELAY_STEPS] += _OWN_DELAY_COST
    return survey.frame_ratios(sighting, rows, lags + int(gains.argmax()) - _OWN_DELAY_STEPS)


def _presences(sighting: Sighting) -> Iterator[Presence]:
    ends = [*(each.first for each in sighting.appearances[1:]), sighting.end]
    for each, end in zip(sighting.appearances, ends, strict=True):
        rows = np.s_[each.first - sighting.first : end - sighting.first]
        if len(seen := np.flatnonzero(sighting.visible[rows])):
            assert isinstance(each.looks, Likeness | None)
            first, end = each.first + int(seen[0]), each.first + int(seen[-1]) + 1
            boxes = sighting.boxes[first - sighting.first : end - sighting.first]
            yield Presence(first, end, boxes, each.looks, each.is_continued)


def _floor(survey: Survey, lags: Integers, chances_of: Chances) -> dict[Sighting, Integers]:
    """For each sighting, the frames in which it has the floor."""
    holding: dict[Sighting, Integers] = {}
    for _, group in groupby(survey.sightings, lambda each: each.scene):
        check_deadline()
        faces = list(group)
        first, end = min(each.first for each in faces), min(max(e.end for e in faces), len(lags))
        table = np.full((len(faces), max(end - first, 1)), _UNSEEN_RATIO)
        for each, rows, places in survey.during(first, end):
            ratios = _ratios(survey, each, rows, lags[first:end][places])
            table[faces.index(each), places] = np.where(each.visible[rows], ratios, _UNSEEN_RATIO)
        likeliest = np.argsort([-best_run(each) for each in table])[:MOST_FACES]
        chances = chances_of(_BOLDNESS * table[likeliest])
        leader = np.where(chances.sum(axis=0) > 0.5, likeliest[chances.argmax(axis=0)], _OFF_SCREEN)
        holding |= {each: first + np.flatnonzero(leader == n) for n, each in enumerate(faces)}
    return holding


def _spans(owners: Integers, frames: Integers) -> list[list[int]]:
    """The owner, first frame and end of each turn, from the owners of the frames with speech. A
    scrap between longer turns is more likely a slip than a word, and joins the one before it."""
    breaks = (np.diff(owners) != 0) | (np.diff(frames) > _LONGEST_PAUSE_FRAMES)
    spans: list[list[int]] = []
    for part in np.split(np.arange(len(frames)), np.flatnonzero(breaks) + 1) if len(frames) else ():
        owner, first, end = int(owners[part[0]]), int(frames[part[0]]), int(frames[part[-1]]) + 1
        is_scrap = len(part) < _SHORTEST_TURN_FRAMES
        if (
            spans
            and first - spans[-1][2] < _LONGEST_PAUSE_FRAMES
            and (is_scrap or owner == spans[-1][0])
        ):
            spans[-1][2] = end
        elif not is_scrap:
            spans.append([owner, first, end])
    return spans


def _owners(
    survey: Survey, holding: dict[Sighting, Integers]
) -> tuple[Integers, Floats, list[tuple[int, Presence]]]:
    """For each frame, the shot that has the floor and its box; and each shot's person and start."""
    found = [(presence, each) for each in holding for presence in _presences(each)]
    found.sort(key=lambda pair: pair[0].first)
    owners, boxes = np.full(survey.frames, _OFF_SCREEN), np.full((survey.frames, 4), np.nan)
    shots: list[tuple[int, Presence]] = []
    latest: dict[int, tuple[int, Presence]] = {}  # by person: their shot, and its last presence
    people = person_numbers([presence for presence, _ in found])
    for person, (presence, sighting) in zip(people, found, strict=True):
        shot, before = latest.get(person, (0, None))
        if before is None or not presence.is_in_place_of(before):
            shot = len(shots)
            shots.append((person, presence))
        latest[person], own = (shot, presence), holding[sighting]
        own = own[(own >= presence.first) & (own < min(presence.end, survey.frames))]
        owners[own], boxes[own] = shot, presence.boxes[own - presence.first]
    return owners, boxes, shots


def turns_in(survey: Survey, max_offset: float, chances_of: Chances = speaking_chances) -> Turns:
    pieces = pieces_in(survey, max_offset)[0] or (Piece(0, survey.seconds, _USUAL_OFFSET),)
    lags = frame_lags(pieces, survey.frames)
    owners, boxes, shots = _owners(survey, _floor(survey, lags, chances_of))
    # The picture's frame that goes with each moment of speech. Some sound may have none.
    heard_at = np.maximum.accumulate(STEPS_PER_FRAME * np.arange(survey.frames) + lags)
    spoken = np.flatnonzero(survey.speaking[::STEPS_PER_FRAME])
    frames = np.searchsorted(heard_at, STEPS_PER_FRAME * spoken).clip(0, survey.frames - 1)
    has_frame = np.abs(heard_at[frames] - STEPS_PER_FRAME * spoken) <= 2 * STEPS_PER_FRAME
    spoken_by = np.where(has_frame, owners[frames], _OFF_SCREEN)
    turns, numbers, faces = [], dict[int, int](), dict[str, Image]()
    for owner, first, end in _spans(spoken_by, spoken):
        box = speaker = None
        if owner != _OFF_SCREEN:
            rows = slice(*np.searchsorted(spoken, [first, end]))
            middle = np.median(boxes[frames[rows][spoken_by[rows] == owner]], axis=0)
            box, (person, presence) = tuple(middle.round(1).tolist()), shots[owner]
            speaker = numbers.setdefault(person, len(numbers) + 1)
        turns.append(turn := Turn(first / LIP_RATE, end / LIP_RATE, box, speaker))
        if speaker and presence.likeness:
            faces.setdefault(turn.label, presence.likeness.thumbnail)
    return Turns(turns, survey.seconds, faces, survey.damage)


def speaker_turns(
    recording: Source,
    *,
    audio: Source | None = None,
    max_offset: float = 2.0,
    model: ModelChoice = "default",
    limits: Limits | None = None,
    threads: int | None = None,
    timeout: float | None = None,
    progress: Progress = no_progress,
) -> Turns:
    """A list of turns, each with its `start`, `end`, `speaker`, and the `box` of the face that
    speaks. The last two are None if no face in view does.

    The sound need not be in step. The options are those of `sync_offset`.
    """
    reach, loaded = checked_max_offset(max_offset), load_learned_model(model, "finding speakers")
    with deadline(timeout):
        survey = read_survey(loaded, recording, audio, limits, threads, progress, likeness_of)
        return turns_in(survey, reach)
