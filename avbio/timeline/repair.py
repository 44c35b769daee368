"""Write a recording with its sound brought into step."""

import math
from numbers import Real

from avbio.core.errors import InputError
from avbio.core.files import StrPath
from avbio.core.progress import Progress, by_seconds, no_progress
from avbio.media.container import FileSource
from avbio.media.retiming import write_retimed
from avbio.media.warping import Stretch
from avbio.timeline.result import SyncResult


def _stretches(offset: float | SyncResult) -> list[Stretch]:
    if isinstance(offset, SyncResult):
        if not offset.pieces:
            raise InputError(f"there is no offset to correct. {offset.message}")
        return [Stretch(each.start, each.offset, 1 + each.drift) for each in offset.pieces]
    if not isinstance(offset, Real) or not math.isfinite(offset):
        raise InputError(
            f"offset must be a finite number of seconds, or sync_offset's result; got {offset!r}"
        )
    return [Stretch(0, float(offset))]


def write_synced(
    source: FileSource,
    target: StrPath,
    offset: float | SyncResult,
    audio: FileSource | None = None,
    *,
    progress: Progress = no_progress,
) -> None:
    """Write `source` with its sound, or `audio`, moved `offset` seconds earlier. Given the result
    of `sync_offset`, it follows that result's pieces.

    A .wav or .flac target gets the soundtrack alone, with its own rate and channels. A video
    target gets copies of the picture, the other tracks and the chapters. Its sound is copied too,
    unless the offset changes.
    """
    with by_seconds(progress, "Writing") as on_time:
        write_retimed(source, target, _stretches(offset), audio, on_time)
