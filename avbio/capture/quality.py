"""How well a face and its speech were recorded, and what the person could change."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from avbio.core.arrays import Flags, Floats
from avbio.core.plain import PlainData
from avbio.faces import FaceTrack
from avbio.faces.locator import look_at_middle
from avbio.faces.pose import PORTRAIT_FACE_PIXELS
from avbio.faces.tracks import Portrait
from avbio.features.encoder_inputs import VOICE_RATE

DARK, NOISY_DECIBELS = 0.16, 9
_MOST_LOOKS = 8
_FACE_LOG_ODDS = 3.0
_MIDDLE = np.s_[50:130, 50:110]  # of a portrait: eyes, cheeks and mouth
# In face widths from its centre: a grid over the face, then both eyes and the lower lip.
_GRID = (np.linspace(-0.45, 0.45, 10) + 1j * np.linspace(-0.45, 0.45, 10)[:, None]).ravel()
_FEATURES = np.array([-0.2 - 0.11j, 0.2 - 0.11j, 0.38j])


@dataclass(frozen=True, eq=False)
class Quality(PlainData):
    """Medians over the speech. The last three are shares of it."""

    light: float  # the face's brightness, from 0 to 1
    face_pixels: float
    frame_rate: float  # not counting frames that repeat another
    yaw_degrees: float  # to either side
    roll_degrees: float  # clockwise
    in_frame: float  # the share of the face that is in the picture
    speech_seconds: float
    speech_decibels: float  # above the quietest moments
    face_clear: float  # a second detector agrees that this is a face
    features_in_frame: float  # both eyes and the mouth
    mouth_clear: float  # nothing covers it

    def obstacle(self) -> str | None:
        """The reason, if the recording may not pass however well it matches."""
        return _first(
            unclear_face=self.face_clear < 0.5,
            too_close=self.features_in_frame < 0.5,
            mouth_covered=self.mouth_clear < 0.5,
            slow_camera=self.frame_rate < 3.9,
        )

    def weakness(self) -> str | None:
        """The likeliest reason, if an honest speaker could fail for the recording's sake."""
        return self.picture_weakness() or _first(
            noisy=self.speech_decibels < NOISY_DECIBELS, too_short=self.speech_seconds < 1.6
        )

    def picture_weakness(self) -> str | None:
        return _first(
            mouth_covered=self.mouth_clear < 0.8,
            too_close=self.in_frame < 0.85 or self.features_in_frame < 0.8,
            slow_camera=self.frame_rate < 11,
            too_dark=self.light < DARK,
            turned_away=self.yaw_degrees > 25,
            not_upright=abs(self.roll_degrees) > 35,
            too_far=self.face_pixels < 46,
            unclear_face=self.face_clear < 0.8,
        )


def _first(**faults: bool) -> str | None:
    return next((reason for reason, holds in faults.items() if holds), None)


def _in_frame(portrait: Portrait, points: Floats) -> Flags:
    places, (height, width) = (
        portrait.pose.centre + portrait.pose.axis * points,
        portrait.picture_shape,
    )
    inside: Flags = (np.abs(places.real - width / 2) <= width / 2) & (
        np.abs(places.imag - height / 2) <= height / 2
    )
    return inside


def _during(track: FaceTrack, speaking: Flags) -> list[Portrait]:
    """The portraits nearest to a few evenly chosen moments of the speech."""
    moments = np.flatnonzero(speaking) / VOICE_RATE if speaking.any() else track.times
    chosen = moments[((np.arange(_MOST_LOOKS) + 0.5) / _MOST_LOOKS * len(moments)).astype(int)]
    taken = np.array([each.seconds for each in track.portraits])
    return [track.portraits[np.abs(taken - moment).argmin()] for moment in chosen]


def speech_decibels(speaking: Flags, loudness: Floats) -> float:
    level = np.sqrt(np.square(loudness[speaking]).sum() / max(speaking.sum(), 1))
    quiet = np.sort(loudness)[len(loudness) // 30]
    return 20 * math.log10((level + 1e-3) / (quiet + 1e-3))


def quality_of(track: FaceTrack, frame_rate: float, speaking: Flags, loudness: Floats) -> Quality:
    """`speaking` and `loudness`, an amplitude, are at VOICE_RATE."""
    portraits = _during(track, speaking)
    looks = {each: look_at_middle(each.image, PORTRAIT_FACE_PIXELS) for each in set(portraits)}
    faces = [
        look for each in portraits if (look := looks[each]) and look.log_odds >= _FACE_LOG_ODDS
    ]
    measures = {
        "light": _median([each.image[_MIDDLE].mean() / 255 for each in portraits]),
        "face_pixels": _median([each.pose.width for each in portraits]),
        "frame_rate": frame_rate,
        "yaw_degrees": _median([look.yaw_degrees for look in faces] or [0]),
        "roll_degrees": math.degrees(cmath.phase(sum(each.pose.axis for each in portraits))),
        "in_frame": _median([_in_frame(each, _GRID).mean() for each in portraits]),
        "speech_seconds": speaking.sum() / VOICE_RATE,
        "speech_decibels": speech_decibels(speaking, loudness),
        "face_clear": len(faces) / len(portraits),
        "features_in_frame": np.mean([_in_frame(each, _FEATURES).all() for each in portraits]),
        "mouth_clear": np.mean([look.covered_log_odds < 1 for look in faces] or [False]),
    }
    return Quality(**{name: round(float(value), 3) for name, value in measures.items()})


def _median(values: list[float]) -> float:
    return sorted(values)[len(values) // 2]
