"""The default model: learned embeddings, a search over offsets, and one calibrated score."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from avbio.capture.observation import Observation
from avbio.capture.speech import speech_shortfall
from avbio.core.arrays import Floats, Integers, moving_average
from avbio.features.activity import is_speech
from avbio.features.encoder_inputs import LIP_RATE, VOICE_RATE, voice_bands
from avbio.liveness.countermeasures import COUNTERMEASURES
from avbio.liveness.coupling import Coupling
from avbio.liveness.encoders import Encoders
from avbio.liveness.fusion import Fusion
from avbio.liveness.measures import Measures
from avbio.liveness.model import (
    Finding,
    LivenessModel,
    face_shortfall,
)
from avbio.liveness.repetition import is_loop
from avbio.liveness.result import NORMAL_OFFSET_SECONDS, Evidence
from avbio.liveness.synchrony import STEPS_PER_FRAME, Pairing, peak_seconds
from avbio.stats.calibration import DEFAULT_FALSE_ACCEPT_RATE, Thresholds
from avbio.weights.network import Network
from avbio.weights.storage import Arrays, nested, part

_NORMAL_REACH = round(NORMAL_OFFSET_SECONDS * VOICE_RATE)
NORMAL_LAGS = np.arange(-_NORMAL_REACH, _NORMAL_REACH + 1)
_SEARCHED_LAGS = np.arange(-2 * VOICE_RATE, 2 * VOICE_RATE + 1)
_LEAST_FRAMES = LIP_RATE * 3 // 4
# A mouth that changes less than this holds still. It only chooses the words for a spoof.
_STILL_MOVEMENT = 0.4


def shortfall(pairing: Pairing) -> str | None:
    """Why this face cannot be judged, if it cannot."""
    visible = pairing.lips.visible.repeat(STEPS_PER_FRAME)[: len(pairing.speaking)]
    return speech_shortfall(pairing.speaking, VOICE_RATE) or face_shortfall(
        pairing.speaking, visible
    )


def measure(coupling: Coupling, pairing: Pairing, lags: Integers, curve: Floats) -> Measures | None:
    """At the best of the lags. None if hardly any speech meets the face there."""
    lag = int(lags[curve.argmax()])
    if len(pairing.at(lag)[0]) < _LEAST_FRAMES:
        return None
    return Measures(pairing, lag, float(curve.max()), coupling.match(pairing, lag))


def trace(measures: Measures, lags: Integers, curve: Floats) -> Evidence:
    pairing = measures.pairing
    match = np.zeros(len(pairing.lips.visible))
    match[measures.frames_and_steps[0]] = measures.products
    return Evidence(
        times=np.arange(len(match)) / LIP_RATE,
        match=moving_average(match, LIP_RATE) * math.sqrt(LIP_RATE),
        speech=pairing.voice.speech[::STEPS_PER_FRAME],
        in_sight=pairing.lips.visible.astype(float),
        offsets=lags / VOICE_RATE,
        offset_match=curve,
    )


@dataclass(frozen=True, eq=False)
class LearnedModel(LivenessModel):
    KIND, FORMAT = "learned-liveness", 2

    encoders: Encoders
    coupling: Coupling
    fusion: Fusion
    thresholds: Thresholds

    @property
    def own_thresholds(self) -> Thresholds:
        return self.thresholds

    def in_step_ratio(self, measures: Measures, searched: int) -> float:
        """Live against dubbed, less the advantage of searching more lags than are normal."""
        ratio = float(self.fusion.calibrations["dub"](self.fusion.measure("dub", measures)))
        return ratio - math.log(max(searched / len(NORMAL_LAGS), 1))

    def examine(self, observation: Observation, threshold: float) -> list[Finding]:
        power = observation.mel_power
        voice = self.encoders.voice(power)
        frames = -(-len(voice.speech) // STEPS_PER_FRAME)
        looped = is_loop(voice_bands(power), is_speech(voice.speech))
        pairings = (
            Pairing(self.encoders.lips(track, frames, observation.threads), voice)
            for track in observation.tracks
        )
        return [self._examine(pairing, looped, threshold) for pairing in pairings]

    def _examine(self, pairing: Pairing, looped: bool, threshold: float) -> Finding:
        if reason := shortfall(pairing) or ("loop" if looped else None):
            return Finding(reason)
        lags, curve = _SEARCHED_LAGS, pairing.curve(_SEARCHED_LAGS)
        normal = np.abs(lags) <= NORMAL_LAGS[-1]
        # Whether lips match does not depend on how strict the caller is.
        clear = self.threshold(DEFAULT_FALSE_ACCEPT_RATE)
        if not normal[curve.argmax()]:
            far = measure(self.coupling, pairing, lags, curve)
            if far and self.in_step_ratio(far, len(lags)) >= clear:
                offset = peak_seconds(lags, curve, int(curve.argmax()))
                return Finding("out_of_step", None, offset, trace(far, lags, curve))
        measures = measure(self.coupling, pairing, lags[normal], curve[normal])
        if measures is None:
            return Finding("too_short")
        names = self.fusion.names
        margins = self.fusion.margins({name: self.fusion.measure(name, measures) for name in names})
        score = float(self.fusion.combine(margins))
        matches = self.in_step_ratio(measures, 1) >= clear
        if score >= threshold:
            reason = "in_step"
        elif measures.movement < _STILL_MOVEMENT:
            reason = "still_face"
        elif not matches:
            reason = "mismatch"
        elif "puppet" in names and margins[names.index("puppet")] < threshold:
            reason = "animated_photo"
        else:
            reason = COUNTERMEASURES[names[margins.argmin()]].reason
        seconds = (
            peak_seconds(lags, curve, measures.lag - lags[0])
            if matches or score >= threshold
            else None
        )
        return Finding(reason, score, seconds, trace(measures, lags, curve))

    def to_arrays(self) -> dict[str, Any]:
        return {
            "lip_encoder": self.encoders.lip_network.to_array(),
            "voice_encoder": self.encoders.voice_network.to_array(),
            **nested("coupling", self.coupling.to_arrays()),
            **nested("fusion", self.fusion.to_arrays()),
            **nested("thresholds", self.thresholds.to_arrays()),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "LearnedModel":
        return cls(
            Encoders(
                Network(bytes(arrays["lip_encoder"])), Network(bytes(arrays["voice_encoder"]))
            ),
            Coupling.from_arrays(part("coupling", arrays)),
            Fusion.from_arrays(part("fusion", arrays)),
            Thresholds.from_arrays(part("thresholds", arrays)),
        )
