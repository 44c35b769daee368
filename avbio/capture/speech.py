"""Voice activity detection (VAD) for identity: where there is speech, and where there is music.

The speech detector is the voice encoder of the first default liveness model, kept as a file of its
own. Stored voice templates and fingerprints depend on it, so it does not follow the liveness model.
It takes much real music for speech, so a second network overrules it.
"""

from functools import cache

import numpy as np

from avbio.core.arrays import Flags, Floats, moving_average
from avbio.features.activity import is_speech
from avbio.features.encoder_inputs import (
    MEL_RATE,
    VOICE_CONTEXT,
    VOICE_RATE,
    plain_bands,
    voice_bands,
)
from avbio.weights.bundled import DATA
from avbio.weights.network import Network

_CHUNK = 1000  # outputs per call: few enough for the cache, and enough that context costs little
_LEAST_SPEECH_SECONDS, _ANY_SPEECH_SECONDS = 0.8, 0.3
_MUSIC_STEPS, _LASTING_SHARE = 2 * VOICE_RATE + 1, 0.65


def run_voice_network(network: Network, power: Floats) -> tuple[Floats, Floats]:
    """Embeddings and the probability of speech at VOICE_RATE, from `relative_mel_power`. The ends
    are mirrored: a mark there could match one in the picture."""
    bands, span = voice_bands(power), MEL_RATE // VOICE_RATE * _CHUNK
    padded = np.pad(bands, ((VOICE_CONTEXT,) * 2, (0, 0)), "symmetric")
    chunks = (padded[at : at + span + 2 * VOICE_CONTEXT] for at in range(0, len(bands), span))
    outputs = np.concatenate([network(chunk) for chunk in chunks])
    return outputs[:, :-1], 0.5 + 0.5 * np.tanh(outputs[:, -1] / 2)


@cache
def _detector(kind: str) -> Network:
    return Network((DATA / f"{kind}-detector.onnx").read_bytes())


def music_in(power: Floats) -> Flags:
    """At VOICE_RATE. A drawn-out vowel sounds like a note, so music must last to count."""
    logits = _detector("music")(plain_bands(power))  # of neither, speech and music
    shares = np.exp(logits[:, 2] - np.logaddexp.reduce(logits, axis=1)).repeat(2)
    lasting = moving_average(shares, _MUSIC_STEPS) > _LASTING_SHARE
    flags: Flags = (moving_average(lasting, _MUSIC_STEPS) > 1e-6) & (
        moving_average(shares, 9) > 0.3
    )
    return flags


def speech_and_music(power: Floats) -> tuple[Flags, Flags]:
    """At VOICE_RATE, from `relative_mel_power`. Music behind speech counts as speech."""
    speaking = is_speech(run_voice_network(_detector("speech"), power)[1])
    music = music_in(power)[: len(speaking)]
    return speaking & ~music, music


def speech_shortfall(speaking: Flags, rate: float) -> str | None:
    """The reason, if there is not enough speech to judge. `speaking` is sampled at `rate`."""
    seconds = speaking.sum() / rate
    if seconds < _LEAST_SPEECH_SECONDS:
        return "no_speech" if seconds < _ANY_SPEECH_SECONDS else "too_short"
    return None
