"""The one way in: any source becomes a stream of pictures and then its sound."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import cast

from avbio.errors import InputError, MediaError
from avbio.media import decoding, memory, photos
from avbio.media.container import FileSource, container_in, describe, open_window
from avbio.media.recording import Limits, Picture, Recording, Sound
from avbio.media.soundtrack import Soundtrack
from avbio.parallel.threads import thread_count

Source = FileSource | Recording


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
        if not isinstance(limits, Limits | None):
            raise InputError(f"limits must be an avbio.Limits; got {limits!r}")
        self.name = describe(source)
        self.limits = limits or Limits()
        self._source, self._dub, self._threads = source, audio, thread_count(threads)
        self._soundtrack = Soundtrack()
        self._decoded = self.is_photo = False

    def __enter__(self) -> "Reader":
        with ExitStack() as stack:
            if isinstance(self._source, Recording):
                self.has_picture = self._source.frames is not None
                self.has_sound = self._source.samples is not None
            else:
                self._data = stack.enter_context(open_window(self._source))
                self._container = stack.enter_context(container_in(self._data, self.name))
                self.is_photo = photos.is_photo(self._container, self.name)
                self._video = decoding.main_video(self._container)
                self._audio = decoding.main_audio(self._container) if self._dub is None else None
                self.has_picture, self.has_sound = self._video is not None, self._audio is not None
            self.has_sound |= self._dub is not None
            self._close = stack.pop_all().close
        return self

    def __exit__(self, *exception: object) -> None:
        self._close()

    def require(self, picture: bool = False, sound: bool = False) -> None:
        if picture and not self.has_picture:
            raise MediaError(f"{self.name} has no picture")
        if sound and not self.has_sound:
            raise MediaError(f"{self.name} has no sound track")

    def pictures(self) -> Iterator[Picture]:
        self.require(picture=True)
        seen = False
        for picture in self._decode(with_picture=True):
            seen = True
            yield picture
        if not seen:
            raise MediaError(f"{self.name} has no picture that can be decoded")

    def sound(self) -> Sound:
        self.require(sound=True)
        if self._dub is not None:
            with Reader(self._dub, limits=self.limits, threads=self._threads) as dub:
                return dub.sound()
        if isinstance(self._source, Recording):
            memory.add_samples(self._source, self._soundtrack, self.limits)
        elif not self._decoded:
            list(self._decode(with_picture=False))
        sound = self._soundtrack.finish()
        if not len(sound.samples):
            raise MediaError(f"{self.name} has no sound that can be decoded")
        return sound

    def _decode(self, with_picture: bool) -> Iterator[Picture]:
        self._decoded = True
        if isinstance(self._source, Recording):
            return memory.pictures(self._source, self.limits)
        if self.is_photo and self._video is not None:
            self.limits.check_size(self._video.width, self._video.height)
            return photos.pictures(self._data, self.limits)
        video = self._video if with_picture else None
        return decoding.decode(
            self._container, video, self._audio, self._soundtrack, self.limits, self._threads
        )
