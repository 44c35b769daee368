"""How far a recording's sound is out of step with its picture, at each moment."""

import math
from dataclasses import replace
from numbers import Real

import numpy as np

from avbio._native import fastest
from avbio.capture.observation import Observation
from avbio.capture.speech import speech_shortfall
from avbio.core.arrays import Flags, Floats, Integers, moving_average, runs_of
from avbio.core.deadlines import deadline
from avbio.core.errors import InputError
from avbio.core.progress import Progress, no_progress
from avbio.features.encoder_inputs import LIP_RATE, VOICE_RATE
from avbio.liveness.learned import LearnedModel
from avbio.liveness.loading import ModelChoice, load_learned_model
from avbio.liveness.result import REASONS, Evidence, describe_offset
from avbio.liveness.synchrony import STEPS_PER_FRAME
from avbio.media import Limits, Source
from avbio.media.damage import with_damage
from avbio.timeline.constant import best_constant
from avbio.timeline.lines import fewest_lines
from avbio.timeline.path import Points, measured_points
from avbio.timeline.pieces import Piece, frame_lags, placed
from avbio.timeline.result import SyncResult
from avbio.timeline.survey import USUAL_MATCH, Survey
from avbio.timeline.surveying import read_survey, survey_of

_CURVE_STEPS = 40 * VOICE_RATE  # each way from where the path lies
_LOSS_COST = 5.0  # as a log-likelihood ratio: of the match ending, and of it coming back
# Less talk than this without a match may be a mumble, a cutaway or a hand. In a short
# recording it is that share of the talk.
_UNMATCHED_SECONDS, _LEAST_UNMATCHED_SECONDS, _UNMATCHED_SHARE = 8, 2.5, 0.3
_UNMEASURED_SECONDS = 15  # of speech: more than a title or the credits have
_MOST_DESCRIBED_PIECES = 4


def _along(survey: Survey, lags: Integers) -> tuple[Evidence, Floats, Flags, Flags]:
    """The evidence over time, each frame's ratio, and the frames with talk and with any speech."""
    steps = STEPS_PER_FRAME * np.arange(survey.frames) + lags
    ratios, (in_sight, is_moving) = survey.best_ratios(0, lags), np.zeros((2, survey.frames), bool)
    for each, rows, places in survey.during(0, survey.frames):
        in_sight[places] |= each.visible[rows]
        is_moving[places] |= (each.visible & each.is_moving)[rows]
    products = ratios / USUAL_MATCH + USUAL_MATCH / 2 * (ratios != 0)
    evidence = Evidence(
        times=np.arange(survey.frames) / LIP_RATE,
        match=moving_average(products, LIP_RATE) * math.sqrt(LIP_RATE),
        speech=survey.speech[::STEPS_PER_FRAME],
        in_sight=in_sight.astype(float),
    )
    speaking = survey.at(survey.speaking, steps) > 0
    return evidence, ratios, is_moving & speaking, speaking


Spans = tuple[tuple[float, float], ...]


def _unmatched(ratios: Floats, talking: Flags) -> Spans:
    seconds = _UNMATCHED_SHARE * talking.sum() / LIP_RATE
    least = np.clip(seconds, _LEAST_UNMATCHED_SECONDS, _UNMATCHED_SECONDS) * LIP_RATE
    scores, path = np.column_stack([ratios, 0 * ratios]), np.empty(len(ratios), np.intp)
    fastest().sliding_viterbi(scores, np.zeros_like(path), _LOSS_COST, _LOSS_COST, path)
    runs = (first + np.flatnonzero(talking[first:end]) for first, end in runs_of(path == 1))
    return tuple((int(r[0]) / LIP_RATE, int(r[-1] + 1) / LIP_RATE) for r in runs if len(r) >= least)


def _unmeasured(talking: Flags, speaking: Flags) -> Spans:
    """Between two measurements an offset is likely to hold. Beyond the last it may be anything."""
    if not (seen := np.flatnonzero(talking).tolist()):
        return ()
    ends = (0, seen[0]), (seen[-1] + 1, len(talking))
    least = _UNMEASURED_SECONDS * LIP_RATE
    return tuple((a / LIP_RATE, b / LIP_RATE) for a, b in ends if speaking[a:b].sum() >= least)


