"""Run the learned encoders: a face track or a sound becomes a sequence of embeddings."""

from dataclasses import dataclass

import numpy as np

from avbio.arrays import Flags, Floats, interpolate_rows, moving_average
from avbio.faces import FaceTrack
from avbio.faces.repeats import fresh_frames
from avbio.features.encoder_inputs import (
    LIP_CONTEXT,
    LIP_RATE,
    MEL_RATE,
    MOUTH,
    VOICE_CONTEXT,
    VOICE_RATE,
    voice_bands,
)
from avbio.features.paper import lip_dct
from avbio.models.network import Network

# Outputs per call: few enough for the cache, and enough that the context costs little.
_LIP_CHUNK, _VOICE_CHUNK = 100, 1000
_SHAPES = 66


@dataclass(frozen=True, eq=False)
class Lips:
    """At LIP_RATE from time zero."""

    embeddings: Floats
    articulation: Floats  # log-odds that a real mouth is speaking
    shapes: Floats  # the mouth's low spatial frequencies, at even contrast
    visible: Flags


@dataclass(frozen=True, eq=False)
class Voice:
    """At VOICE_RATE from time zero."""

    embeddings: Floats
    speech: Floats  # probability
    loudness: Floats  # amplitude, about 1 where it is loud


def _shapes(mouths: Floats) -> Floats:
    coefficients = lip_dct(mouths[:, 4:-4, 4:-4], _SHAPES + 1)[:, 1:]
    shapes: Floats = coefficients / np.sqrt(mouths.var(axis=(1, 2)) + 4)[:, None]
    return shapes


@dataclass(frozen=True, eq=False)
class Encoders:
    lip_network: Network
    voice_network: Network

    def lips(self, track: FaceTrack, n_frames: int) -> Lips:
        visible = track.visible(np.arange(n_frames) / LIP_RATE)
        fresh = fresh_frames(track.times, track.crops[MOUTH])
        times, crops = track.times[fresh], track.crops[MOUTH][fresh]
        chunks: list[Floats] = []
        for first in range(0, n_frames, _LIP_CHUNK):
            frames = np.arange(first - LIP_CONTEXT, min(first + _LIP_CHUNK, n_frames) + LIP_CONTEXT)
            if first and not visible[first : first + _LIP_CHUNK].any():
                chunks.append(np.zeros_like(chunks[0][: len(frames) - 2 * LIP_CONTEXT]))
            else:
                mouths = interpolate_rows(crops, times, frames / LIP_RATE)
                chunks.append(
                    np.hstack([_shapes(mouths[LIP_CONTEXT:-LIP_CONTEXT]), self.lip_network(mouths)])
                )
        outputs = np.concatenate(chunks)
        return Lips(outputs[:, _SHAPES:-1], outputs[:, -1], outputs[:, :_SHAPES], visible)

    def voice(self, power: Floats) -> Voice:
        """From `relative_mel_power`. The ends are mirrored: a mark there could match one in the
        picture."""
        stride, bands = MEL_RATE // VOICE_RATE, voice_bands(power)
        padded = np.pad(bands, ((VOICE_CONTEXT,) * 2, (0, 0)), "symmetric")
        span = stride * _VOICE_CHUNK
        chunks = (
            padded[first : first + span + 2 * VOICE_CONTEXT] for first in range(0, len(bands), span)
        )
        outputs = np.concatenate([self.voice_network(chunk) for chunk in chunks])
        speech = 0.5 + 0.5 * np.tanh(outputs[:, -1] / 2)
        return Voice(
            outputs[:, :-1], speech, np.sqrt(moving_average(power.sum(axis=1), 3)[::stride].clip(0))
        )
