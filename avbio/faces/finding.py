"""Two ways of finding faces: by the cascade alone, or with the locator wherever that is unsure."""

import cmath
from collections.abc import Iterator

import numpy as np

from avbio.core.arrays import Image
from avbio.faces.detection import SCANS, SURE_VOTES, Sighting, refine, scan, settle, shrunk
from avbio.faces.locator import BORDER, locate, look_at_middle
from avbio.faces.motion import estimate_roll
from avbio.faces.pose import FACE_PIXELS, Pose, Surroundings

# Clutter seldom gets the first from the locator, and a clear face nearly always gets the second.
_LEAST_LOG_ODDS, _SURE_LOG_ODDS = 3.0, 6.5
_SHORT_SIDES = (128, 68, 36)  # for faces from a fifth of the picture to more than all of it
_MOST_CANDIDATES = 3
_TURNING_SEARCHES = 4  # one in so many also tries the picture on its sides and upside down


class CascadeFinder:
    ENOUGH_VOTES = 1  # for a find to end a search, and to count as a face

    def sight(self, patch: Image) -> Sighting | None:
        """The move that centres and levels the face in a patch."""
        found = refine(patch)
        return found and found._replace(log_turn=found.log_turn + 1j * (estimate_roll(patch) or 0))

    def settle(self, grey: Image, pose: Pose) -> tuple[Pose, int] | None:
        return settle(grey, pose)

    def further(self, grey: Image, searches: int) -> Iterator[list[Pose]]:
        """Rough poses from ever slower scans, after so many searches that found nothing."""
        yield scan(grey, *SCANS[1 + searches % (len(SCANS) - 1)])


def _located(patch: Image) -> Sighting | None:
    look = look_at_middle(patch, FACE_PIXELS)
    if look is None or look.log_odds < _LEAST_LOG_ODDS:
        return None
    votes = int(look.log_odds / _SURE_LOG_ODDS * SURE_VOTES)
    return Sighting(look.pose.centre, cmath.log(look.pose.axis), min(votes, SURE_VOTES))


def _candidates(grey: Image, turns: int) -> list[tuple[float, Pose]]:
    """With their log-odds, the faces that are upright after so many quarter turns to the left."""
    found, small, scale = [], grey, 1.0
    for side in _SHORT_SIDES:
        small, further = shrunk(small, side)
        scale *= further
        padded = np.pad(np.rot90(small, turns), BORDER, "edge")
        found += [
            (look.log_odds, _in_picture(look.pose, padded, grey, 1j**turns / scale))
            for look in locate(padded, _LEAST_LOG_ODDS - 1)
        ]
    return found


def _in_picture(pose: Pose, view: Image, grey: Image, unit: complex) -> Pose:
    """From a view that shares the picture's middle."""
    middle, centre = (complex(each.shape[1] - 1, len(each) - 1) / 2 for each in (view, grey))
    return Pose(centre + (pose.centre - middle) * unit, pose.axis * unit)


def _likeliest(candidates: list[tuple[float, Pose]]) -> list[Pose]:
    return [pose for _, pose in sorted(candidates, key=lambda each: -each[0])[:_MOST_CANDIDATES]]


class ThoroughFinder(CascadeFinder):
    ENOUGH_VOTES = SURE_VOTES  # the locator can take a nose and mouth for a small face

    def sight(self, patch: Image) -> Sighting | None:
        found = super().sight(patch)
        return found if found and found.votes >= SURE_VOTES else _located(patch)

    def settle(self, grey: Image, pose: Pose) -> tuple[Pose, int] | None:
        if (found := settle(grey, pose)) and found[1] >= SURE_VOTES:
            return found
        surroundings = Surroundings(grey, pose, reach=1.4)
        for _ in range(2):
            if (move := _located(surroundings.patch(pose))) is None:
                return None
            pose, votes = pose.moved(move.shift, move.log_turn), move.votes
        return pose, votes

    def further(self, grey: Image, searches: int) -> Iterator[list[Pose]]:
        yield _likeliest(_candidates(grey, 0))
        yield from super().further(grey, searches)
        if searches % _TURNING_SEARCHES == 0:
            yield _likeliest([each for turns in (1, 2, 3) for each in _candidates(grey, turns)])
            for turns in (1, 3):  # the cascade finds smaller faces
                view = np.rot90(grey, turns)
                yield [_in_picture(pose, view, grey, 1j**turns) for pose in scan(view)]
