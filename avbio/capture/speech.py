"""Voice activity detection (VAD) for identity: where there is speech, and not music or noise.

The network is the voice encoder of the first default liveness model, kept as a file of its own.
Stored voice templates and fingerprints depend on it, so it does not follow the liveness model.
"""

from functools import cache

import numpy as np

from avbio.core.arrays import Flags, Floats
from avbio.features.activity import is_speech
from avbio.features.encoder_inputs import MEL_RATE, VOICE_CONTEXT, VOICE_RATE, voice_bands
from avbio.weights.bundled import DATA
from avbio.weights.network import Network

_CHUNK = 1000  # outputs per call: few enough for the cache, and enough that context costs little
_LEAST_SPEECH_SECONDS, _ANY_SPEECH_SECONDS = 0.8, 0.3


def run_voice_network(network: Network, power: Floats) -> tuple[Floats, Floats]:
    """Embeddings and the probability of speech at VOICE_RATE, from `relative_mel_power`. The ends
    are mirrored: a mark there could match one in the picture."""
    bands, span = voice_bands(power), MEL_RATE // VOICE_RATE * _CHUNK
    padded = np.pad(bands, ((VOICE_CONTEXT,) * 2, (0, 0)), "symmetric")
    chunks = (padded[at : at + span + 2 * VOICE_CONTEXT] for at in range(0, len(bands), span))
    outputs = np.concatenate([network(chunk) for chunk in chunks])
    return outputs[:, :-1], 0.5 + 0.5 * np.tanh(outputs[:, -1] / 2)


@cache
def _detector() -> Network:
    return Network((DATA / "speech-detector.onnx").read_bytes())


def detect_speech(power: Floats) -> Flags:
    """At VOICE_RATE, from `relative_mel_power`."""
    return is_speech(run_voice_network(_detector(), power)[1])


def speech_shortfall(speaking: Flags, rate: float) -> str | None:
    """The reason, if there is not enough speech to judge. `speaking` is sampled at `rate`."""
    seconds = speaking.sum() / rate
    if seconds < _LEAST_SPEECH_SECONDS:
        return "no_speech" if seconds < _ANY_SPEECH_SECONDS else "too_short"
    return None
