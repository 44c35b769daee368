"""People for identity tests, made from the bundled clip: its speaker, and its listener."""

import cv2
import numpy as np
from clips import FPS, RATE, SPEAKER_LEFT, demo_frames, demo_samples, recording
from scipy import signal

import avbio

EARLY, LATE = (0, 4.25), (4.5, 8.5)  # seconds
NO_PHRASE = {"require": ("voice", "face", "liveness")}  # a login as the bundled clip can give it


def video(span, frames=None, samples=None):
    frames = demo_frames() if frames is None else frames
    samples = demo_samples() if samples is None else samples
    return recording(
        frames[slice(*(round(FPS * t) for t in span))],
        samples[slice(*(round(RATE * t) for t in span))],
    )


def voice(span, speed=1.0):
    """At another speed, it is another person's voice."""
    samples = demo_samples()[slice(*(round(RATE * t) for t in span))]
    return avbio.Recording(
        samples=signal.resample_poly(samples, 100, round(100 * speed)), sample_rate=RATE
    )


def photo_array(frame, listener=False):
    image = demo_frames()[frame, :160]
    return np.ascontiguousarray(image[:, :SPEAKER_LEFT] if listener else image[:, SPEAKER_LEFT:])


def photo(frame, listener=False, suffix=".png"):
    return cv2.imencode(suffix, photo_array(frame, listener)[..., ::-1])[1].tobytes()
