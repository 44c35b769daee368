"""Shorten the gaps of a recording that is mostly gaps, so that it costs what its content does."""

from dataclasses import dataclass

import numpy as np

from avbio.core.arrays import Floats

# Gaps keep their length unless they outlast the content by more than the first. Then they are cut
# down to the second, in all.
_FREE_SECONDS, _KEPT_SECONDS = 120, 60
_FRAME_SECONDS = 0.1  # the content that one frame counts as


@dataclass(frozen=True, eq=False)
class Shortening:
    """Maps times on the file's clock to times on a clock with shorter gaps."""

    gap_ends: Floats
    removed: Floats  # in all, after none of the gaps, after the first, and so on

    @classmethod
    def of(cls, sound_spans: Floats, frame_times: Floats) -> "Shortening":
        """A gap has neither sound nor picture. `sound_spans` are (n, 2) starts and ends."""
        spans = np.vstack([sound_spans, frame_times[:, None] + (0, _FRAME_SECONDS)])
        starts, ends = spans[spans[:, 0].argsort()].T
        gaps = np.maximum(starts - np.maximum.accumulate(np.r_[0, ends])[:-1], 0)
        content = ends.max(initial=0) - gaps.sum()
        if not len(sound_spans) or gaps.sum() <= content + _FREE_SECONDS:
            return cls(np.empty(0), np.zeros(1))
        longest = _KEPT_SECONDS / int(np.count_nonzero(gaps))
        return cls(starts, np.r_[0, np.maximum(gaps - longest, 0).cumsum()])

    def __call__(self, times: Floats) -> Floats:
        shortened: Floats = times - self.removed[np.searchsorted(self.gap_ends, times, "right")]
        return shortened
