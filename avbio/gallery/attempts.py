"""An attempt is opened by an application, made by a browser with a token, and read by its ID.

It is kept in the store, so that each of those steps may reach another server.
"""

import hashlib
import json
import secrets
from dataclasses import asdict, dataclass
from typing import Any, Literal

from avbio.core.errors import InputError
from avbio.gallery import decoys, guessing, login, signup
from avbio.gallery.context import Context
from avbio.gallery.names import key_of, name_of
from avbio.gallery.store import StoredAttempt, Transaction
from avbio.identity.requirements import EVERYTHING
from avbio.identity.result import IdentityResult, locked_out
from avbio.phrases.drawing import Phrase, draw_phrase
from avbio.phrases.listening import listen_for
from avbio.streaming.session import LivenessSession

Kind = Literal["check", "signup", "login"]
Status = Literal["waiting", "running", "done", "expired"]

TOKEN_SECONDS, RUNNING_SECONDS, KEPT_SECONDS = 60, 180, 600


@dataclass(frozen=True)
class Request:
    kind: Kind
    name: str | None = None
    language: str | None = None
    words: list[str] | Literal["english"] | None = None
    phrase: bool = True  # only a check may go without
    unique: bool = False
    twin: str | None = None


@dataclass(frozen=True)
class Begun:
    """A phrase has no ID if the name cannot serve: it is taken, or for a login it is not."""

    id: str
    request: Request
    phrase: Phrase | None
    locked: IdentityResult | None = None


@dataclass(frozen=True)
class Report:
    request: Request
    status: Status
    outcome: dict[str, Any] | None


def _digest(token: str) -> bytes:
    return hashlib.sha256(token.encode("utf-8", "replace")).digest()


def _request_of(stored: StoredAttempt) -> Request:
    name = None if stored.name is None else name_of(stored.name)
    return Request(**json.loads(stored.request), name=name)


class Attempts:
    def __init__(self, context: Context) -> None:
        self._context, self._store = context, context.store

    def _drawn(self, request: Request) -> Phrase | None:
        if not request.phrase:
            return None
        phrase = draw_phrase(language=request.language, words=request.words)
        listen_for(phrase, self._context.recogniser)
        return phrase

    def open(self, request: Request) -> tuple[str, str]:
        """Its ID and its token. It does not look at who is enrolled."""
        if request.kind != "check" and not (request.name and request.phrase):
            raise InputError(f"a {request.kind} needs a name, and always has a phrase")
        if request.kind == "check" and request.name is not None:
            raise InputError("a check says nothing of who it is, so it takes no name")
        self._drawn(request)  # so that a fault in the request is the application's to see
        key = None if request.name is None else key_of(request.name)
        text = json.dumps({k: v for k, v in asdict(request).items() if k != "name"})
        attempt_id, token = secrets.token_hex(16), secrets.token_urlsafe(32)
        with self._store.writing(attempt_id.encode()) as rows:
            now = rows.now().seconds
            stored = StoredAttempt(attempt_id, key, text, _digest(token), now + TOKEN_SECONDS, None)
            rows.add_attempt(stored, now - KEPT_SECONDS)
        return attempt_id, token

    def begin(self, token: str) -> Begun | None:
        """Spend the token, and draw the phrase. None if the token is unknown, spent or old."""
        with self._store.reading() as rows:
            if (stored := rows.attempt(token=_digest(token))) is None:
                return None
        request = _request_of(stored)
        phrase = self._drawn(request)
        with self._store.writing(stored.name or stored.id.encode()) as rows:
            if rows.attempt(id=stored.id) != stored or stored.expires < rows.now().seconds:
                return None
            expires = rows.now().seconds + RUNNING_SECONDS
            rows.put_attempt(stored._replace(token=None, expires=expires))
            locked = self._challenge(rows, request, phrase)
        return Begun(stored.id, request, phrase, locked)

    def _challenge(
        self, rows: Transaction, request: Request, phrase: Phrase | None
    ) -> IdentityResult | None:
        """The refusal, if the name is locked."""
        if request.kind == "check" or request.name is None or phrase is None:
            return None
        key, is_login = key_of(request.name), request.kind == "login"
        is_enrolled = bool(rows.people([key]))
        if is_login and (seconds := guessing.seconds_locked(rows, key)):
            if is_enrolled:
                return login.refusal_if_locked(rows, request.name)  # which the audit trail notes
            return locked_out(request.name, seconds)
        if is_login == is_enrolled:
            login.issue_challenge(rows, key, phrase, RUNNING_SECONDS)
        elif is_login:
            guessing.count_phrase(rows, key)
        return None

    def log_in(self, begun: Begun, session: LivenessSession, rate: float) -> IdentityResult:
        assert begun.request.name is not None
        assert begun.phrase is not None
        claim = login.Claim(begun.request.name, session, None, set(EVERYTHING), rate, None)
        if begun.phrase.id is None:
            return decoys.log_in(self._context, claim, begun.phrase)
        return login.log_in(self._context, claim, begun.phrase.id)

    def sign_up(self, begun: Begun, session: LivenessSession, rate: float) -> None:
        request = begun.request
        assert request.name is not None
        assert begun.phrase is not None
        enrolment = signup.Enrolment(
            request.name,
            [session],
            request.twin,
            challenge_id=begun.phrase.id,
            unique=request.unique,
            rate=rate,
        )
        if begun.phrase.id is None:
            decoys.sign_up(self._context, enrolment, begun.phrase)
        signup.enrol(self._context, enrolment)

    def settle(self, attempt_id: str, outcome: dict[str, Any]) -> None:
        with self._store.writing(attempt_id.encode()) as rows:
            if (stored := rows.attempt(id=attempt_id)) is not None:
                ended = stored._replace(expires=rows.now().seconds, outcome=json.dumps(outcome))
                rows.put_attempt(ended)

    def report(self, attempt_id: str) -> Report | None:
        if not (attempt_id.isascii() and attempt_id.isalnum()):
            return None
        with self._store.reading() as rows:
            stored, now = rows.attempt(id=attempt_id), rows.now().seconds
        if stored is None or stored.expires < now - KEPT_SECONDS:
            return None
        if stored.outcome is not None:
            return Report(_request_of(stored), "done", json.loads(stored.outcome))
        status: Status = "waiting" if stored.token else "running"
        return Report(_request_of(stored), status if now <= stored.expires else "expired", None)
