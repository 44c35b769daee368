"""Write a recording again with its sound moved. Everything else in it is copied."""

import heapq
import itertools
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, TypeVar

import av
from av.container import InputContainer, OutputContainer

from avbio.core.deadlines import check_deadline
from avbio.core.errors import AvbioError, InputError, MediaError
from avbio.core.files import StrPath, replacing
from avbio.media.container import FileSource, describe, open_twice
from avbio.media.reencoding import can_hold, encoded, sound_stream
from avbio.media.streams import main_audio, main_video, origin, shows_video, stated_seconds
from avbio.media.warping import Stretch, Warped

_SOUND_FORMATS = {".wav": "FLOAT", ".flac": "PCM_24"}
_VIDEO_FORMATS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
_NO_EDIT_LIST = ("matroska", "webm")

Item = TypeVar("Item")
Timed = Iterator[tuple[float, Any]]  # packets that are ready for the target, with their times


def check_target(target: StrPath) -> None:
    known = [*_SOUND_FORMATS, *_VIDEO_FORMATS]
    if Path(target).suffix.lower() not in known:
        raise InputError(f"{target} must end in one of {', '.join(known)}")


def write_retimed(
    source: FileSource,
    target: StrPath,
    stretches: Sequence[Stretch],
    audio: FileSource | None,
    on_time: Callable[[float, float], object],
) -> None:
    """`on_time` is given the seconds written, and those that the source states."""
    check_target(target)
    suffix, heard = Path(target).suffix.lower(), source if audio is None else audio
    with ExitStack() as stack:
        scratch = stack.enter_context(replacing(target))
        picture, sound = stack.enter_context(open_twice(heard))
        if (stream := main_audio(sound)) is None:
            raise MediaError(f"{describe(heard)} has no sound track")
        try:
            if suffix in _SOUND_FORMATS:
                times = _write_sound(Warped(sound, stream, stretches), scratch)
            else:
                picture = picture if audio is None else stack.enter_context(open_twice(source))[0]
                if main_video(picture) is None:
                    raise MediaError(f"{describe(source)} has no picture")
                times = _write_video(picture, sound, stream, stretches, scratch)
            for seconds in stack.enter_context(closing(times)):
                check_deadline()
                on_time(seconds, stated_seconds(picture))
        except AvbioError:
            raise
        except (av.FFmpegError, ValueError, RuntimeError) as error:
            hint = "try the source's own format, .mkv or, if it was joined from parts, .wav"
            raise MediaError(f"{target} cannot hold these streams ({error}); {hint}") from None


def _write_sound(sound: Warped, path: Path) -> Generator[float, None, None]:
    import soundfile

    shape = sound.rate, len(sound.layout.channels), _SOUND_FORMATS[path.suffix.lower()]
    with (
        open(path, "wb") as file,
        soundfile.SoundFile(file, "w", *shape, format=path.suffix[1:]) as out,
    ):
        for block in _some(sound):
            out.write(block)
            yield out.frames / sound.rate


def _sample_entry(video: av.VideoStream) -> str | None:
    """The tag of an MP4 or MOV copy, where FFmpeg's own choice would change what players accept:
    it gives HEVC the tag hev1, which Apple's refuse."""
    codec = video.codec_context
    if video.container.format.name.startswith("mov") and codec.name in ("hevc", "h264", "prores"):
        return codec.codec_tag
    return "hvc1" if codec.name == "hevc" else None


def _is_kept(stream: Any, format_name: str) -> bool:
    """Tracks of data hold a camera's notes, or chapters and a time code that are written anew."""
    return stream.type != "data" and (stream.type != "attachment" or format_name == "matroska")


def _described(copy: Any, stream: Any) -> Any:
    copy.metadata.update({k: v for k, v in stream.metadata.items() if k.upper() != "DURATION"})
    copy.disposition = stream.disposition.value
    return copy


def _copy_of(out: OutputContainer, stream: Any) -> Any:
    copy = out.add_stream_from_template(stream, opaque=True)
    is_tagged = stream.type == "video" and out.format.name not in _NO_EDIT_LIST
    if is_tagged and (tag := _sample_entry(stream)):
        copy.codec_context.codec_tag = tag
    return _described(copy, stream)


