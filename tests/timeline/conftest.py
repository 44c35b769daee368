from functools import cache

import numpy as np
import pytest
from clips import FPS, RATE, SPEAKER_LEFT, demo_frames, demo_samples


@cache
def _talk():
    """42 s from the bundled clip. Each repeat is cut in its own way, so that none is a loop."""
    spans = [(1, 8.5), (3, 8), (1.5, 7), (2, 8.5), (1, 6), (2.5, 8.5), (1.5, 8)]
    frames = [
        demo_frames()[round(a * FPS) : round(b * FPS), :140, SPEAKER_LEFT:280] for a, b in spans
    ]
    samples = [demo_samples()[round(a * RATE) : round(b * RATE)] for a, b in spans]
    return np.concatenate(frames), np.concatenate(samples)


@pytest.fixture
def talk():
    return tuple(each.copy() for each in _talk())
