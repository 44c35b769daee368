"""Read a folder of genuine clips for training."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import numpy as np

from avbio.errors import AvbioError, InputError, MissingFileError
from avbio.faces import FaceTrack
from avbio.files import StrPath
from avbio.liveness.observation import observe
from avbio.media import Sound
from avbio.threads import ordered_map

logger = logging.getLogger(__name__)

Item = TypeVar("Item")
Progress = Callable[[str, int, int], object]  # stage, steps done, steps in all

_LEAST_FACE_SECONDS = 1.0
_LEAST_CLIPS = 4


def no_progress(stage: str, done: int, total: int) -> None:
    pass


def reported(items: Iterable[Item], total: int, stage: str, progress: Progress) -> Iterator[Item]:
    progress(stage, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        progress(stage, done, total)


@dataclass(frozen=True, eq=False)
class Clip:
    path: Path
    speaker: str
    track: FaceTrack
    sound: Sound

    @property
    def span(self) -> tuple[float, float]:
        """The seconds between which there is both face and sound."""
        return float(self.track.times[0]), min(float(self.track.times[-1]), self.sound.seconds)

    @property
    def seconds(self) -> float:
        return self.span[1] - self.span[0]


def files_by_person(folder: StrPath) -> list[tuple[str, Path]]:
    """Every file below `folder` that is not hidden, with its person: the folder that it lies in.
    A file directly in `folder` is a person of its own."""
    root = Path(folder)
    if not root.is_dir():
        raise MissingFileError(f"{folder}: no such folder")
    names = sorted(path.relative_to(root) for path in root.rglob("*") if path.is_file())
    return [
        ((name.parent if name.parent.parts else name).as_posix(), root / name)
        for name in names
        if not any(part.startswith(".") for part in name.parts)
    ]


def read_clips(
    folder: StrPath, threads: int | None = None, progress: Progress = no_progress
) -> list[Clip]:
    """The usable clips below `folder`. Each other file is named in a logged warning."""

    def read(entry: tuple[str, Path]) -> Clip | None:
        speaker, path = entry
        try:
            seen = observe(path, threads=1)
        except AvbioError as error:
            logger.warning("skipped %s: %s", path.name, error)
            return None
        clip = Clip(path, speaker, seen.tracks[0], seen.sound) if seen.tracks else None
        if clip is None or clip.seconds < _LEAST_FACE_SECONDS or not clip.sound.samples.any():
            logger.warning("skipped %s: it has under a second of face with sound", path)
            return None
        return clip

    entries = files_by_person(folder)
    outcomes = reported(
        ordered_map(read, entries, threads), len(entries), "Reading clips", progress
    )
    clips = [clip for clip in outcomes if clip]
    if len(clips) < _LEAST_CLIPS:
        raise InputError(
            f"training needs at least {_LEAST_CLIPS} clips of a face speaking; "
            f"{folder} has {len(clips)} among {len(entries)} files"
        )
    return clips


def by_speaker(clips: Iterable[Clip]) -> dict[str, list[Clip]]:
    groups = defaultdict(list)
    for clip in clips:
        groups[clip.speaker].append(clip)
    return dict(groups)


def balanced(clips: Sequence[Clip], most_seconds: float, rng: np.random.Generator) -> list[Clip]:
    """A random choice of about `most_seconds` at most from each speaker."""
    kept = []
    for own in by_speaker(clips).values():
        seconds = 0.0
        for index in rng.permutation(len(own)):
            if seconds < most_seconds:
                kept.append(own[index])
                seconds += own[index].seconds
    return kept


def folds(clips: Sequence[Clip], count: int) -> list[tuple[list[Clip], list[Clip]]]:
    """(training, held-out) splits by speaker or, if there is only one speaker, by clip."""
    groups = list(by_speaker(clips).values())
    if len(groups) == 1:
        groups = [[clip] for clip in clips]
    count = min(count, len(groups))
    fold_of = {clip: number % count for number, group in enumerate(groups) for clip in group}
    return [
        ([c for c in clips if fold_of[c] != fold], [c for c in clips if fold_of[c] == fold])
        for fold in range(count)
    ]
