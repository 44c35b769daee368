"""Lay decoded sound on the recording's clock, as mono at one sample rate."""

import av
import numpy as np

from avbio.core.arrays import Floats
from avbio.core.errors import MediaError
from avbio.media.recording import SAMPLE_RATE, Sound
from avbio.media.versions import PLAIN_RESAMPLER

# Timestamps that stray less than this are rounding or jitter; more is a real gap or overlap.
JITTER_SECONDS = 0.03
# Resampling costs mostly per call, so frames are gathered into about this many samples first.
_BATCH_SAMPLES = 1 << 16


def to_mono(samples: Floats) -> Floats:
    """Mix (n, channels). If the channels cancel, as miswired stereo does, keep the loudest."""
    if samples.shape[1] == 1:
        return samples[:, 0]
    channels = np.ascontiguousarray(samples.T)
    mixed: Floats = channels.mean(axis=0)
    energies = np.square(channels).sum(axis=1)
    cancelled = np.square(mixed).sum() < 0.1 * energies.mean() / len(channels)
    return channels[energies.argmax()] if cancelled else mixed


class Soundtrack:
    """Collects audio frames. Gaps become silence, and the format may change between frames."""

    def __init__(self) -> None:
        self._samples = bytearray()  # of float32; unlike an array, it grows in place
        self._format: tuple[str, str, int] | None = None
        self._next_seconds = 0.0

    def add(self, frame: av.AudioFrame, seconds: float) -> None:
        layout = (frame.format.name, frame.layout.name, frame.sample_rate)
        if layout != self._format or abs(seconds - self._next_seconds) > JITTER_SECONDS:
            self._drain(last=True)
            self._format, self._next_seconds = layout, seconds
            self._position = round(seconds * SAMPLE_RATE)
            self._queue = av.AudioFifo()
            self._resampler = av.AudioResampler("flt", rate=SAMPLE_RATE, **PLAIN_RESAMPLER)
        self._next_seconds += frame.samples / frame.sample_rate
        frame.pts = None
        self._queue.write(frame)
        if self._queue.samples >= _BATCH_SAMPLES:
            self._drain(last=False)

    def _drain(self, last: bool) -> None:
        if self._format is None:
            return
        try:
            batch = self._queue.read()
            parts = self._resampler.resample(batch) if batch else []
            parts += self._resampler.resample(None) if last else []
        except av.FFmpegError as error:
            raise MediaError(f"the sound track cannot be converted: {error.strerror}") from None
        for part in parts:
            values = part.to_ndarray()
            # Damaged float tracks can hold anything; real ones stay near -1 to 1.
            values = np.clip(np.nan_to_num(values), -32768, 32768)
            self._lay(to_mono(values.reshape(part.samples, -1)))
            self._position += part.samples

    def _lay(self, piece: Floats) -> None:
        """At the present position. Where pieces overlap, the earlier one stays."""
        gap = self._position - len(self._samples) // piece.itemsize
        self._samples += bytes(max(gap, 0) * piece.itemsize)
        self._samples += piece[max(-gap, 0) :].tobytes()

    def finish(self) -> Sound:
        self._drain(last=True)
        self._format = None
        return Sound(np.frombuffer(self._samples, np.float32))
