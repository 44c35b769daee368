"""The one way in: any source becomes pictures and pieces of sound on one clock."""

import traceback
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from types import TracebackType
from typing import cast

import numpy as np

from avbio.core.deadlines import check_deadline
from avbio.core.errors import InputError, MediaError
from avbio.core.parallel.ahead import read_ahead
from avbio.core.parallel.threads import thread_count
from avbio.media import memory
from avbio.media.container import FileSource, Window, container_in, describe, open_window
from avbio.media.decoding import Decoder
from avbio.media.lengths import HEADER_BYTES, states_length
from avbio.media.photos import SIGNATURE_BYTES, photo_kind, read_photo
from avbio.media.recording import Limits, Part, Picture, Recording, Sound, checked_limits
from avbio.media.soundtrack import Soundtrack
from avbio.media.streams import (
    Frames,
    main_audio,
    main_video,
    may_be_past,
    shows_video,
    stated_seconds,
)

Source = FileSource | Recording
# The decoder runs on while a face is being searched for, until it is this far ahead.
_FRAMES_AHEAD, _PIXELS_AHEAD = 32, 20_000_000
_MOST_PHOTO_BYTES = 1 << 30  # 50 million pixels of 16-bit colour, and to spare


def sources_in(files: Source | Iterable[Source]) -> list[Source]:
    """One recording or several, as a list."""
    many = (
        isinstance(files, Iterable)
        and not isinstance(files, str | bytes | bytearray | memoryview)
        and not hasattr(files, "read")
    )
    return list(cast(Iterable[Source], files)) if many else [cast(Source, files)]


def some_sources(files: Source | Iterable[Source]) -> list[Source]:
    """The same, of which there must be at least one."""
    if not (sources := sources_in(files)):
        raise InputError("at least one file is needed")
    return sources


class Reader:
    """Decodes a source once. In a `with` block, call one of `parts`, `pictures` and `sound`.

    `audio` is a separate soundtrack that replaces the source's own.
    """

    def __init__(
        self,
        source: Source,
        audio: Source | None = None,
        limits: Limits | None = None,
        threads: int | None = None,
    ) -> None:
        self.name = describe(source)
        self.limits = checked_limits(limits)
        self._source, self._dub, self._threads = source, audio, threads
        self._cores = thread_count(threads)
        self._photo_kind: str | None = None
        self.stated_seconds = 0.0  # by its header, which may not say, or may lie
        self.damage: str | None = None  # a key of DAMAGE, once the source has been read

    @property
    def is_photo(self) -> bool:
        return self._photo_kind is not None

    def __enter__(self) -> "Reader":
        with ExitStack() as stack:
            if isinstance(self._source, Recording):
                self.has_picture = self._source.frames is not None
                self.has_sound = self._source.samples is not None
            else:
                self._window = stack.enter_context(open_window(self._source))
                self._photo_kind = photo_kind(self._window.head(SIGNATURE_BYTES))
                self.has_picture, self.has_sound = True, False
                if not self.is_photo:
                    self._open(self._window, stack)
            self.has_sound |= self._dub is not None
            self._stack = stack.pop_all()
        return self

    def _open(self, window: Window, stack: ExitStack) -> None:
        container = stack.enter_context(container_in(window, self.name, self.limits))
        # A header may lie either way, so it only prompts a quick count of the packets.
        if may_be_past(container, self.limits):
            present = [main_video(container), main_audio(container)]
            Frames(container, [each for each in present if each]).check_packets(self.limits)
            container.close()
            container = stack.enter_context(container_in(window, self.name, self.limits))
        self._container, self.stated_seconds = container, stated_seconds(container)
        self.has_picture = any(map(shows_video, container.streams.video))
        self.has_sound = bool(container.streams.audio)

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        """An error that the host keeps must not keep the decoder, with its threads and frames."""
        try:
            self._stack.close()
        finally:
            traceback.clear_frames(trace)

    def require(self, picture: bool = False, sound: bool = False) -> None:
        if picture and not self.has_picture:
            raise MediaError(f"{self.name} has no picture")
        if sound and not self.has_sound:
            raise MediaError(f"{self.name} has no sound track")

    def parts(self, picture: bool = True, sound: bool = True) -> Iterator[Part]:
        """The pictures in time order, and the pieces of sound in theirs."""
        self.require(picture, sound)
        own_sound = sound and self._dub is None
        missing = {"picture": picture, "sound": own_sound}
        for part in self._own_parts(picture, own_sound) if picture or own_sound else ():
            check_deadline()
            if isinstance(part, Picture):
                missing["picture"] = False
            elif part.start + len(part.samples) > 0:
                missing["sound"] = False
            yield part
        for what in (what for what, is_missing in missing.items() if is_missing):
            cause = {"cut_short": ": it was cut short", "corrupt": ": it is corrupt", None: ""}
            raise MediaError(f"{self.name} has no {what} that can be decoded{cause[self.damage]}")
        if sound and self._dub is not None:
            with Reader(self._dub, limits=self.limits, threads=self._threads) as dub:
                yield from dub.parts(picture=False)
            self.damage = self.damage or dub.damage

    def pictures(self) -> Iterator[Picture]:
        return (part for part in self.parts(sound=False) if isinstance(part, Picture))

    def sound(self) -> Sound:
        soundtrack = Soundtrack()
        for part in self.parts(picture=False):
            assert not isinstance(part, Picture)
            soundtrack.add(part)
        return soundtrack.laid_out(np.empty(0))[0]

    def _own_parts(self, picture: bool, sound: bool) -> Iterator[Part]:
        if isinstance(self._source, Recording):
            yield from memory.pictures(self._source, self.limits) if picture else ()
            yield from memory.pieces(self._source, self.limits) if sound else ()
        elif self._photo_kind is not None:
            data = self._window.head(_MOST_PHOTO_BYTES)
            photo, self.damage = read_photo(data, self._photo_kind, self.name, self.limits)
            yield photo
        else:
            yield from self._stack.enter_context(closing(self._decoded(picture, sound)))

    def _decoded(self, picture: bool, sound: bool) -> Generator[Part, None, None]:
        container, window = self._container, self._window
        video = main_video(container) if picture else None
        audio = main_audio(container) if sound else None
        for what, wanted, stream in (("video", picture, video), ("sound", sound, audio)):
            if wanted and stream is None:
                raise MediaError(
                    f"{self.name} has a {what} track in a codec that cannot be decoded"
                )
        is_stated = states_length(container, window.head(HEADER_BYTES), window.size)
        frames = Frames(container, [each for each in (video, audio) if each], is_stated)
        parts = Decoder(frames, video, self.limits, self._threads).parts()
        if video is not None and self._cores > 1:
            pixels = max(video.codec_context.width * video.codec_context.height, 1)
            parts = read_ahead(parts, min(_PIXELS_AHEAD // pixels + 1, _FRAMES_AHEAD))
        yield from parts  # closing this closes them, before their container is closed
        self.damage = frames.damage
