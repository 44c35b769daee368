"""The endpoints that an application's server calls, with the key."""

from collections.abc import Callable
from dataclasses import asdict
from datetime import datetime, timezone
from typing import Annotated, Any

from fastapi import APIRouter, Depends, File, Form, HTTPException, Query
from fastapi.security import HTTPBearer

from avbio.core.errors import AvbioError
from avbio.gallery.attempts import TOKEN_SECONDS, Request
from avbio.identity.requirements import EVERYTHING
from avbio.service import jobs, outcomes, schemas
from avbio.service.outcomes import Outcome
from avbio.service.schemas import MOST_NAME_CHARACTERS, Answer
from avbio.service.state import Service

Recording = Annotated[bytes, File(description="A video, a sound file or a photo.")]
Name = Annotated[str, Form(max_length=MOST_NAME_CHARACTERS)]
NameInQuery = Annotated[str, Query(max_length=MOST_NAME_CHARACTERS)]
ChallengeId = Annotated[str | None, Form(description="Its ID; by default the name's newest.")]
Text = Annotated[str | None, Form()]


def _traits(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def router(service: Service) -> APIRouter:
    routes = APIRouter(
        prefix="/v1",
        dependencies=[Depends(HTTPBearer())],  # for the description; the gate checks the key
        responses={each: {"model": Answer, "description": "An error"} for each in ("4XX", "5XX")},
    )

    async def judged(kind: str, job: Callable[..., Outcome], *arguments: object) -> Outcome:
        try:
            outcome = await service.uploads.call(job, *arguments)
        except AvbioError as error:
            service.metrics.count(kind, outcomes.of_error(error)[1])
            raise
        service.metrics.count(kind, outcome)
        return outcome

    @routes.post("/check", response_model=Answer)
    async def check(recording: Recording, phrase: Text = None, language: Text = None) -> Outcome:
        """Is a live person speaking, and saying the phrase if one is given?"""
        return await judged("check", jobs.check, recording, phrase, language)

    @routes.post("/compare", response_model=Answer)
    async def compare(
        first: Recording,
        second: Recording,
        require: Annotated[str | None, Form(description="voice, face, or both.")] = None,
    ) -> Outcome:
        """Are two recordings of one person? It does not check that either is live."""
        traits = None if require is None else _traits(require)
        return await judged("compare", jobs.compare, first, second, traits)

    @routes.post("/challenge")
    def challenge(body: schemas.ChallengeRequest) -> schemas.Challenge:
        """Draw the phrase for one login or sign-up by upload."""
        phrase = service.gallery.challenge(**body.model_dump())
        return schemas.Challenge(id=str(phrase.id), phrase=phrase)

    @routes.post("/signup", response_model=Answer, status_code=201)
    async def signup(
        name: Name,
        recording: Annotated[list[bytes], File(description="One or several.")],
        challenge: ChallengeId = None,
        id_photo: Annotated[bytes | None, File(description="Must show the same face.")] = None,
        unique: Annotated[bool, Form(description="Refuse someone with another name.")] = False,
        twin: Annotated[str | None, Form(max_length=MOST_NAME_CHARACTERS)] = None,
    ) -> Outcome:
        """Enrol a person. A refusal has status 409 or 422."""
        options = {"challenge": challenge, "id_photo": id_photo, "unique": unique, "twin": twin}
        return await judged("signup", jobs.sign_up, name, recording, options)

    @routes.post("/login", response_model=Answer)
    async def login(
        name: Name,
        recording: Recording,
        challenge: ChallengeId = None,
        require: Annotated[str, Form(description="With commas.")] = ",".join(EVERYTHING),
    ) -> Outcome:
        """Is this that person? A refusal has status 200 too, so read `passed`."""
        options = {"challenge": challenge, "require": _traits(require)}
        return await judged("login", jobs.log_in, name, recording, options)

    @routes.post("/attempts", status_code=201)
    def open_attempt(body: schemas.AttemptRequest) -> schemas.Opened:
        """Open a check, a sign-up or a login for a browser to make through /v1/stream."""
        attempt_id, token = service.gallery.attempts.open(Request(**body.model_dump()))
        return schemas.Opened(id=attempt_id, token=token, expires_in=TOKEN_SECONDS)

    @routes.get("/attempts/{id}")
    def read_attempt(id: str) -> schemas.Attempt:
        """Its result, for ten minutes after it ends."""
        if (report := service.gallery.attempts.report(id)) is None:
            raise HTTPException(404, "There is no such attempt, or it is too old.")
        result = report.outcome and Answer(**report.outcome)
        return schemas.Attempt(
            kind=report.request.kind,
            name=report.request.name,
            status=report.status,
            passed=bool(result and result.passed),
            result=result or None,
        )

    @routes.get("/people")
    def people() -> list[dict[str, Any]]:
        """Everyone who is enrolled."""
        return list(map(asdict, service.gallery.people()))

    @routes.delete("/people", status_code=204)
    def remove(name: NameInQuery) -> None:
        """Erase a person, with their part of the audit trail."""
        service.gallery.remove(name)

    @routes.post("/unlock", status_code=204)
    def unlock(body: schemas.Named) -> None:
        """End a person's lock."""
        service.gallery.unlock(body.name)

    @routes.get("/audit")
    def audit(name: str | None = None, since: datetime | None = None) -> list[dict[str, Any]]:
        """The audit trail, oldest first. A time without a zone is in UTC."""
        start = since and since.replace(tzinfo=since.tzinfo or timezone.utc)
        return [entry.to_dict() for entry in service.gallery.audit(name, since=start)]

    return routes
