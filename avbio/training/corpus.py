"""Read a folder of genuine clips for training."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from avbio.capture.observer import observe
from avbio.core.errors import AvbioError, InputError
from avbio.core.files import StrPath
from avbio.core.folders import files_by_person
from avbio.core.parallel.executors import Executor, on_threads
from avbio.core.progress import Progress, no_progress, reported
from avbio.faces import FaceTrack
from avbio.media import Sound

logger = logging.getLogger(__name__)


_LEAST_FACE_SECONDS = 1.0
_LEAST_CLIPS = 4
FOLDS = 4  # of the default recipe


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


def _read_clip(entry: tuple[str, Path], thorough: bool) -> Clip | str:
    """The clip, or why it cannot be used."""
    speaker, path = entry
    try:
        seen = observe(path, threads=1, thorough=thorough)
    except AvbioError as error:
        return str(error)
    clip = Clip(path, speaker, seen.tracks[0], seen.sound) if seen.tracks else None
    if clip is None or clip.seconds < _LEAST_FACE_SECONDS or not clip.sound.samples.any():
        return "it has under a second of face with sound"
    return clip


def read_clips(
    folder: StrPath,
    threads: int | None = None,
    progress: Progress = no_progress,
    executor: Executor | None = None,
    thorough: bool = True,
) -> list[Clip]:
    """The usable clips below `folder`. Each other file is named in a logged warning."""
    entries, clips = files_by_person(Path(folder).absolute()), []
    outcomes = on_threads(partial(_read_clip, thorough=thorough), entries, threads, executor)
    for outcome, (_, path) in zip(
        reported(outcomes, len(entries), "Reading clips", progress), entries, strict=True
    ):
        if isinstance(outcome, Clip):
            clips.append(outcome)
        else:
            logger.warning("skipped %s: %s", path, outcome)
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
