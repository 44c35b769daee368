"""What has been said so far in a take."""

from dataclasses import dataclass

import numpy as np

from avbio.capture.speech import speech_and_music
from avbio.core.arrays import Flags, Floats
from avbio.features.encoder_inputs import VOICE_RATE, loudness, relative_mel_power


@dataclass(frozen=True, eq=False)
class Heard:
    samples: Floats
    speaking: Flags  # at VOICE_RATE, as is the next
    loudness: Floats

    @classmethod
    def of(cls, samples: Floats) -> "Heard":
        power = relative_mel_power(samples)
        return cls(samples, speech_and_music(power)[0], loudness(power))

    @property
    def seconds(self) -> float:
        return len(self.speaking) / VOICE_RATE

    @property
    def speech_seconds(self) -> float:
        return float(self.speaking.sum() / VOICE_RATE)

    @property
    def pause_seconds(self) -> float:
        """Since the last speech."""
        return float(np.argmax(np.r_[self.speaking[::-1], True]) / VOICE_RATE)
