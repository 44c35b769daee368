"""A face's appearances, and how unbroken runs of them are linked across cuts."""

import bisect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from avbio.core.arrays import Flags, Floats, Image, Integers, unit_rows
from avbio.faces.colour import ColourCrop
from avbio.faces.detection import RIVAL_WIDTH, SURE_VOTES
from avbio.faces.glimpses import Glimpse
from avbio.faces.motion import likeness
from avbio.faces.pose import FACE_PIXELS, Pose, portrait
from avbio.media import Picture

# Between two frames further apart than this, the face counts as out of sight.
_LONGEST_GAP_SECONDS = 0.25
# A portrait is on average this many frames before the moment that it stands for. It may differ
# from that moment a few times as much as frames so far apart usually do.
_USUAL_FRAMES_APART, _UNUSUAL, _NEGLIGIBLE_UNLIKENESS = 7, 4, 0.03
_MOST_ZOOM = 3  # across a cut
_JUMP_SECONDS, _LEAST_JUMP = 0.28, 0.015  # each way; in face widths

Kept = TypeVar("Kept", ColourCrop, Glimpse)


@dataclass(frozen=True, eq=False)
class Portrait:
    seconds: float
    image: Image  # (160, 160)
    votes: int  # the detector's: more for a sharp, frontal face
    pose: Pose
    picture_shape: tuple[int, ...]
    colour: ColourCrop | None = None  # the nearest in time that was kept of the same unbroken run

    @classmethod
    def of(cls, picture: Picture, pose: Pose, votes: int) -> "Portrait":
        return cls(picture.seconds, portrait(picture.grey, pose), votes, pose, picture.grey.shape)


@dataclass(frozen=True, eq=False)
class FaceTrack:
    """One face over a recording, with a row for each frame in which it was seen."""

    times: Floats  # (n,) seconds
    boxes: Floats  # (n, 4) left, top, width, height, in pixels of the upright picture
    crops: Image  # (n, 60, 60) steadied lower face
    portraits: Sequence[Portrait] = ()  # about two a second
    breaks: Floats = field(default_factory=lambda: np.empty(0))  # when it was lost and found again
    glimpses: Sequence[Glimpse] = ()

    def retimed(self, clock: Callable[[Floats], Floats]) -> "FaceTrack":
        seconds = clock(np.array([each.seconds for each in self.portraits])).tolist()
        portraits = [replace(p, seconds=s) for p, s in zip(self.portraits, seconds, strict=True)]
        spans = clock(np.ravel([(each.seconds, each.end_seconds) for each in self.glimpses]))
        glimpses = [
            replace(each, seconds=start, end_seconds=end)
            for each, (start, end) in zip(self.glimpses, spans.reshape(-1, 2).tolist(), strict=True)
        ]
        return replace(
            self,
            times=clock(self.times),
            portraits=portraits,
            breaks=clock(self.breaks),
            glimpses=glimpses,
        )

    def between(self, start: float, end: float) -> "FaceTrack":
        """That part of it, on a clock that starts there."""
        rows = slice(*np.searchsorted(self.times, [start, end]))
        part = FaceTrack(
            self.times[rows],
            self.boxes[rows],
            self.crops[rows],
            [each for each in self.portraits if start <= each.seconds < end] or self.portraits,
            self.breaks[(self.breaks > start) & (self.breaks < end)],
            [each for each in self.glimpses if each.seconds < end and each.end_seconds > start],
        )
        return part.retimed(lambda seconds: seconds - start)

    def visible(self, times: Floats) -> Flags:
        """Whether the face is in sight at each time."""
        slack = 0.02  # a frame also stands for the moments just around it
        after = np.searchsorted(self.times, times - slack).clip(0, len(self.times) - 1)
        before = (np.searchsorted(self.times, times + slack) - 1).clip(0)
        inside = (times >= self.times[0] - slack) & (times <= self.times[-1] + slack)
        seen: Flags = inside & (self.times[after] - self.times[before] <= _LONGEST_GAP_SECONDS)
        return seen

    def jumps(self) -> Floats:
        """The times at which the face moves far more than just before or after, as at a cut."""
        if len(self.times) < 3:
            return np.empty(0)
        centres = self.boxes[:, :2] + self.boxes[:, 2:] / 2
        moves = np.linalg.norm(np.diff(centres, axis=0), axis=1) / self.boxes[1:, 2]
        reach = max(round(_JUMP_SECONDS / np.diff(self.times).mean()), 2)
        around = sliding_window_view(np.pad(moves, reach), 2 * reach + 1)
        usual = np.delete(around, reach, axis=1).max(axis=1)
        times: Floats = self.times[1:][moves > 2 * usual + _LEAST_JUMP]
        return times

    def portraits_at(self, times: Floats, count: int) -> list[Portrait]:
        """Portraits that stand for `count` evenly chosen ones of `times`; none if most cannot.

        A few spliced-in frames can be made to supply most of the portraits. So each moment takes
        the latest portrait before it, and only if the frame of that one looks like its own.
        """
        if not len(times):
            return []
        moments = times[((np.arange(count) + 0.5) / count * len(times)).astype(int)]
        frames = np.searchsorted(self.times, moments).clip(0, len(self.times) - 1)
        taken = np.array([each.seconds for each in self.portraits])
        latest = np.searchsorted(taken, self.times[frames], "right") - 1
        usual = np.median(self._unlikeness(frames, np.maximum(frames - _USUAL_FRAMES_APART, 0)))
        unlikeness = self._unlikeness(frames, np.searchsorted(self.times, taken[latest]))
        fair = latest[unlikeness <= _UNUSUAL * usual + _NEGLIGIBLE_UNLIKENESS]
        return [self.portraits[index] for index in fair] if 2 * len(fair) >= count else []

    def _unlikeness(self, first: Integers, second: Integers) -> Floats:
        """One less the correlation of the eyes and nose in pairs of frames."""
        tops = self.crops[np.stack([first, second]), :20].reshape(2, len(first), -1)
        a, b = unit_rows(tops - tops.mean(axis=2, keepdims=True))
        unlikeness: Floats = 1 - (a * b).sum(axis=1)
        return unlikeness


