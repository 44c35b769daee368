"""The one way in: any source becomes a stream of pictures and then its sound."""

import itertools
import traceback
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from types import TracebackType
from typing import cast

import av

from avbio.core.deadlines import check_deadline
from avbio.core.errors import MediaError
from avbio.core.parallel.ahead import read_ahead
from avbio.core.parallel.threads import thread_count
from avbio.media import memory
from avbio.media.container import FileSource, Window, container_in, describe, open_window
from avbio.media.decoding import Decoder
from avbio.media.exif import orientation
from avbio.media.pixels import Matrix
from avbio.media.recording import Limits, Picture, Recording, Sound, checked_limits
from avbio.media.soundtrack import Soundtrack
from avbio.media.streams import Frames, main_audio, main_video

Source = FileSource | Recording
# The decoder runs on while a face is being searched for, until it is this far ahead.
_FRAMES_AHEAD, _PIXELS_AHEAD = 32, 20_000_000
_MOST_PHOTO_BYTES = 1 << 28  # that are searched for its orientation
_PADDING_SECONDS = 1.0  # packets may hold this much that is never played


def sources_in(files: Source | Iterable[Source]) -> list[Source]:
    """One recording or several, as a list."""
    many = (
        isinstance(files, Iterable)
        and not isinstance(files, str | bytes | bytearray | memoryview)
        and not hasattr(files, "read")
    )
    return list(cast(Iterable[Source], files)) if many else [cast(Source, files)]


class Reader:
    """Decodes a source once. Use it in a `with` block: read `pictures()`, then `sound()`.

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
        self._soundtrack = Soundtrack()
        self._decoder: Decoder | None = None
        self._damage: str | None = None
        self._matrix: Matrix | None = None
        self.is_photo = False

    def __enter__(self) -> "Reader":
        with ExitStack() as stack:
            if isinstance(self._source, Recording):
                self.has_picture = self._source.frames is not None
                self.has_sound = self._source.samples is not None
            else:
                window = stack.enter_context(open_window(self._source))
                self._open(window, stack)
                # A header may lie either way, so it only prompts a quick count of the packets.
                if (self._container.duration or 0) / av.time_base > self.limits.max_seconds:
                    present = [each for each in (self._video, self._audio) if each is not None]
                    for seconds in Frames(self._container, present).running_seconds():
                        self.limits.check_time(seconds - _PADDING_SECONDS)
                    self._open(window, stack)
            self.has_sound |= self._dub is not None
            self._stack = stack.pop_all()
        return self

    def _open(self, window: Window, stack: ExitStack) -> None:
        self._container = stack.enter_context(container_in(window, self.name, self.limits))
        self.is_photo = self._container.format.name.endswith(("_pipe", "mjpeg"))
        if self.is_photo:
            self._matrix = orientation(window.head(_MOST_PHOTO_BYTES))
        self._video = main_video(self._container)
        self._audio = main_audio(self._container) if self._dub is None else None
        self.has_picture, self.has_sound = self._video is not None, self._audio is not None

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        """An error that the host keeps must not keep the decoder, with its threads and frames."""
        try:
            self._stack.close()
        finally:
            self._damage = self.damage
            self._video = self._audio = self._decoder = None
            self._soundtrack = Soundtrack()
            traceback.clear_frames(trace)

    @property
    def damage(self) -> str | None:
        """Once it has been read: "cut_short", "corrupt" or None."""
        return (self._decoder.frames.damage if self._decoder else None) or self._damage

    def require(self, picture: bool = False, sound: bool = False) -> None:
        if picture and not self.has_picture:
            raise MediaError(f"{self.name} has no picture")
        if sound and not self.has_sound:
            raise MediaError(f"{self.name} has no sound track")

    def _undecodable(self, what: str) -> MediaError:
        cause = {"cut_short": ": it was cut short", "corrupt": ": it is corrupt", None: ""}
        return MediaError(f"{self.name} has no {what} that can be decoded{cause[self.damage]}")

    def pictures(self) -> Iterator[Picture]:
        self.require(picture=True)
        if isinstance(self._source, Recording):
            pictures = memory.pictures(self._source, self.limits)
        else:
            pictures = self._decode(self._video)
        seen = False
        for picture in itertools.islice(pictures, 1 if self.is_photo else None):
            check_deadline()
            seen = True
            yield picture
        if not seen:
            raise self._undecodable("picture")

    def sound(self) -> Sound:
        self.require(sound=True)
        if self._dub is not None:
            with Reader(self._dub, limits=self.limits, threads=self._threads) as dub:
                sound, self._damage = dub.sound(), dub.damage
                return sound
        if isinstance(self._source, Recording):
            memory.add_samples(self._source, self._soundtrack, self.limits)
        elif self._decoder is None:
            list(self._decode(None))
        sound = self._soundtrack.finish()
        if not len(sound.samples):
            raise self._undecodable("sound")
        return sound

    def _decode(self, video: av.VideoStream | None) -> Iterator[Picture]:
        self._decoder = Decoder(
            self._container,
            video,
            self._audio,
            self._soundtrack,
            self.limits,
            self._threads,
            self._matrix,
        )
        pictures = self._decoder.pictures()
        if video is not None and self._cores > 1 and not self.is_photo:
            pixels = max(video.codec_context.width * video.codec_context.height, 1)
            pictures = read_ahead(pictures, min(_PIXELS_AHEAD // pixels + 1, _FRAMES_AHEAD))
        return self._stack.enter_context(closing(pictures))  # it stops before its container closes
