"""Write a recording again with its sound moved, without touching the picture."""

import heapq
import math
from collections.abc import Iterator
from contextlib import ExitStack
from numbers import Real
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer

from avbio.core.errors import AvbioError, InputError, MediaError
from avbio.core.files import StrPath, replacing
from avbio.media.container import FileSource, describe, open_container
from avbio.media.recording import Limits
from avbio.media.resampling import JITTER_SECONDS
from avbio.media.streams import Frames, main_audio, main_video, origin
from avbio.media.timeline import Clock, Timeline
from avbio.media.versions import PLAIN_RESAMPLER

_SOUND_FORMATS = {".wav": "FLOAT", ".flac": "PCM_24"}
_VIDEO_FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
_NO_EDIT_LIST = ("matroska", "webm")
_SILENCE_BLOCK = 1 << 16


def check_target(target: StrPath) -> None:
    known = [*_SOUND_FORMATS, *_VIDEO_FORMATS]
    if Path(target).suffix.lower() not in known:
        raise InputError(f"{target} must end in one of {', '.join(known)}")


def write_synced(
    source: FileSource, target: StrPath, offset: float, audio: FileSource | None = None
) -> None:
    """Write `source` with its sound, or `audio`, moved `offset` seconds earlier.

    A .wav or .flac target gets the soundtrack alone, with its own rate and channels. A video
    target gets the picture and sound streams copied, with new timestamps.
    """
    check_target(target)
    if not isinstance(offset, Real) or not math.isfinite(offset):
        raise InputError(f"offset must be a finite number of seconds; got {offset!r}")
    suffix, heard = Path(target).suffix.lower(), source if audio is None else audio
    with ExitStack() as stack:
        scratch = stack.enter_context(replacing(target))
        sound = stack.enter_context(open_container(heard))
        if (stream := main_audio(sound)) is None:
            raise MediaError(f"{describe(heard)} has no sound track")
        try:
            if suffix in _SOUND_FORMATS:
                _write_sound(sound, stream, scratch, _SOUND_FORMATS[suffix], offset)
                return
            picture = sound if audio is None else stack.enter_context(open_container(source))
            if (video := main_video(picture)) is None:
                raise MediaError(f"{describe(source)} has no picture")
            _copy_streams(picture, video, sound, stream, scratch, _VIDEO_FORMATS[suffix], offset)
        except AvbioError:
            raise
        except (av.FFmpegError, ValueError, RuntimeError) as error:
            hint = "try .mkv or, if the file was joined from parts, .wav"
            raise MediaError(f"{target} cannot hold these streams ({error}); {hint}") from None


def _write_sound(
    container: InputContainer, stream: av.AudioStream, path: Path, subtype: str, offset: float
) -> None:
    import soundfile

    rate = stream.codec_context.sample_rate
    Limits().check_sample_rate(rate)
    channels = len(stream.codec_context.layout.channels)
    clock = Clock[av.AudioFrame](Timeline(origin(container)))
    resampler = av.AudioResampler("flt", stream.codec_context.layout, rate, **PLAIN_RESAMPLER)
    written = shift = 0
    with (
        open(path, "wb") as file,
        soundfile.SoundFile(file, "w", rate, channels, subtype, format=path.suffix[1:]) as out,
    ):
        frames = (each for each in Frames(container, [stream]) if isinstance(each, av.AudioFrame))
        for frame, seconds in clock.timed((f, f.time, f.samples / rate) for f in frames):
            Limits().check_time(seconds)
            shift, frame.pts = round((seconds - offset) * rate) - written, None
            if written and abs(shift) < JITTER_SECONDS * rate:
                shift = 0
            for first in range(0, shift, _SILENCE_BLOCK):
                out.write(np.zeros((min(shift - first, _SILENCE_BLOCK), channels), np.float32))
            for part in resampler.resample(frame):
                out.write(part.to_ndarray().reshape(-1, channels)[max(-shift, 0) :])
                shift = min(shift + part.samples, 0)
            written = out.frames


def _sample_entry(video: av.VideoStream) -> str | None:
    """The tag of an MP4 or MOV copy, where FFmpeg's own choice would change what players accept:
    it gives HEVC the tag hev1, which Apple's refuse."""
    codec = video.codec_context
    if video.container.format.name.startswith("mov") and codec.name in ("hevc", "h264", "prores"):
        return codec.codec_tag
    return "hvc1" if codec.name == "hevc" else None


def _copy_streams(
    picture: InputContainer,
    video: av.VideoStream,
    sound: InputContainer,
    audio: av.AudioStream,
    path: Path,
    format_name: str,
    offset: float,
) -> None:
    origins = {"video": origin(picture), "audio": origin(sound) + offset}

    def packets(
        container: InputContainer, *streams: av.stream.Stream
    ) -> Iterator[tuple[float, Any]]:
        packet: Any
        for packet in container.demux(*streams):
            stamps = [stamp for stamp in (packet.pts, packet.dts) if stamp is not None]
            if not stamps or packet.time_base is None:
                continue
            ticks = round(origins[packet.stream.type] / packet.time_base)
            packet.pts = stamps[0] - ticks
            packet.dts = None if packet.dts is None else packet.dts - ticks
            if packet.stream.type == "video" and packet.is_discard and format_name in _NO_EDIT_LIST:
                raise MediaError(
                    "the video was trimmed, and only .mp4 or .mov can keep that hidden"
                )
            # Sound from before the picture's start would make some containers shift both.
            if packet.stream.type == "video" or packet.pts >= 0:
                yield float((stamps[-1] - ticks) * packet.time_base), packet

    parts = (
        [packets(picture, video, audio)]
        if picture is sound
        else [packets(picture, video), packets(sound, audio)]
    )
    with open(path, "wb") as file, av.open(file, "w", format_name) as out:
        copies: dict[str, Any] = {
            "video": out.add_stream_from_template(video, opaque=True),
            "audio": out.add_stream_from_template(audio, opaque=True),
        }
        if format_name not in _NO_EDIT_LIST and (tag := _sample_entry(video)):
            copies["video"].codec_context.codec_tag = tag
        for _, packet in heapq.merge(*parts, key=lambda timed: timed[0]):
            packet.stream = copies[packet.stream.type]
            out.mux(packet)