@dataclass(eq=False)
class Run:
    """One face over consecutive frames."""

    patch: Image  # the latest in which the detector saw the face
    portraits: list[Portrait]  # one from each detection
    times: list[float] = field(default_factory=list)
    poses: list[Pose] = field(default_factory=list)
    crops: bytearray = field(default_factory=bytearray)  # end to end, so that a track needs no copy
    colours: list[ColourCrop] = field(default_factory=list)
    glimpses: list[Glimpse] = field(default_factory=list)
    glimpsed_until: float = -math.inf

    @property
    def seconds(self) -> float:
        return self.times[-1] - self.times[0]

    def forget(self, before: float) -> None:
        """Its earlier frames. It keeps two portraits, which show that it is a face."""
        count = bisect.bisect_left(self.times, before)
        del self.times[:count], self.poses[:count]
        self.crops = self.crops[count * FACE_PIXELS**2 :]
        del self.portraits[: max(sum(each.seconds < before for each in self.portraits) - 2, 0)]
        del self.colours[: max(sum(each.seconds < before for each in self.colours) - 1, 0)]
        self.glimpses = [each for each in self.glimpses if each.end_seconds > before]

    def spanning_glimpses(self) -> list[Glimpse]:
        """Each also stands for those after it that were thinned out."""
        ends = [*(each.seconds for each in self.glimpses[1:]), self.glimpsed_until]
        return [replace(g, end_seconds=end) for g, end in zip(self.glimpses, ends, strict=False)]

    def coloured(self, portrait: Portrait) -> Portrait:
        nearest = min(self.colours, key=lambda c: abs(c.seconds - portrait.seconds), default=None)
        return replace(portrait, colour=nearest)

    @property
    def votes(self) -> list[int]:
        return [portrait.votes for portrait in self.portraits]

    @property
    def width(self) -> float:
        return self.poses[0].width


def thin_out(runs: list[list[Kept]], seconds: list[float], most: int) -> None:
    """Drop what was kept, in place, until there are few enough: first those that follow another of
    their run most closely, then the only ones of the runs that last the fewest `seconds`."""
    while sum(map(len, runs)) > most:
        losses = [
            (place == 0, each.seconds - kept[place - 1].seconds if place else length, run, place)
            for run, (kept, length) in enumerate(zip(runs, seconds, strict=True))
            for place, each in enumerate(kept)
        ]
        *_, run, place = min(losses)
        del runs[run][place]


def _link_cost(run: Run, track: list[Run]) -> float:
    if any(run.times[0] <= other.times[-1] and other.times[0] <= run.times[-1] for other in track):
        return math.inf
    nearest = min(track, key=lambda other: abs(other.times[0] - run.times[0]))
    first, second = (nearest, run) if nearest.times[0] < run.times[0] else (run, nearest)
    end, start = first.poses[-1], second.poses[0]
    distance = abs(end.centre - start.centre) / max(end.width, start.width)
    zoom = abs(math.log(end.width / start.width))
    if zoom > math.log(_MOST_ZOOM):
        return math.inf
    return min(distance, 2) + zoom + 2 * (1 - likeness(run.patch, nearest.patch))


def _joined_crops(track: list[Run]) -> Image:
    joined = b"".join(run.crops for run in track) if track[1:] else track[0].crops
    return np.frombuffer(joined, np.uint8).reshape(-1, FACE_PIXELS, FACE_PIXELS)


def link(runs: list[Run]) -> list[FaceTrack]:
    """Join runs that never share a frame, nearest and most alike first. Longest track first."""
    tracks: list[list[Run]] = []
    for run in sorted(runs, key=lambda run: -sum(run.votes)):
        costs = [_link_cost(run, track) for track in tracks]
        if min(costs, default=math.inf) < math.inf:
            tracks[int(np.argmin(costs))].append(run)
        elif max(run.votes) >= SURE_VOTES or all(
            track[0].width < RIVAL_WIDTH * run.width for track in tracks
        ):
            tracks.append([run])
    for track in tracks:
        track.sort(key=lambda run: run.times[0])
    joined = [
        FaceTrack(
            np.array([time for run in track for time in run.times]),
            np.array([pose.box for run in track for pose in run.poses], np.float32),
            _joined_crops(track),
            [run.coloured(portrait) for run in track for portrait in run.portraits],
            np.array([run.times[0] for run in track[1:]]),
            [glimpse for run in track for glimpse in run.spanning_glimpses()],
        )
        for track in tracks
    ]
    return sorted(joined, key=lambda track: (-len(track.times), -track.boxes[:, 2].mean()))
