"""Follow every face through a stream of pictures: detect rarely, and use optical flow between."""

import math
from collections.abc import Iterable

from avbio.core.arrays import Image
from avbio.core.buffers import extended
from avbio.core.errors import LimitError
from avbio.faces.colour import ColourCrop, thin_out
from avbio.faces.detection import RIVAL_WIDTH, SCANS, SURE_VOTES, refine, scan, settle
from avbio.faces.motion import estimate_move, estimate_roll, likeness
from avbio.faces.pose import FACE_PIXELS, LOWER_FACE, PATCH_PIXELS, Pose, Surroundings, portrait
from avbio.faces.tracks import FaceTrack, Portrait, Run, link
from avbio.media import Limits, Picture

# Frames closer than this add nothing about speech, so 50 and 60 a second are halved.
_CLOSEST_FRAMES_SECONDS = 1 / 41
# These trade time against how soon drift is undone, and how soon a new face is noticed.
_CONFIRM_SECONDS = 0.5
_SCAN_SECONDS = 2.0
_SEARCH_SECONDS = 0.12
# The detector's box jitters. Its corrections are eased in, so that the crop stays steady.
_EASE_SECONDS = 0.7
# Upper-face correlations: below the first from one frame to the next is a cut; below the second
# against the last detection, for longer than a glance aside, is no longer the face.
_CUT_LIKENESS = 0.7
_DRIFT_LIKENESS = 0.45
_GLANCE_SECONDS = 1.0
_SMALLEST_FACE_PIXELS = 28
_FRAME_MOVE = 0.08  # face widths; after a faster move, only the patch's very edge is smeared
_MAIN_FACE_SHARE = 1 / 8  # of the picture; with only smaller faces in hand, the search goes on


def _reach(pose: Pose) -> float:
    """How far from its centre, in face widths, a patch and its next move can lie."""
    return (
        PATCH_PIXELS / FACE_PIXELS / 2 * (abs(pose.axis.real) + abs(pose.axis.imag)) / pose.width
        + _FRAME_MOVE
    )


class _Follower:
    """Keeps hold of one face until a cut, or until it is hidden."""

    def __init__(self, picture: Picture, pose: Pose, votes: int) -> None:
        self.pose = pose
        self._patch = Surroundings(picture.grey, pose).patch(pose)
        self.run = Run(
            self._patch, [Portrait(picture.seconds, portrait(picture.grey, pose), votes)]
        )
        self.sure = votes >= SURE_VOTES
        self._checked = self._confirmed = picture.seconds
        self._owed_shift = self._owed_turn = 0j
        self._record(picture.seconds)

    def _record(self, seconds: float) -> None:
        self.run.times.append(seconds)
        self.run.poses.append(self.pose)
        self.run.crops = extended(self.run.crops, self._patch[LOWER_FACE].tobytes())

    @property
    def is_suspect(self) -> bool:
        """Doubtful at first, and not seen again when it was looked for."""
        return not self.sure and len(self.run.portraits) == 1 and self._checked > self._confirmed

    def rescale(self, factor: float) -> None:
        corner = 0.5 + 0.5j
        self.pose = Pose((self.pose.centre + corner) * factor - corner, self.pose.axis * factor)

    def follow(self, picture: Picture) -> bool:
        """Move on to the next picture. False if the face is lost."""
        surroundings = Surroundings(picture.grey, self.pose, reach=_reach(self.pose))
        move = estimate_move(self._patch, surroundings.patch(self.pose))
        if move is None:
            return False
        ease = -math.expm1((self.run.times[-1] - picture.seconds) / _EASE_SECONDS)
        pose = self.pose.moved(move[0] + ease * self._owed_shift, move[1] + ease * self._owed_turn)
        self._owed_shift *= 1 - ease
        self._owed_turn *= 1 - ease
        patch = surroundings.patch(pose)
        if pose.width < _SMALLEST_FACE_PIXELS or likeness(self._patch, patch) < _CUT_LIKENESS:
            return False
        due = picture.seconds - self._checked >= _CONFIRM_SECONDS
        if due and not self._check(patch, pose, picture):
            return False
        self.pose, self._patch = pose, patch
        self._record(picture.seconds)
        return True

    def _check(self, patch: Image, pose: Pose, picture: Picture) -> bool:
        self._checked = picture.seconds
        move = refine(patch)
        if move is None:
            glancing = picture.seconds - self._confirmed <= _GLANCE_SECONDS
            return glancing or likeness(self.run.patch, patch) >= _DRIFT_LIKENESS
        self._confirmed, self.run.patch = picture.seconds, patch
        self.sure |= move.votes >= SURE_VOTES
        self._owed_shift = move.shift
        self._owed_turn = move.log_turn + 1j * (estimate_roll(patch) or 0)
        centred = portrait(picture.grey, pose.moved(self._owed_shift, self._owed_turn))
        self.run.portraits.append(Portrait(picture.seconds, centred, move.votes))
        return True


