"""How far a recording's sound is out of step with its picture."""

import math
from dataclasses import replace
from numbers import Real

import numpy as np

from avbio.capture.observation import Observation
from avbio.capture.observer import observe
from avbio.capture.speech import speech_shortfall
from avbio.core.deadlines import deadline
from avbio.core.errors import InputError
from avbio.features.activity import is_speech
from avbio.features.encoder_inputs import LIP_RATE, VOICE_RATE
from avbio.liveness.learned import LearnedModel, measure
from avbio.liveness.loading import ModelChoice, load_learned_model
from avbio.liveness.result import REASONS, Evidence, describe_offset
from avbio.liveness.synchrony import Pairing, peak_seconds
from avbio.media import Limits, Source
from avbio.media.damage import with_damage
from avbio.timeline.result import SyncResult

_SAME_PEAK_STEPS = 4


def synchronise(model: LearnedModel, observation: Observation, max_offset: float) -> SyncResult:
    """The offset of the face that matches the sound best."""
    ends = [observation.sound.seconds, *(track.times[-1] for track in observation.tracks)]
    max_offset = min(max_offset, observation.longest_offset)
    reach = math.ceil(min(max_offset, max(ends)) * VOICE_RATE) + 1
    lags = np.arange(-reach, reach + 1)
    voice = model.encoders.voice(observation.mel_power)
    reason = (
        speech_shortfall(is_speech(voice.speech), VOICE_RATE) if observation.tracks else "no_face"
    )
    if reason:
        return SyncResult(None, 0.0, reason, REASONS[reason][1], None, Evidence())
    candidates = []
    for face, track in enumerate(observation.tracks):
        lips = model.encoders.lips(track, math.ceil(max(ends) * LIP_RATE), observation.threads)
        pairing = Pairing(lips, voice)
        curve = pairing.curve(lags)
        if measures := measure(model.coupling, pairing, lags, curve):
            ratio = model.in_step_ratio(measures, len(lags) * len(observation.tracks))
            candidates.append((ratio, face, measures, curve))
    if not candidates:
        return SyncResult(None, 0.0, "face_hidden", REASONS["face_hidden"][1], None, Evidence())
    ratio, face, measures, curve = max(candidates, key=lambda candidate: candidate[0])
    better = replace(measures, correlation=measures.correlation + 1)
    slope = model.in_step_ratio(better, 1) - model.in_step_ratio(measures, 1)
    odds = np.exp(slope * (curve - curve.max()))
    alone = odds[np.abs(lags - measures.lag) <= _SAME_PEAK_STEPS].sum() / odds.sum()
    confidence = float(alone * (1 + math.tanh(ratio / 2)) / 2)
    evidence = model.trace(measures, lags, curve)
    # A peak on the edge may be the flank of one beyond it.
    if ratio < model.clear_ratio or abs(measures.lag) == reach:
        message = f"The lips do not match the voice at any offset up to {max_offset:g} s."
        return SyncResult(None, confidence, "mismatch", message, None, evidence)
    offset = peak_seconds(lags, curve, measures.lag + reach)
    return SyncResult(
        offset, confidence, "matched", f"The sound is {describe_offset(offset)}.", face, evidence
    )


def sync_offset(
    recording: Source,
    *,
    audio: Source | None = None,
    max_offset: float = 2.0,
    model: ModelChoice = "default",
    limits: Limits | None = None,
    threads: int | None = None,
    timeout: float | None = None,
) -> SyncResult:
    """Measure how long after the picture the sound comes, searching `max_offset` seconds each
    way."""
    if not isinstance(max_offset, Real) or not 0 < max_offset < math.inf:
        raise InputError(f"max_offset must be a positive number of seconds; got {max_offset!r}")
    loaded = load_learned_model(model, "measuring an offset")
    with deadline(timeout):
        seen = observe(recording, audio, limits, threads, thorough=loaded.is_thorough)
        result = synchronise(loaded, seen, max_offset)
    return replace(result, message=with_damage(result.message, seen.damage), damage=seen.damage)
