"""Short runs of steadied views of a whole head, which show how all of it moves."""

from dataclasses import dataclass, field

import numpy as np

from avbio.core.arrays import Floats, Image
from avbio.faces.pose import Pose, Surroundings
from avbio.media import Picture

VIEWS, VIEW_PIXELS, VIEW_FACE_PIXELS = 4, 128, 96
MOST_GLIMPSES = 128  # of a recording: 8 MB
_APART_SECONDS = 0.18  # even a slow camera has a new frame by then


@dataclass(frozen=True, eq=False)
class Glimpse:
    seconds: float
    end_seconds: float
    views: Image  # (VIEWS, VIEW_PIXELS, VIEW_PIXELS)
    # What each network made of the views, since a session judges them more than once.
    findings: dict[object, Floats] = field(default_factory=dict)


class Glimpser:
    """Follows a face by its motion alone. The detector's corrections would look like movement."""

    def __init__(self, picture: Picture, pose: Pose) -> None:
        self._pose, self._start = pose, picture.seconds
        self._views: list[Image] = []
        self._take(picture)

    def _take(self, picture: Picture) -> None:
        surroundings = Surroundings(picture.grey, self._pose, VIEW_FACE_PIXELS, reach=0.95)
        self._views.append(surroundings.patch(self._pose, (VIEW_PIXELS, VIEW_PIXELS)))
        self._latest = picture.seconds

    def follow(self, picture: Picture, before: Pose, after: Pose) -> Glimpse | None:
        """The face has moved between those poses. Returns the glimpse once it is complete."""
        turn = after.axis / before.axis
        centre = after.centre + (self._pose.centre - before.centre) * turn
        self._pose = Pose(centre, self._pose.axis * turn)
        if picture.seconds - self._latest >= _APART_SECONDS:
            self._take(picture)
        if len(self._views) < VIEWS:
            return None
        return Glimpse(self._start, self._latest, np.array(self._views))

    def rescale(self, factor: float) -> None:
        self._pose = self._pose.rescaled(factor)
