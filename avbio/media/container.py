"""Open a path, bytes or a file object as a media container that can reach nothing else."""

import copy
import io
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO

import av
from av.container import InputContainer

from avbio.core.deadlines import check_deadline
from avbio.core.errors import AvbioError, FileAccessError, InputError, LimitError, MediaError
from avbio.core.files import StrPath, open_file
from avbio.media.recording import Limits
from avbio.media.versions import ANY_TAGS, OPENS_WITH_OPTIONS

FileSource = StrPath | bytes | bytearray | memoryview | BinaryIO

# Self-contained formats only: playlists and concat scripts name other files and addresses.
_FORMATS = (
    "mov,matroska,avi,flv,mpeg,mpegts,ogg,asf,mxf,dv,nut,gif,"
    "mpegvideo,h264,hevc,m4v,ivf,yuv4mpegpipe,"
    "wav,w64,flac,mp3,aac,ac3,eac3,aiff,caf,au,amr,wv,nistsphere"
)
_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
# FFmpeg otherwise searches a WAV file at length for surround sound in disguise, in tiny packets.
_WAVE_OPTIONS = _OPTIONS | {"max_probe_packets": "1", "max_size": "32768"}
_LEAST_PIXEL_BOUND = 8192 * 4320
# A pipe cannot be read twice, so it is held in memory.
MAX_PIPED_BYTES = 1 << 32


class Window:
    """A file from its current position on, without its name: content alone decides the format."""

    def __init__(self, file: BinaryIO) -> None:
        self._file, self._start, self._position = file, file.tell(), 0
        self.failure: BaseException | None = None
        self.size = file.seek(0, os.SEEK_END) - self._start
        file.seek(self._start)

    def read(self, size: int) -> bytes:
        """PyAV prints an error that crosses FFmpeg, and loses a Ctrl-C. So it is kept for later."""
        try:
            check_deadline()
            self._file.seek(self._start + self._position)  # another window may have moved it
            data = b"" if self.failure else self._file.read(size)
            self._position += len(data)
            return data
        except BaseException as error:
            self.failure = error
            return b""

    def head(self, size: int) -> bytes:
        """The first bytes. The position stays where it is."""
        position = self.tell()
        self.seek(0)
        data = self.read(min(size, self.size))
        self.seek(position)
        return data

    def raise_failure(self, name: str) -> None:
        if isinstance(self.failure, OSError) and not isinstance(self.failure, AvbioError):
            raise FileAccessError(f"{name} cannot be read: {self.failure}") from self.failure
        if self.failure:
            raise self.failure

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self.tell(), self.size)[whence]
        if not 0 <= position <= self.size:
            return -1  # damaged headers point anywhere, and FFmpeg expects a code for that
        self._position = position
        return position


def describe(source: object) -> str:
    """How messages refer to a source."""
    return os.fsdecode(source) if isinstance(source, str | os.PathLike) else "the recording"


def _in_memory(pipe: BinaryIO) -> BinaryIO:
    held = io.BytesIO()
    while piece := pipe.read(1 << 20):
        check_deadline()
        if held.write(piece) and held.tell() > MAX_PIPED_BYTES:
            raise LimitError("a stream that cannot seek may hold 4 GB at the most; give a file")
    held.seek(0)
    return held


@contextmanager
def open_binary(source: FileSource) -> Iterator[BinaryIO]:
    """A seekable file. A caller's own file is left open, at the position where it was."""
    if isinstance(source, str | os.PathLike):
        with open_file(source) as file:
            yield file if file.seekable() else _in_memory(file)
    elif isinstance(source, bytes | bytearray | memoryview):
        yield io.BytesIO(source)
    elif not hasattr(source, "read") or getattr(source, "closed", False):
        raise InputError(
            "a recording must be a path, bytes, an open binary file or an avbio.Recording; "
            f"got {type(source).__name__}"
        )
    elif not getattr(source, "readable", lambda: True)() or not isinstance(source.read(0), bytes):
        raise InputError("the file must be opened in binary mode ('rb')")
    elif getattr(source, "seekable", lambda: hasattr(source, "seek"))():
        position = source.tell()
        try:
            yield source
        finally:
            source.seek(position)
    else:
        yield _in_memory(source)


@contextmanager
def open_window(source: FileSource) -> Iterator[Window]:
    with open_binary(source) as file:
        window = Window(file)
        if window.size <= 0:
            raise MediaError(f"{describe(source)} is empty")
        try:
            yield window
        finally:
            window.raise_failure(describe(source))  # it comes before whatever it went on to cause


def decoder_options(limits: Limits) -> dict[str, Any]:
    """A bound on what a decoder allocates. It is loose, so that avbio's own check, which can name
    the limit, usually comes first."""
    return {"max_pixels": str(int(min(max(2 * limits.max_pixels, _LEAST_PIXEL_BOUND), 2**31 - 1)))}


def container_in(window: Window, name: str, limits: Limits) -> InputContainer:
    window.seek(0)
    is_wave = window.head(12)[8:] == b"WAVE"
    options = decoder_options(limits) if OPENS_WITH_OPTIONS else {}
    try:
        container: InputContainer = av.open(
            window,
            "r",
            options=options,
            container_options=_WAVE_OPTIONS if is_wave else _OPTIONS,
            **ANY_TAGS,
        )
    except av.FFmpegError:
        if window.head(8)[4:] == b"ftyp":
            cause = "an MP4 or MOV file without a whole index: it was cut short, or is corrupt"
        else:
            cause = "not a video, sound or image file, or its header is corrupt"
        raise MediaError(f"{name} is {cause}") from None
    return container


@contextmanager
def open_twice(source: FileSource) -> Iterator[list[InputContainer]]:
    """Two containers that read it each at its own pace."""
    with open_window(source) as window, ExitStack() as stack:
        stack.callback((other := copy.copy(window)).raise_failure, name := describe(source))
        yield [stack.enter_context(container_in(each, name, Limits())) for each in (window, other)]
