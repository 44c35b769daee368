"""Run the learned encoders: a face track or a sound becomes a sequence of embeddings."""

from dataclasses import dataclass

import numpy as np

from avbio.capture.speech import run_voice_network
from avbio.core.arrays import Flags, Floats, interpolate_rows
from avbio.core.parallel.threads import ordered_map
from avbio.faces import FaceTrack
from avbio.faces.head_maps import head_maps
from avbio.faces.repeats import fresh_frames
from avbio.features.encoder_inputs import (
    LIP_CONTEXT,
    LIP_RATE,
    MOUTH,
    loudness,
)
from avbio.features.paper import lip_dct
from avbio.weights.network import Network

# Outputs per call: few enough for the cache, and enough that the context costs little.
_LIP_CHUNK = 80
_SHAPES = 66
HEAD_OUTPUTS = 4
# How long a slow camera may repeat a frame: for a model with a head network, and for one without,
# which never saw a camera of five frames a second.
HOLD_SECONDS, _PLAIN_HOLD_SECONDS = 0.26, 0.18


@dataclass(frozen=True, eq=False)
class Lips:
    """At LIP_RATE from time zero."""

    embeddings: Floats
    articulation: Floats  # log-odds that a real mouth is speaking
    shapes: Floats  # the mouth's low spatial frequencies, at even contrast
    visible: Flags
    frame_seconds: Floats  # how long the camera took for each new frame around then
    head: Floats  # log-odds of a whole head against each kind of composite...
    glimpsed: Flags  # at the frames that a glimpse spans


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
    head_network: Network | None = None
    lead_seconds: float = 0  # the lips are read this much later, which sets the zero of offsets

    def inspect(self, track: FaceTrack) -> None:
        """Run the head network on those of its glimpses that it has not seen."""
        for each in track.glimpses:
            if self.head_network and self.head_network not in each.findings:
                each.findings[self.head_network] = self.head_network(head_maps(each.views)[None])

    def _head(self, track: FaceTrack, n_frames: int) -> tuple[Floats, Flags]:
        head, glimpsed = np.zeros((n_frames, HEAD_OUTPUTS), np.float32), np.zeros(n_frames, bool)
        if self.head_network is None:
            return head, glimpsed
        self.inspect(track)
        for each in track.glimpses:
            frames = slice(*(max(round(s * LIP_RATE), 0) for s in (each.seconds, each.end_seconds)))
            head[frames] = each.findings[self.head_network]
            glimpsed[frames] = True
        return head, glimpsed

    def lips(self, track: FaceTrack, n_frames: int, threads: int | None = 1) -> Lips:
        visible = track.visible(np.arange(n_frames) / LIP_RATE)
        hold = HOLD_SECONDS if self.head_network else _PLAIN_HOLD_SECONDS
        fresh = fresh_frames(track.times, track.crops[MOUTH], hold)
        times = track.times[fresh]

        def chunk(first: int) -> Floats:
            last = min(first + _LIP_CHUNK, n_frames)
            wanted = (
                np.arange(first - LIP_CONTEXT, last + LIP_CONTEXT) / LIP_RATE + self.lead_seconds
            )
            start, stop = np.searchsorted(times, wanted[[0, -1]])
            near = slice(max(start - 1, 0), stop + 1)
            mouths = interpolate_rows(track.crops[MOUTH][fresh[near]], times[near], wanted)
            outputs = self.lip_network(mouths)
            spare = (len(outputs) - (last - first)) // 2  # from a network that needs less context
            shapes = _shapes(mouths[LIP_CONTEXT:-LIP_CONTEXT])
            return np.hstack([shapes, outputs[spare : spare + len(shapes)]])

        firsts = [
            0,
            *(
                f
                for f in range(_LIP_CHUNK, n_frames, _LIP_CHUNK)
                if visible[f : f + _LIP_CHUNK].any()
            ),
        ]
        for first, rows in zip(firsts, ordered_map(chunk, firsts, threads), strict=True):
            if first == 0:
                outputs = np.zeros((n_frames, rows.shape[1]), np.float32)
            outputs[first : first + len(rows)] = rows
        following = np.searchsorted(times, np.arange(n_frames) / LIP_RATE).clip(0, len(times) - 1)
        return Lips(
            outputs[:, _SHAPES:-1],
            outputs[:, -1],
            outputs[:, :_SHAPES],
            visible,
            np.r_[np.diff(times), 1 / LIP_RATE][np.maximum(following - 1, 0)],
            *self._head(track, n_frames),
        )

    def voice(self, power: Floats) -> Voice:
        """From `relative_mel_power`."""
        return Voice(*run_voice_network(self.voice_network, power), loudness(power))
