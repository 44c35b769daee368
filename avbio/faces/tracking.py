"""Follow every face through a stream of pictures: detect rarely, and use optical flow between."""

import math
from collections.abc import Iterable

from avbio.core.arrays import Image
from avbio.core.buffers import extended
from avbio.core.errors import LimitError
from avbio.faces.colour import MOST_CROPS, ColourCrop
from avbio.faces.detection import RIVAL_WIDTH, SURE_VOTES, scan
from avbio.faces.finding import CascadeFinder, ThoroughFinder
from avbio.faces.glimpses import MOST_GLIMPSES, Glimpser
from avbio.faces.motion import estimate_move, likeness
from avbio.faces.pose import FACE_PIXELS, LOWER_FACE, PATCH_PIXELS, Pose, Surroundings
from avbio.faces.tracks import FaceTrack, Portrait, Run, link, thin_out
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

    def __init__(
        self, picture: Picture, pose: Pose, votes: int, finder: CascadeFinder, glimpses: bool
    ) -> None:
        self.pose, self._finder = pose, finder
        self._glimpser = Glimpser(picture, pose) if glimpses else None
        self._patch = Surroundings(picture.grey, pose).patch(pose)
        self.run = Run(self._patch, [Portrait.of(picture, pose, votes)])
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
        """Doubtful, and with too few votes to end a search or not seen again when looked for."""
        is_gone = len(self.run.portraits) == 1 and self._checked > self._confirmed
        return not self.sure and (is_gone or self.run.votes[0] < self._finder.ENOUGH_VOTES)

    def rescale(self, factor: float) -> None:
        self.pose = self.pose.rescaled(factor)
        if self._glimpser:
            self._glimpser.rescale(factor)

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
        moved = self.pose.moved(*move)
        if self._glimpser and (glimpse := self._glimpser.follow(picture, self.pose, moved)):
            self.run.glimpses.append(glimpse)
            self.run.glimpsed_until = picture.seconds
            self._glimpser = Glimpser(picture, pose)
        self.pose, self._patch = pose, patch
        self._record(picture.seconds)
        return True

    def _check(self, patch: Image, pose: Pose, picture: Picture) -> bool:
        self._checked = picture.seconds
        move = self._finder.sight(patch)
        if move is None:
            glancing = picture.seconds - self._confirmed <= _GLANCE_SECONDS
            return glancing or likeness(self.run.patch, patch) >= _DRIFT_LIKENESS
        self._confirmed, self.run.patch = picture.seconds, patch
        self.sure |= move.votes >= SURE_VOTES
        self._owed_shift, self._owed_turn = move.shift, move.log_turn
        centred = pose.moved(move.shift, move.log_turn)
        self.run.portraits.append(Portrait.of(picture, centred, move.votes))
        return True


class Tracker:
    """Takes pictures in time order.

    colour: keep a few colour crops of each face.
    thorough: find faces that the cascade cannot.
    glimpses: if it is thorough, also keep glimpses of the whole head.
    """

    def __init__(
        self,
        limits: Limits | None = None,
        colour: bool = False,
        thorough: bool = True,
        glimpses: bool = True,
    ) -> None:
        self._glimpses = thorough and glimpses
        self._finder = ThoroughFinder() if thorough else CascadeFinder()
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
            self._thin_glimpses(picture)
            if self._colour:
                self._keep_colour(picture)

    def tracks(self) -> list[FaceTrack]:
        """A track for each face so far, the one seen longest first."""
        # A pattern in the background can fool the detector once, but seldom again.
        tracks = link(
            [r for r in self._runs if len(r.portraits) > 1 or r.seconds < 2 * _CONFIRM_SECONDS]
        )
        enough = self._finder.ENOUGH_VOTES
        return [each for each in tracks if max(p.votes for p in each.portraits) >= enough]

    def forget(self, before: float) -> None:
        followed = [each.run for each in self._followers]
        self._runs = [run for run in self._runs if run in followed or run.times[-1] >= before]
        for run in self._runs:
            run.forget(min(before, run.times[-1]))

    def _thin_glimpses(self, picture: Picture) -> None:
        if any(each.run.glimpsed_until == picture.seconds for each in self._followers):
            runs = [run for run in self._runs if run.glimpses]
            thin_out([run.glimpses for run in runs], [run.seconds for run in runs], MOST_GLIMPSES)

    def _keep_colour(self, picture: Picture) -> None:
        """Of each face that the detector has just seen."""
        for follower in self._followers:
            if follower.run.portraits[-1].seconds == picture.seconds:
                follower.run.colours.append(ColourCrop.of(picture, follower.pose))
                runs = [run for run in self._runs if run.colours]
                thin_out([run.colours for run in runs], [run.seconds for run in runs], MOST_CROPS)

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
        further = self._finder.further(picture.grey, self._searches)
        while searching and max(found, default=0) < self._finder.ENOUGH_VOTES:
            if (poses := next(further, None)) is None:
                break
            found = [self._adopt(picture, pose) for pose in poses]
        self._searches = self._searches + 1 if searching else 0

    def _has_sure_face(self, least_width: float) -> bool:
        return any(
            follower.sure and follower.pose.width >= least_width for follower in self._followers
        )

    def _is_taken(self, pose: Pose) -> bool:
        return any(pose.overlaps(follower.pose) for follower in self._followers)

    def _adopt(self, picture: Picture, rough: Pose) -> int:
        """The votes of the face that is followed from there on, or 0."""
        holders = [each for each in self._followers if not each.is_suspect]
        if any(rough.overlaps(each.pose) for each in holders):
            return 0
        if (settled := self._finder.settle(picture.grey, rough)) is None:
            return 0
        pose, votes = settled
        if votes >= SURE_VOTES:  # a false find on hair or a collar must not keep the face out
            self._followers = [
                each for each in self._followers if each in holders or not pose.overlaps(each.pose)
            ]
        doubtful = votes < SURE_VOTES and self._has_sure_face(RIVAL_WIDTH * pose.width)
        if doubtful or pose.width < _SMALLEST_FACE_PIXELS or self._is_taken(pose):
            return 0
        if len(self._followers) >= self._max_faces:
            raise LimitError(f"a picture shows more faces than max_faces={self._max_faces:g}")
        self._followers.append(_Follower(picture, pose, votes, self._finder, self._glimpses))
        self._runs.append(self._followers[-1].run)
        return votes


def track_faces(pictures: Iterable[Picture], limits: Limits | None = None) -> list[FaceTrack]:
    tracker = Tracker(limits)
    for picture in pictures:
        tracker.add(picture)
    return tracker.tracks()
