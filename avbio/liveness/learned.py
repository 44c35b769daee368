"""The default model: learned embeddings, a search over offsets, and one calibrated score."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from avbio.capture.observation import Observation
from avbio.capture.quality import Quality, quality_of
from avbio.capture.speech import speech_shortfall
from avbio.core.arrays import Floats, Integers, moving_average, parameter_array
from avbio.faces import FaceTrack
from avbio.faces.repeats import held_seconds
from avbio.features.activity import is_speech
from avbio.features.encoder_inputs import LIP_RATE, MOUTH, VOICE_RATE, voice_bands
from avbio.liveness.countermeasures import COUNTERMEASURES
from avbio.liveness.coupling import Coupling
from avbio.liveness.encoders import HOLD_SECONDS, Encoders
from avbio.liveness.fusion import Fusion
from avbio.liveness.measures import Measures
from avbio.liveness.model import (
    Finding,
    LivenessModel,
    face_shortfall,
)
from avbio.liveness.repetition import is_loop
from avbio.liveness.result import POOR_SPOOF_SCORE, SPOOF_SCORE, Evidence
from avbio.liveness.synchrony import STEPS_PER_FRAME, Pairing, peak_seconds
from avbio.stats.calibration import DEFAULT_FALSE_ACCEPT_RATE, Thresholds
from avbio.weights.network import Network
from avbio.weights.storage import Arrays, nested, part

# Devices put the sound this early or late, and a wireless microphone later still. A model without
# a head network was calibrated on the first range.
_PLAIN_LAGS, USUAL_LAGS = (
    np.arange(round(-0.26 * VOICE_RATE), round(late * VOICE_RATE) + 1) for late in (0.26, 0.5)
)
_SEARCHED_LAGS = np.arange(-2 * VOICE_RATE, 2 * VOICE_RATE + 1)
_LEAST_FRAMES = LIP_RATE * 3 // 4
# A mouth that changes less than this holds still. It only chooses the words for a spoof.
_STILL_MOVEMENT = 0.4
# Odds of 20 to 1 against a dub. The threshold is lower, as other tests stop dubs too.
_CLEAR_RATIO = 3.0
# The whole head was followed for this share of the speech, or for this long.
_LEAST_GLIMPSED_SHARE, _AMPLE_GLIMPSED_FRAMES = 0.4, 40 * LIP_RATE


def shortfall(pairing: Pairing) -> str | None:
    """Why this face cannot be judged, if it cannot."""
    visible = pairing.lips.visible.repeat(STEPS_PER_FRAME)[: len(pairing.speaking)]
    return speech_shortfall(pairing.speaking, VOICE_RATE) or face_shortfall(
        pairing.speaking, visible
    )


def is_glimpsed(measures: Measures) -> bool:
    glimpsed = measures.pairing.lips.glimpsed[measures.frames_and_steps[0]]
    return bool(
        glimpsed.sum() >= min(_LEAST_GLIMPSED_SHARE * len(glimpsed), _AMPLE_GLIMPSED_FRAMES)
    )


def _quality(track: FaceTrack, pairing: Pairing) -> Quality:
    lips, spoken = pairing.lips, np.flatnonzero(pairing.speaking) / VOICE_RATE
    seconds = lips.frame_seconds[lips.visible] if lips.visible.any() else lips.frame_seconds
    # The lips take longer holds than this for stillness, and so cannot show them.
    held = held_seconds(track.times, track.crops[MOUTH], spoken)
    rate = 1 / (held if held > HOLD_SECONDS else float(np.median(seconds)))
    return quality_of(track, rate, pairing.speaking, pairing.voice.loudness)


def measure(coupling: Coupling, pairing: Pairing, lags: Integers, curve: Floats) -> Measures | None:
    """At the best of the lags. None if hardly any speech meets the face there."""
    lag = int(lags[curve.argmax()])
    if len(pairing.at(lag)[0]) < _LEAST_FRAMES:
        return None
    return Measures(pairing, lag, float(curve.max()), coupling.match(pairing, lag))


def _tempered(finding: Finding, quality: Quality) -> Finding:
    """A spoof needs evidence of an attack. Without that, the person is told what to change."""
    reason, weakness = finding.reason, quality.weakness()
    least = POOR_SPOOF_SCORE if weakness else SPOOF_SCORE
    if reason != "in_step" and finding.score is not None and finding.score >= least:
        reason = weakness or "weak_evidence"
    return replace(finding, reason=reason, quality=quality)


@dataclass(frozen=True, eq=False)
class LearnedModel(LivenessModel):
    KIND, FORMAT = "learned-liveness", 3

    encoders: Encoders
    coupling: Coupling
    fusion: Fusion
    thresholds: Thresholds

    @property
    def own_thresholds(self) -> Thresholds:
        return self.thresholds

    @property
    def is_thorough(self) -> bool:
        return self.encoders.head_network is not None

    @property
    def usual_lags(self) -> Integers:
        return USUAL_LAGS if self.is_thorough else _PLAIN_LAGS

    @property
    def clear_ratio(self) -> float:
        """The `in_step_ratio` at which lips match, however strict the caller is."""
        return _CLEAR_RATIO if self.is_thorough else self.threshold(DEFAULT_FALSE_ACCEPT_RATE)

    def in_step_ratio(self, measures: Measures, searched: int) -> float:
        """Live against dubbed, less the advantage of searching more lags than are usual."""
        ratio = float(self.fusion.calibrations["dub"](self.fusion.measure("dub", measures)))
        return ratio - math.log(max(searched / len(self.usual_lags), 1))

    def examine(self, observation: Observation, threshold: float) -> list[Finding]:
        power = observation.mel_power
        voice = self.encoders.voice(power)
        frames = -(-len(voice.speech) // STEPS_PER_FRAME)
        looped = is_loop(voice_bands(power), is_speech(voice.speech))
        findings = []
        for track in observation.tracks:
            pairing = Pairing(self.encoders.lips(track, frames, observation.threads), voice)
            quality = _quality(track, pairing) if self.is_thorough else None
            reason = (
                speech_shortfall(pairing.speaking, VOICE_RATE)
                or (quality and quality.obstacle())
                or shortfall(pairing)
                or ("loop" if looped else None)
            )
            finding = Finding(reason) if reason else self._examine(pairing, threshold)
            findings.append(_tempered(finding, quality) if quality else finding)
        return findings

    def _examine(self, pairing: Pairing, threshold: float) -> Finding:
        lags, curve = _SEARCHED_LAGS, pairing.curve(_SEARCHED_LAGS)
        usual = (lags >= self.usual_lags[0]) & (lags <= self.usual_lags[-1])
        if not usual[curve.argmax()]:
            far = measure(self.coupling, pairing, lags, curve)
            if far and self.in_step_ratio(far, len(lags)) >= self.clear_ratio:
                offset = peak_seconds(lags, curve, int(curve.argmax()))
                return Finding("out_of_step", None, offset, self.trace(far, lags, curve))
        measures = measure(self.coupling, pairing, lags[usual], curve[usual])
        if measures is None:
            return Finding("too_short")
        if self.is_thorough and not is_glimpsed(measures):
            return Finding("unsteady")
        names = self.fusion.names
        margins = self.fusion.margins({name: self.fusion.measure(name, measures) for name in names})
        score = float(self.fusion.combine(margins))
        matches = self.in_step_ratio(measures, 1) >= self.clear_ratio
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
        return Finding(reason, score, seconds, self.trace(measures, lags, curve))

    def trace(self, measures: Measures, lags: Integers, curve: Floats) -> Evidence:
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
            usual_offsets=self.usual_lags[[0, -1]] / VOICE_RATE,
        )

    def to_arrays(self) -> dict[str, Any]:
        head, lead = self.encoders.head_network, self.encoders.lead_seconds
        return {
            "lip_encoder": self.encoders.lip_network.to_array(),
            "voice_encoder": self.encoders.voice_network.to_array(),
            **({"head_inspector": head.to_array(), "lead_seconds": lead} if head else {}),
            **nested("coupling", self.coupling.to_arrays()),
            **nested("fusion", self.fusion.to_arrays()),
            **nested("thresholds", self.thresholds.to_arrays()),
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "LearnedModel":
        lips, voice = (Network(bytes(arrays[f"{each}_encoder"])) for each in ("lip", "voice"))
        encoders = Encoders(lips, voice)
        if "head_inspector" in arrays:
            lead = float(parameter_array(arrays["lead_seconds"], "lead_seconds", ()))
            encoders = Encoders(lips, voice, Network(bytes(arrays["head_inspector"])), lead)
        return cls(
            encoders,
            Coupling.from_arrays(part("coupling", arrays)),
            Fusion.from_arrays(part("fusion", arrays)),
            Thresholds.from_arrays(part("thresholds", arrays)),
        )
