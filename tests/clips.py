"""Test recordings, all made from the bundled clip or from nothing."""

import io
import os
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import numpy as np
import pytest

import avbio
from avbio.media import Picture, Reader
from avbio.media.soundtrack import Soundtrack

DATA = Path(avbio.__file__).parent / "data"
DEMO = DATA / "obama_speech.mp4"
FPS, RATE = 12, 16_000
SPEAKER_LEFT = 140  # the bundled clip's speaker is right of this column, and a listener left of it
_VIDEO_OPTIONS = {"libx264": {"crf": "16"}, "libx265": {"x265-params": "log-level=none"}}


def shared(name):
    """A path in the shared recordings. Skips the test without them, except in CI."""
    path = Path(__file__).parents[2] / "shared" / "data" / name
    if not path.exists() and not os.environ.get("AVBIO_REQUIRE_DATA"):
        pytest.skip(f"needs ../shared/data/{name}, which is not distributed with avbio")
    return path


def decode(path):
    """(n, height, width, 3) RGB frames and mono samples, read without avbio."""
    with av.open(str(path)) as container:
        frames = np.array([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
    with av.open(str(path)) as container:
        resampler = av.AudioResampler("flt", "mono", RATE)
        parts = [
            p.to_ndarray()[0] for f in container.decode(audio=0) for p in resampler.resample(f)
        ]
    return frames, np.concatenate(parts)


@cache
def _demo():
    return decode(DEMO)


def demo_frames():
    return _demo()[0].copy()


def demo_samples():
    return _demo()[1].copy()


def recording(frames=None, samples=None, fps=FPS):
    """The bundled clip in memory, with its picture or sound replaced."""
    return avbio.Recording(
        frames=demo_frames() if frames is None else frames,
        frame_rate=fps,
        samples=demo_samples() if samples is None else samples,
        sample_rate=RATE,
    )


def delayed(samples, seconds):
    count = round(seconds * RATE)
    return (
        np.pad(samples, (count, 0))[: len(samples)]
        if count >= 0
        else np.pad(samples[-count:], (0, -count))
    )


def encode(
    frames=None,
    samples=None,
    *,
    times=None,
    sound_start=0.0,
    rate=RATE,
    container="matroska",
    video_codec="libx264",
    audio_codec="pcm_f32le",
    pixels="yuv420p",
    aspect=None,
    preset="ultrafast",
    muxing=None,
):
    """A file's bytes. `samples` is (n,) or (n, 2); `times` are the frames' timestamps."""
    file = io.BytesIO()
    with av.open(file, "w", container, options=muxing) as out:
        packets = []
        if frames is not None:
            video = out.add_stream(
                video_codec,
                FPS,
                _VIDEO_OPTIONS.get(video_codec, {})
                | ({"preset": preset} if "x26" in video_codec else {}),
            )
            codec = video.codec_context
            codec.height, codec.width = frames[0].shape[:2]
            codec.pix_fmt, codec.time_base = (
                pixels,
                Fraction(1, FPS if container == "avi" else 1000),
            )
            if aspect:
                codec.sample_aspect_ratio = aspect
        if samples is not None:
            layout = "mono" if samples.ndim == 1 else "stereo"
            # PyAV 19's default AAC coder never returns from a click in silence.
            options = {"aac_coder": "fast"} if audio_codec == "aac" else {}
            audio = out.add_stream(audio_codec, rate, options, layout=layout)
            for first in range(0, len(samples), 1024):
                values = samples[first : first + 1024].astype("f4").reshape(1, -1)
                frame = av.AudioFrame.from_ndarray(values, "flt", layout)
                frame.sample_rate, frame.pts = rate, first + round(sound_start * rate)
                frame.time_base = Fraction(1, rate)
                packets += audio.encode(frame)
            packets += audio.encode()
        if frames is not None:
            for image, seconds in zip(
                frames, np.arange(len(frames)) / FPS if times is None else times, strict=True
            ):
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
                frame.pts, frame.time_base = round(1000 * seconds), Fraction(1, 1000)
                packets += video.encode(frame)
            packets += video.encode()
        out.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return file.getvalue()


def with_rotation(mp4, quarter_turns):
    """An MP4's bytes with the first track set to be shown turned clockwise, as phones set it."""
    cos, sin = [(1, 0), (0, 1), (-1, 0), (0, -1)][quarter_turns]
    return with_matrix(mp4, cos, sin, -sin, cos)


def with_matrix(mp4, a, b, c, d):
    matrix = np.array([a, b, 0, c, d, 0, 0, 0, 1 << 14]) << 16
    at = mp4.rindex(b"moov")
    at = mp4.index(b"tkhd", at) + 44
    return mp4[:at] + matrix.astype(">i4").tobytes() + mp4[at + 36 :]


def pictures_and_sound(source, **options):
    pictures, soundtrack = [], Soundtrack()
    with Reader(source, **options) as reader:
        for part in reader.parts():
            (pictures.append if isinstance(part, Picture) else soundtrack.add)(part)
    return pictures, soundtrack.laid_out(np.array([p.seconds for p in pictures]))[0]


def read(source, **options):
    pictures, sound = pictures_and_sound(source, **options)
    times, images = np.array([p.seconds for p in pictures]), np.array([p.grey for p in pictures])
    return times, images, sound.samples


def flash_and_click(seconds, rate=RATE):
    """Two seconds of dark and silence, but for one bright frame and one click."""
    frames, samples = np.zeros((2 * FPS, 32, 48, 3), np.uint8), np.zeros(2 * rate)
    frames[FPS], samples[round(seconds * rate)] = 255, 0.9
    return frames, samples


def click_after_flash(source, **options):
    times, images, samples = read(source, **options)
    return np.abs(samples).argmax() / RATE - times[images.mean(axis=(1, 2)).argmax()]
