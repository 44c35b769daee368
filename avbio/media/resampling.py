"""Turn decoded sound into mono pieces at one sample rate."""

from collections.abc import Iterator

import av
import numpy as np

from avbio.core.arrays import Floats
from avbio.core.errors import LimitError, MediaError
from avbio.media.recording import SAMPLE_RATE, SoundPiece
from avbio.media.versions import PLAIN_RESAMPLER

# Timestamps that stray less than this are rounding or jitter; more is a real gap or overlap.
JITTER_SECONDS = 0.03
# Resampling costs mostly per call, so frames are gathered into about this many samples first.
_BATCH_SAMPLES, _LIVE_BATCH_SAMPLES = 1 << 16, 1 << 10
# Each break needs a new resampler. A call that loses every other 20 ms packet has 50 a second.
_FREE_BREAKS, _BREAKS_A_SECOND = 1000, 50


def to_mono(samples: Floats) -> Floats:
    """Mix (n, channels). If the channels cancel, as miswired stereo does, keep the loudest."""
    if samples.shape[1] == 1:
        return samples[:, 0]
    channels = np.ascontiguousarray(samples.T)
    mixed: Floats = channels.mean(axis=0)
    energies = np.square(channels).sum(axis=1)
    cancelled = np.square(mixed).sum() < 0.1 * energies.mean() / len(channels)
    return channels[energies.argmax()] if cancelled else mixed


class Resampler:
    """Frames may have gaps between them, and may change their format."""

    def __init__(self, is_live: bool = False) -> None:
        self._batch = _LIVE_BATCH_SAMPLES if is_live else _BATCH_SAMPLES
        self._format: tuple[str, str, int] | None = None
        self._next_seconds, self._breaks_left = 0.0, float(_FREE_BREAKS)

    def add(self, frame: av.AudioFrame, seconds: float) -> Iterator[SoundPiece]:
        layout = (frame.format.name, frame.layout.name, frame.sample_rate)
        if layout != self._format or abs(seconds - self._next_seconds) > JITTER_SECONDS:
            self._breaks_left -= 1
            if self._breaks_left < 0:
                raise LimitError(f"the sound breaks off over {_BREAKS_A_SECOND} times a second")
            yield from self.drain()
            self._format, self._next_seconds = layout, seconds
            self._position = round(seconds * SAMPLE_RATE)
            self._queue = av.AudioFifo()
            self._resampler = av.AudioResampler("flt", rate=SAMPLE_RATE, **PLAIN_RESAMPLER)
        self._next_seconds += frame.samples / frame.sample_rate
        self._breaks_left += _BREAKS_A_SECOND * frame.samples / frame.sample_rate
        frame.pts = None
        self._queue.write(frame)
        if self._queue.samples >= self._batch:
            yield from self.drain(last=False)

    def drain(self, last: bool = True) -> Iterator[SoundPiece]:
        if self._format is None:
            return
        try:
            batch = self._queue.read()
            parts = self._resampler.resample(batch) if batch else []
            parts += self._resampler.resample(None) if last else []
        except av.FFmpegError as error:
            raise MediaError(f"the sound track cannot be converted: {error.strerror}") from None
        for part in parts:
            # Damaged float tracks can hold anything; real ones stay near -1 to 1.
            values = np.clip(np.nan_to_num(part.to_ndarray()), -32768, 32768)
            yield SoundPiece(self._position, to_mono(values.reshape(part.samples, -1)))
            self._position += part.samples