def _copied(
    container: InputContainer, copies: dict[int, Any], zero: float, is_moved: bool = False
) -> Timed:
    """`copies` are by the index of their source, and `zero` is the time that becomes zero."""
    packet: Any
    for packet in container.demux([container.streams[index] for index in copies]):
        copy, kind = copies[packet.stream.index], packet.stream.type
        stamps = [stamp for stamp in (packet.pts, packet.dts) if stamp is not None]
        if not stamps or packet.time_base is None:
            continue
        ticks = round(zero / packet.time_base)
        packet.pts = stamps[0] - ticks
        packet.dts = None if packet.dts is None else packet.dts - ticks
        if kind == "video" and packet.is_discard and copy.container.format.name in _NO_EDIT_LIST:
            raise MediaError("the video was trimmed, and only .mp4 or .mov can keep that hidden")
        # Sound from before the picture's start would make some containers shift both.
        if packet.pts >= 0 or not is_moved:
            packet.stream = copy
            yield float((stamps[-1] - ticks) * packet.time_base), packet


def _copy_chapters(picture: InputContainer, out: OutputContainer) -> None:
    chapters: Any = picture.chapters()
    for each in chapters:
        ticks = round(origin(picture) / each["time_base"])
        each.update(start=max(each["start"] - ticks, 0), end=max(each["end"] - ticks, 0))
    out.set_chapters(chapters)


def _copy_covers(picture: InputContainer, covers: list[Any], out: OutputContainer) -> list[Any]:
    """The packets that are still to be written. A file gives those of its covers first."""
    if covers and out.format.name in ("mov", "webm"):
        raise ValueError("it has no place for cover art")
    packets = []
    for packet in itertools.islice(picture.demux(covers), len(covers)) if covers else ():
        cover: Any = packet.stream
        if out.format.name == "matroska":
            kind = cover.codec_context.name.removeprefix("m")  # mjpeg is JPEG
            name = cover.metadata.get("filename", f"cover.{kind}")
            out.add_attachment(name, f"image/{kind}", bytes(packet))
        else:
            packet.stream = _copy_of(out, cover)
            packets.append(packet)
    return packets


def _some(sound: Iterable[Item]) -> Iterator[Item]:
    is_empty = True
    for each in sound:
        is_empty = False
        yield each
    if is_empty:
        raise InputError("that offset leaves no sound; it is in seconds")


def _write_video(
    picture: InputContainer,
    sound: InputContainer,
    audio: av.AudioStream,
    stretches: Sequence[Stretch],
    path: Path,
) -> Generator[float, None, None]:
    """The moved sound takes the place of the picture's main one."""
    format_name, replaced = _VIDEO_FORMATS[path.suffix.lower()], main_audio(picture)
    covers = [each for each in picture.streams.video if not shows_video(each)]
    kept = [each for each in picture.streams if _is_kept(each, format_name) and each not in covers]
    with open(path, "wb") as file, av.open(file, "w", format_name) as out:
        copies = {}
        for stream in kept if replaced else [*kept, None]:
            if stream is not None and stream is not replaced:
                copies[stream.index] = _copy_of(out, stream)
            elif len(stretches) == 1 and stretches[0].rate == 1 and can_hold(out, audio):
                zero = origin(sound) + stretches[0].offset
                moved = _copied(sound, {audio.index: _copy_of(out, audio)}, zero, is_moved=True)
            else:
                warped = Warped(sound, audio, stretches)
                packets = encoded(_described(sound_stream(out, audio, warped), audio), warped)
                moved = ((float(each.dts * each.time_base), each) for each in packets)
        out.metadata.update(picture.metadata)
        _copy_chapters(picture, out)
        out.mux(_copy_covers(picture, covers, out))
        others, moved = _copied(picture, copies, origin(picture)), _some(moved)
        for seconds, packet in heapq.merge(others, moved, key=lambda timed: timed[0]):
            out.mux(packet)
            yield seconds
