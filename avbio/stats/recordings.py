"""A caller's streams, checked, and laid end to end without their missing frames."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from avbio.core.arrays import Flags, Floats, Integers, is_masked, real_array
from avbio.core.errors import InputError
from avbio.stats.mixture import PIECE_FRAMES, frames_array

Streams = Iterable[ArrayLike]
Missing = Literal["masked", "nan"]


@dataclass(frozen=True)
class Batch:
    """Recordings end to end, so that one call to the core covers many short ones."""

    streams: Sequence[Floats]  # only the frames that are present
    present: Sequence[Flags | None]  # None for a stream that lacks none
    lengths: Integers

    @classmethod
    def joined(cls, parts: Sequence["Batch"]) -> "Batch":
        if len(parts) == 1:
            return parts[0]
        streams = [np.concatenate(own) for own in zip(*(p.streams for p in parts), strict=True)]
        lengths = np.concatenate([part.lengths for part in parts])
        present = [
            None if len(own) == lengths.sum() else np.concatenate([p.flags(i) for p in parts])
            for i, own in enumerate(streams)
        ]
        return cls(streams, present, lengths)

    def frames(self, stream: int = 0) -> int:
        flags = self.present[stream]
        return len(self.streams[stream] if flags is None else flags)

    def flags(self, stream: int) -> Flags:
        flags = self.present[stream]
        return np.ones(self.frames(stream), bool) if flags is None else flags

    def alone(self, stream: int) -> "Batch":
        return Batch([self.streams[stream]], [self.present[stream]], self.lengths)

    @property
    def firsts(self) -> Integers:
        firsts: Integers = self.lengths.cumsum() - self.lengths
        return firsts


def _stream(
    values: Any, name: str, size: int | None, missing: Missing, is_scored: bool
) -> tuple[Floats, Flags | None]:
    """A frame that lacks any value is missing as a whole."""
    gaps = None
    if is_masked(values):
        try:
            both = np.ma.stack(values) if isinstance(values, list | tuple) else values
        except ValueError:
            raise InputError(f"{name} must be a rectangular array of numbers") from None
        values, gaps = both.data, np.ma.getmaskarray(both)
    frames = real_array(values, name, (None, size))
    if missing == "nan":
        gaps = np.isnan(frames) if gaps is None else gaps | np.isnan(frames)
    present: Any = ~gaps.any(axis=1) if gaps is not None and gaps.any() else None
    frames = frames if present is None else frames[present]
    if len(frames) and not is_scored:  # scores are checked as they are read
        frames_array(frames, name, size)
    return frames, present


def checked_streams(
    recording: Streams, dimensions: Sequence[int | None], missing: Missing, is_scored: bool = False
) -> Batch:
    """One (frames, D) array a stream, of any lengths."""
    given = list(recording) if isinstance(recording, Iterable) else []
    if len(given) != len(dimensions):
        raise InputError(
            f"a recording is a list of {len(dimensions)} (frames, D) arrays, one a stream; "
            f"got {len(given)}"
        )
    found = [
        _stream(given[i], f"stream {i}", size, missing, is_scored)
        for i, size in enumerate(dimensions)
    ]
    streams, present = zip(*found, strict=True)
    length = len(streams[0] if present[0] is None else present[0])
    return Batch(streams, present, np.array([length], np.intp))


def checked_recording(
    recording: Streams, dimensions: Sequence[int | None], missing: Missing, is_scored: bool = False
) -> Batch:
    batch = checked_streams(recording, dimensions, missing, is_scored)
    if len(set(lengths := [batch.frames(i) for i in range(len(dimensions))])) > 1:
        raise InputError(f"every stream needs the same number of frames; got {lengths}")
    return batch


def checked_recordings(
    recordings: Iterable[Streams], dimensions: Sequence[int | None], missing: Missing
) -> list[Batch]:
    data: list[Batch] = []
    for number, recording in enumerate(recordings):
        try:
            data.append(checked_recording(recording, dimensions, missing))
        except InputError as error:
            raise InputError(f"recording {number}: {error}") from None
        dimensions = [stream.shape[1] for stream in data[0].streams]
    return data


def one_or_many(given: Any) -> tuple[list[Any], bool]:
    """As a list of recordings, and whether it was one already. A recording is three deep: streams,
    frames and values."""
    items: Any = list(given) if isinstance(given, Iterable) else given
    with suppress(LookupError, TypeError, ValueError):  # the checks will name the fault
        if np.ndim(items[0][0]) == 2:
            return items, True
    return [items], False


def batches(recordings: Sequence[Batch]) -> list[Batch]:
    groups: list[list[Batch]] = []
    room = 0
    for recording in recordings:
        if recording.frames() > room:
            groups.append([])
            room = PIECE_FRAMES
        groups[-1].append(recording)
        room -= recording.frames()
    return [Batch.joined(group) for group in groups]
