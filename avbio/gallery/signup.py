"""Enrol a person, or add to one. A sign-up also checks a phrase, an ID photo and other names."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import takewhile

import numpy as np

from avbio.core.deadlines import deadline
from avbio.core.errors import EnrolmentError
from avbio.gallery import audit, challenges, register
from avbio.gallery.challenges import Challenge
from avbio.gallery.context import Context, Shown
from avbio.gallery.names import key_of
from avbio.gallery.store import Guard, Moment, Transaction
from avbio.identity.comparison import compare_vectors
from avbio.identity.decision import Decision
from avbio.identity.embedders import TRAITS
from avbio.identity.enrolment import EnrolledFile
from avbio.identity.expert import Experts, newest, of_traits
from avbio.identity.requirements import WITHOUT_PHRASE
from avbio.identity.result import REASONS
from avbio.identity.roster import Roster
from avbio.identity.sameness import check_match, summed
from avbio.identity.samples import Probe
from avbio.media import Source
from avbio.stats.calibration import DEFAULT_FALSE_ACCEPT_RATE


@dataclass
class Enrolment:
    """One call's request, and what has been found so far."""

    name: str
    sources: Sequence[Shown]
    twin: str | None
    timeout: float | None = None
    is_new: bool = True
    challenge_id: str | None = None
    id_photo: Source | None = None
    unique: bool = False
    rate: float = DEFAULT_FALSE_ACCEPT_RATE
    files: list[EnrolledFile] = field(default_factory=list)
    details: dict[str, object] = field(default_factory=dict)  # for the audit trail
    is_challenged: bool = False


def _refuse_unanswerable(challenge: Challenge) -> None:
    if challenge.failure:
        advice = "To enrol this name without a phrase, remove it first."
        raise EnrolmentError(f"{REASONS[challenge.failure][1]} {advice}", challenge.failure)


def _challenge_of(rows: Transaction, request: Enrolment, moment: Moment) -> Challenge:
    key = key_of(request.name)
    is_asked = request.challenge_id is not None or bool(rows.challenges(key))
    request.is_challenged = request.is_new and is_asked
    if not request.is_challenged:
        return Challenge()
    return challenges.find(rows, key, request.challenge_id, moment)


def _read_files(context: Context, request: Enrolment) -> None:
    """The first video with sound must answer any challenge."""
    with context.store.reading() as rows:
        moment = rows.now()  # the time that networks take to load is not the person's
    experts = context.prepared(TRAITS if request.sources else ())
    with context.store.reading() as rows:
        register.check_name(rows, request.name, request.twin, request.is_new)
        if not request.unique:  # which needs every expert
            experts = register.enrolling_experts(rows, experts, request.name, request.twin)
        challenge = _challenge_of(rows, request, moment)
    _refuse_unanswerable(challenge)
    listener = context.listener(challenge)
    request.details = context.model_names(experts, False, listener)
    with deadline(request.timeout):
        for source in request.sources:
            seen = context.observe(source, WITHOUT_PHRASE, experts)
            is_video = seen.has_sound and seen.has_picture and seen.photo is None
            if listener and is_video:
                with context.store.writing(key_of(request.name)) as rows:
                    challenge = challenges.spend(rows, key_of(request.name), challenge, moment)
                _refuse_unanswerable(challenge)
            sample = context.sample(
                seen, WITHOUT_PHRASE, request.rate, listener if is_video else None
            )
            if is_video:
                request.details |= audit.liveness_details(sample.liveness)
                request.details["liveness_model"], listener = context.model.name, None
            request.files.append(EnrolledFile.of(sample, experts, context.threads))
        if listener:
            raise EnrolmentError("a sign-up needs a video that says its phrase", "not_a_video")
        _check_one_owner(context, request, newest(experts))


def _check_one_owner(context: Context, request: Enrolment, experts: Experts) -> None:
    """What the phrase and the ID photo vouch for must be whom all the files show."""
    if not request.is_challenged and request.id_photo is None:
        return
    faces = of_traits(experts, ["face"])
    showing = [file for file in request.files if set(faces) <= set(file.vectors)]
    if not showing:
        raise EnrolmentError("the files show no face to compare with the ID photo", "no_face")
    main = max(showing, key=lambda file: file.is_live)  # the first video, if there is one
    if request.id_photo is not None:
        seen = context.observe(request.id_photo, ["face"], faces)
        shown = Probe.of(context.sample(seen, ["face"]), faces)
        result = compare_vectors(request.name, main.vectors, shown, faces, request.rate)
        request.details |= {
            "face_score": result.face_score,
            "face_threshold": result.face_threshold,
        }
        if not result:
            reason = "id_mismatch" if result.verdict == "reject" else f"id_{result.reason}"
            raise EnrolmentError(f"the ID photo cannot be accepted. {result.message}", reason)
    for file in (each for each in request.files if each is not main):
        check_match(
            experts, main.vectors, file.vectors, "another file's {} is not the same person's"
        )


def _check_unique(roster: Roster, request: Enrolment, experts: Experts) -> None:
    """By the face, and by the voice for those who have no face enrolled."""
    everyone = roster.without_twins()
    probe = Probe(summed(file.vectors for file in request.files), {}, {}, None, None)
    count, is_open = len(everyone.names), np.ones(len(everyone.names), bool)
    for trait in TRAITS[::-1]:
        own = of_traits(experts, [trait])
        decision = Decision(
            everyone, probe, own, [trait], DEFAULT_FALSE_ACCEPT_RATE, count, adapted=False
        )
        for place, result in enumerate(takewhile(bool, map(decision.result_at, range(count)))):
            if is_open[decision.row_at(place)] and result.name != request.twin:
                message = "this person is already enrolled under another name"
                raise EnrolmentError(message, "already_enrolled")
        if set(own) & set(probe.vectors):
            is_open &= everyone.newest(own) < 0


def store_files(context: Context, request: Enrolment) -> None:
    name, twin, key = request.name, request.twin, key_of(request.name)
    if request.unique:
        with context.store.reading() as rows:
            context.roster(rows)  # the long reading keeps no other writer waiting
    with context.store.writing() as rows:
        register.check_name(rows, name, twin, request.is_new)  # another writer may have come first
        experts = context.experts(rows)
        if request.unique:
            _check_unique(context.roster(rows), request, experts)
        register.enrol(rows, experts, name, request.files)
        if twin is not None:
            register.declare_twins(rows, key, key_of(twin))
        if request.is_new:
            rows.put_guard(key, Guard(needs_phrase=request.is_challenged))
        event: audit.Event = "enrol" if request.is_new else "add"
        audit.record(rows, key, event, verdict="accept", **request.details)


def enrol(context: Context, request: Enrolment) -> None:
    try:
        _read_files(context, request)
        store_files(context, request)
    except EnrolmentError as error:
        if request.is_challenged:
            with context.store.writing(key_of(request.name)) as rows:
                outcome = {"verdict": "reject", "reason": error.reason, **request.details}
                audit.record(rows, key_of(request.name), "enrol", **outcome)
        raise