def _qualified(result: SyncResult, ratios: Floats, talking: Flags, speaking: Flags) -> SyncResult:
    unmatched, unmeasured = _unmatched(ratios, talking), _unmeasured(talking, speaking)
    message, coverage = result.message, 1.0
    for spans, fault in (
        (unmatched, "the lips match at no offset"),
        (unmeasured, "no face speaks"),
    ):
        inside = sum(speaking[round(a * LIP_RATE) : round(b * LIP_RATE)].sum() for a, b in spans)
        share = float(inside / max(speaking.sum(), 1))
        message += f" For {share:.0%} of the speech {fault}." if spans else ""
        coverage -= share
    return replace(
        result,
        confidence=result.confidence * coverage**2,
        message=message,
        unmatched=unmatched,
        unmeasured=unmeasured,
        coverage=coverage,
    )


def _failed(reason: str) -> SyncResult:
    return SyncResult(None, 0.0, reason, REASONS[reason][1], None, Evidence())


def _changing(pieces: tuple[Piece, ...]) -> str:
    described = " ".join(map(str, pieces[:_MOST_DESCRIBED_PIECES]))
    more = len(pieces) - _MOST_DESCRIBED_PIECES
    return f"The offset changes. {described}{f' {more} more follow.' if more > 0 else ''}"


def _reach(survey: Survey, max_offset: float) -> int:
    return math.ceil(min(max_offset, survey.seconds) * VOICE_RATE) + 1


def pieces_in(survey: Survey, max_offset: float) -> tuple[tuple[Piece, ...], Points]:
    points = measured_points(survey, _reach(survey, max_offset))
    return placed(survey, points, fewest_lines(points)), points


def offsets_in(model: LearnedModel, survey: Survey, max_offset: float) -> SyncResult:
    shortfall = speech_shortfall(survey.speaking, VOICE_RATE) if survey.sightings else "no_face"
    if shortfall:
        return _failed(shortfall)
    (pieces, points), reach = pieces_in(survey, max_offset), _reach(survey, max_offset)
    centre = int(np.clip(pieces[0].offset * VOICE_RATE, -reach, reach)) if pieces else 0
    lags = np.arange(max(-reach, centre - _CURVE_STEPS), min(reach, centre + _CURVE_STEPS) + 1)
    constant = best_constant(model, survey, lags)
    if len(pieces) > 1 or (pieces and pieces[0].drift):
        result = SyncResult(None, 0, "changing", _changing(pieces), None, Evidence(), pieces=pieces)
    elif constant is None:
        return _failed("face_hidden")
    elif constant.is_clear:
        pieces = (Piece(0, survey.picture_seconds, offset := constant.offset),)
        message = f"The sound is {describe_offset(offset)}."
        confidence, speaker = constant.confidence, constant.speaker
        result = SyncResult(
            offset, confidence, "matched", message, speaker, Evidence(), pieces=pieces
        )
    else:
        pieces = (Piece(0, survey.picture_seconds, constant.offset),)
        message = f"The lips do not match the voice at any offset up to {max_offset:g} s."
        result = SyncResult(None, constant.confidence, "mismatch", message, None, Evidence())
    evidence, ratios, talking, speaking = _along(survey, frame_lags(pieces, survey.frames))
    if constant is not None:
        usual = model.usual_lags[[0, -1]] / VOICE_RATE
        evidence = replace(
            evidence, offsets=lags / VOICE_RATE, offset_match=constant.curve, usual_offsets=usual
        )
    result = replace(result, evidence=evidence)
    if not result.pieces:
        return result
    measured = np.column_stack([points.times, points.offsets])
    return _qualified(replace(result, measured=measured), ratios, talking, speaking)


def synchronise(model: LearnedModel, observation: Observation, max_offset: float) -> SyncResult:
    return offsets_in(model, survey_of(model, observation), max_offset)


def checked_max_offset(max_offset: float) -> float:
    if not isinstance(max_offset, Real) or not 0 < max_offset < math.inf:
        raise InputError(f"max_offset must be a positive number of seconds; got {max_offset!r}")
    return float(max_offset)


def sync_offset(
    recording: Source,
    *,
    audio: Source | None = None,
    max_offset: float = 2.0,
    model: ModelChoice = "default",
    limits: Limits | None = None,
    threads: int | None = None,
    timeout: float | None = None,
    progress: Progress = no_progress,
) -> SyncResult:
    """Measure how long after the picture the sound comes, over the whole recording.

    max_offset: the seconds that are searched each way, at the start and at each step. A drift is
        followed beyond them.
    progress: called with a stage, the seconds done and the seconds in all.
    """
    reach, loaded = checked_max_offset(max_offset), load_learned_model(model, "measuring an offset")
    with deadline(timeout):
        survey = read_survey(loaded, recording, audio, limits, threads, progress)
        result = offsets_in(loaded, survey, reach)
    return replace(result, message=with_damage(result.message, survey.damage), damage=survey.damage)
