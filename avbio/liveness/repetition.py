"""Notice a short scrap of speech that is played again and again, forwards or back and forth."""

import numpy as np

from avbio._native.products import matmul
from avbio.core.arrays import Flags, Floats, unit_rows
from avbio.features.activity import near_speech
from avbio.features.detail import WINDOW_FRAMES, detail_windows, flattened
from avbio.features.encoder_inputs import MEL_RATE, VOICE_RATE

_QUERY_EVERY = 10
_NEAREST_FRAMES = 15
_EXAMINED_SECONDS = 30  # without the long pauses
# Copies correlate above this through a codec or a room; a sentence spoken twice stays near 0.4.
_COPY_CORRELATION = 0.65
# A loop has this share of copies or more, and less fresh speech than this.
_COPIED_SHARE = 0.3
_FRESH_SECONDS = 8


def likeness_to_earlier(bands: Floats, speaking: Flags) -> Floats:
    """For each tenth of a second of speech, its best correlation with any earlier stretch."""
    spoken = speaking.repeat(MEL_RATE // VOICE_RATE)[: len(bands)]
    examined = np.flatnonzero(near_speech(spoken, MEL_RATE))[: _EXAMINED_SECONDS * MEL_RATE]
    bands, spoken = bands[examined], spoken[examined]
    windows = detail_windows(bands)
    queries = np.arange(0, len(windows), _QUERY_EVERY)
    queries = queries[spoken[queries + WINDOW_FRAMES // 2]]
    keys = flattened(windows)
    sizes = np.sqrt(np.einsum("kd,kd->k", keys, keys)) + 1e-12
    forward, backward = (
        matmul(keys, unit_rows(flattened(windows[queries, :, ::way])).T).T for way in (1, -1)
    )
    earlier = np.arange(len(windows)) <= queries[:, None] - _NEAREST_FRAMES
    best: Floats = (np.maximum(forward, backward) * (earlier / sizes)).max(axis=1, initial=0)
    return best


def is_loop(bands: Floats, speaking: Flags) -> bool:
    """From `voice_bands`, and whether there is speech at each step of the voice."""
    copied = likeness_to_earlier(bands, speaking) > _COPY_CORRELATION
    fresh_seconds = np.count_nonzero(~copied) * _QUERY_EVERY / MEL_RATE
    return bool(copied.sum() > _COPIED_SHARE * len(copied) and fresh_seconds < _FRESH_SECONDS)
