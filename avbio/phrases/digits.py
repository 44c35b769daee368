"""The small recogniser: a network that hears the ten digits of one language."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from avbio.core.arrays import Floats
from avbio.core.forks import cached_property
from avbio.features.encoder_inputs import relative_mel_power, voice_bands
from avbio.weights.bundled import DATA
from avbio.weights.network import Network
from avbio.weights.storage import Arrays, Storable

# The network's columns: the digits from 0 to 9, then these.
OTHER_WORD, BLANK, N_COLUMNS = 10, 11, 12
STEP_SECONDS = 0.04


@dataclass(frozen=True, eq=False)
class DigitRecogniser(Storable):
    """Make one for your own language with `avbio.train_digits`."""

    KIND = "digit-recogniser"

    network: Network
    language: str

    def __call__(self, samples: Floats) -> Floats:
        """(steps, N_COLUMNS) CTC probabilities."""
        logits = self.network(voice_bands(relative_mel_power(samples))).astype(np.float64)
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        probabilities: Floats = odds / odds.sum(axis=1, keepdims=True)
        return probabilities

    @cached_property
    def name(self) -> str:
        return f"digits-{self.language}-{self.digest()}"

    def __repr__(self) -> str:
        return f"<DigitRecogniser {self.name}>"

    def to_arrays(self) -> dict[str, Any]:
        return {"network": self.network.to_array(), "language": self.language}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "DigitRecogniser":
        recogniser = cls(Network(bytes(arrays["network"])), str(arrays["language"]))
        if recogniser(np.ones(4000, np.float32)).shape[1] != N_COLUMNS:
            raise ValueError("the network has other outputs")
        return recogniser


@cache
def bundled_recogniser() -> DigitRecogniser:
    return DigitRecogniser.load(DATA / "digits-en.npz")
