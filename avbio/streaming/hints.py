"""What the person in front of the camera should change now."""

import numpy as np

from avbio.capture.quality import DARK, NOISY_DECIBELS, quality_of, speech_decibels
from avbio.faces import FaceTrack
from avbio.media import SAMPLE_RATE
from avbio.streaming.hearing import Heard

HINTS = {
    "no_face": "No face is in view. Face the camera.",
    "too_dark": "It is too dark. Add more light.",
    "too_close": "You are too close. Move back, and keep your face in the middle.",
    "too_far": "You are too far away. Move closer.",
    "mouth_covered": "Uncover your mouth.",
    "turned_away": "Look straight at the camera.",
    "not_upright": "Hold the camera upright.",
    "unclear_face": "Your face is unclear. Hold the camera still, in good light.",
    "slow_camera": "The camera is slow. More light may help.",
    "no_sound": "The microphone gives no sound. Unmute it, and speak.",
    "speak_up": "Speak up.",
    "noisy": "There is too much noise. Speak up, or find a quieter place.",
}
RECENT_SECONDS = 1.5
_LOST_SECONDS = 0.5
_FAINT_LEVEL = 10 ** (-50 / 20)  # of the loudest recent sample
_LEAST_JUDGED_SPEECH_SECONDS = 1


class Hint(str):
    """A sentence for the person. Its `reason` is a key of HINTS."""

    reason: str

    @classmethod
    def of(cls, reason: str) -> "Hint":
        hint = cls(HINTS[reason])
        hint.reason = reason
        return hint


def picture_hint(tracks: list[FaceTrack], seconds: float, light: float) -> str | None:
    """From the tracks of the last `seconds`, and the brightness of the whole picture."""
    present = [each for each in tracks if each.times[-1] >= seconds - _LOST_SECONDS]
    if not present:
        return "too_dark" if light < DARK / 2 else "no_face" if seconds >= _LOST_SECONDS else None
    track = max(present, key=lambda each: each.boxes[-1, 2])
    rate = 1 / float(np.median(np.diff(track.times))) if len(track.times) > 2 else np.inf
    quality = quality_of(track, rate, np.zeros(1, bool), np.ones(1))
    # The dark is the cause of other faults, so it comes first.
    return "too_dark" if quality.light < DARK else quality.picture_weakness()


def sound_hint(heard: Heard) -> str | None:
    if heard.seconds < RECENT_SECONDS:
        return None
    level = np.abs(heard.samples[-round(RECENT_SECONDS * SAMPLE_RATE) :]).max()
    if not level:
        return "no_sound"
    if heard.pause_seconds >= RECENT_SECONDS or level < _FAINT_LEVEL:
        return "speak_up"
    is_noisy = speech_decibels(heard.speaking, heard.loudness) < NOISY_DECIBELS
    return "noisy" if is_noisy and heard.speech_seconds >= _LEAST_JUDGED_SPEECH_SECONDS else None