class Tracker:
    """Takes pictures in time order. With `colour`, it keeps a few colour crops of each face."""

    def __init__(self, limits: Limits | None = None, colour: bool = False) -> None:
        self._runs: list[Run] = []
        self._max_faces, self._colour = (limits or Limits()).max_faces, colour
        self._latest = -math.inf
        self._followers: list[_Follower] = []
        self._lost: list[tuple[float, Pose]] = []
        self._scanned = -math.inf
        self._searches = 0  # in a row
        self._shape: tuple[int, ...] = ()

    def add(self, picture: Picture) -> None:
        if picture.seconds - self._latest >= _CLOSEST_FRAMES_SECONDS:
            self._latest = picture.seconds
            self._follow(picture)
            if self._colour:
                self._keep_colour(picture)

    def tracks(self) -> list[FaceTrack]:
        """A track for each face so far, the one seen longest first."""
        # A pattern in the background can fool the detector once, but seldom again.
        return link(
            [r for r in self._runs if len(r.portraits) > 1 or r.seconds < 2 * _CONFIRM_SECONDS]
        )

    def _keep_colour(self, picture: Picture) -> None:
        """Of each face that the detector has just seen."""
        for follower in self._followers:
            if follower.run.portraits[-1].seconds == picture.seconds:
                follower.run.colours.append(ColourCrop.of(picture, follower.pose))
                holders = [run for run in self._runs if run.colours]
                thin_out([run.colours for run in holders], [run.seconds for run in holders])

    def _follow(self, picture: Picture) -> None:
        followers, self._followers = self._followers, []
        if followers and picture.grey.shape != self._shape:  # a video call changes size as it goes
            for follower in followers:
                follower.rescale(picture.grey.shape[0] / self._shape[0])
        self._shape = picture.grey.shape
        for follower in followers:
            if self._is_taken(follower.pose):
                continue
            if follower.follow(picture):
                self._followers.append(follower)
            elif not self._adopt(picture, follower.pose) and follower.sure:
                self._lost.append((picture.seconds, follower.pose))
                self._scanned, self._searches = -math.inf, 0
        self._lost = [
            (seconds, pose)
            for seconds, pose in self._lost
            if picture.seconds - seconds < _SCAN_SECONDS and not self._is_taken(pose)
        ]
        searching = bool(self._lost) or not self._has_sure_face(
            _MAIN_FACE_SHARE * min(picture.grey.shape)
        )
        # The longer nothing turns up, the less often it is looked for.
        pause = (
            min(_SEARCH_SECONDS * (1 + self._searches // 4), _SCAN_SECONDS / 2)
            if searching
            else _SCAN_SECONDS
        )
        if picture.seconds - self._scanned >= pause:
            self._search(picture, searching)

    def _search(self, picture: Picture, searching: bool) -> None:
        self._scanned = picture.seconds
        candidates = [pose for _, pose in self._lost] + scan(picture.grey)
        found = [self._adopt(picture, pose) for pose in candidates]
        if searching and not any(found):
            short_side, tilt = SCANS[1 + self._searches % (len(SCANS) - 1)]
            for pose in scan(picture.grey, short_side, tilt):
                self._adopt(picture, pose)
        self._searches = self._searches + 1 if searching else 0

    def _has_sure_face(self, least_width: float) -> bool:
        return any(
            follower.sure and follower.pose.width >= least_width for follower in self._followers
        )

    def _is_taken(self, pose: Pose) -> bool:
        return any(pose.overlaps(follower.pose) for follower in self._followers)

    def _adopt(self, picture: Picture, rough: Pose) -> bool:
        holders = [each for each in self._followers if not each.is_suspect]
        if any(rough.overlaps(each.pose) for each in holders):
            return False
        if (settled := settle(picture.grey, rough)) is None:
            return False
        pose, votes = settled
        if votes >= SURE_VOTES:  # a false find on hair or a collar must not keep the face out
            self._followers = [
                each for each in self._followers if each in holders or not pose.overlaps(each.pose)
            ]
        doubtful = votes < SURE_VOTES and self._has_sure_face(RIVAL_WIDTH * pose.width)
        if doubtful or pose.width < _SMALLEST_FACE_PIXELS or self._is_taken(pose):
            return False
        if len(self._followers) >= self._max_faces:
            raise LimitError(f"a picture shows more faces than max_faces={self._max_faces:g}")
        self._followers.append(_Follower(picture, pose, votes))
        self._runs.append(self._followers[-1].run)
        return True


def track_faces(pictures: Iterable[Picture], limits: Limits | None = None) -> list[FaceTrack]:
    tracker = Tracker(limits)
    for picture in pictures:
        tracker.add(picture)
    return tracker.tracks()
