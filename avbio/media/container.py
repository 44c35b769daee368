"""Open a path, bytes or a file object as a media container that can reach nothing else."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import av
from av.container import InputContainer

from avbio.errors import InputError, MediaError
from avbio.files import StrPath, open_file

FileSource = StrPath | bytes | bytearray | memoryview | BinaryIO

# Self-contained formats only: playlists and concat scripts name other files and addresses.
_FORMATS = (
    "mov,matroska,avi,flv,mpeg,mpegts,ogg,asf,mxf,dv,nut,gif,"
    "wav,w64,flac,mp3,aac,ac3,eac3,aiff,caf,au,amr,wv,nistsphere,"
    "mjpeg,jpeg_pipe,png_pipe,apng,webp_pipe,bmp_pipe,tiff_pipe,pgm_pipe,ppm_pipe"
)
_OPTIONS = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}


class Window:
    """A file from its current position on, without its name: content alone decides the format."""

    def __init__(self, file: BinaryIO) -> None:
        self.read, self._file, self._start = file.read, file, file.tell()
        self.size = file.seek(0, os.SEEK_END) - self._start
        file.seek(self._start)

    def tell(self) -> int:
        return self._file.tell() - self._start

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self.tell(), self.size)[whence]
        if not 0 <= position <= self.size:
            return -1  # damaged headers point anywhere, and FFmpeg expects a code for that
        self._file.seek(self._start + position)
        return position


def describe(source: object) -> str:
    """How messages refer to a source."""
    return os.fsdecode(source) if isinstance(source, str | os.PathLike) else "the recording"


@contextmanager
def open_binary(source: FileSource) -> Iterator[BinaryIO]:
    """A seekable file. A caller's own file is left open, at the position where it was."""
    if isinstance(source, str | os.PathLike):
        with open_file(source) as file:
            yield file if file.seekable() else io.BytesIO(file.read())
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
        yield io.BytesIO(source.read())


@contextmanager
def open_window(source: FileSource) -> Iterator[Window]:
    with open_binary(source) as file:
        window = Window(file)
        if window.size <= 0:
            raise MediaError(f"{describe(source)} is empty")
        yield window


def container_in(window: Window, name: str) -> InputContainer:
    try:
        return av.open(window, "r", container_options=_OPTIONS, metadata_errors="ignore")
    except av.FFmpegError:
        raise MediaError(
            f"{name} is not a video, sound or image file, or its header is damaged"
        ) from None


@contextmanager
def open_container(source: FileSource) -> Iterator[InputContainer]:
    with open_window(source) as window, container_in(window, describe(source)) as container:
        yield container
