"""What runs in a worker process: all that reads a recording."""

import gc
import os
import signal
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from avbio.check import check_liveness
from avbio.core.deadlines import deadline
from avbio.gallery.attempts import Begun
from avbio.gallery.gallery import Gallery
from avbio.identity import comparison
from avbio.service import outcomes
from avbio.service.outcomes import Outcome
from avbio.service.settings import Judging
from avbio.streaming.session import LivenessSession
from avbio.weights.bundled import DATA

_judging = Judging()
_sessions: dict[str, LivenessSession] = {}


def start(judging: Judging) -> None:
    global _judging
    _judging = judging
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # the server ends it, once its work is done
    if os.name == "posix":
        import resource

        with suppress(ValueError):  # the host's own limit is lower
            resource.setrlimit(resource.RLIMIT_DATA, (judging.memory_megabytes << 20,) * 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a crash must not save a recording


@cache
def _gallery() -> Gallery:
    return _judging.opened()


def _settings() -> dict[str, Any]:
    return {"false_accept_rate": _judging.false_accept_rate, "timeout": _judging.timeout}


def warm_up() -> None:
    """So that nobody waits for a network to load."""
    _gallery()
    check_liveness(DATA / "obama_speech.mp4", model=_judging.model, phrase="7 3 0 9", threads=1)
    gc.freeze()  # loky collects garbage after calls, and need not go through the models


def check(recording: bytes, phrase: str | None, language: str | None) -> Outcome:
    result = check_liveness(
        recording,
        phrase=phrase,
        language=language,
        thresholds=_gallery().liveness_thresholds,
        threads=1,
        **_judging.of_models(),
        **_settings(),
    )
    return outcomes.of_result(result)


def compare(first: bytes, second: bytes, require: Sequence[str] | None) -> Outcome:
    result = comparison.compare(
        first,
        second,
        require=require,
        experts=_gallery().expert_set,
        limits=_judging.limits,
        threads=1,
        **_settings(),
    )
    return outcomes.of_result(result)


def sign_up(name: str, files: list[bytes], options: dict[str, Any]) -> Outcome:
    _gallery().enroll(name, files, **options, **_settings())
    return outcomes.enrolled()


def log_in(name: str, recording: bytes, options: dict[str, Any]) -> Outcome:
    return outcomes.of_result(_gallery().verify(name, recording, **options, **_settings()))


def feed(begun: Begun, data: bytes, is_first: bool) -> tuple[bool, str | None, float] | None:
    """Whether the stream is done, its hint and its progress. None if this process is new to it."""
    if is_first:
        rate = _judging.false_accept_rate
        _sessions[begun.id] = _gallery().session(begun.phrase, false_accept_rate=rate)
    if (session := _sessions.get(begun.id)) is None:
        return None
    with deadline(_judging.timeout):
        session.add_bytes(data)
        hint = session.hint
    return session.is_done, hint.reason if hint else None, session.progress


def finish(begun: Begun) -> Outcome | None:
    """None if this process is new to the stream."""
    if (session := _sessions.pop(begun.id, None)) is None:
        return None
    rate = _judging.false_accept_rate
    with deadline(_judging.timeout):
        if begun.request.kind == "check":
            return outcomes.of_result(session.finish())
        if begun.request.kind == "login":
            return outcomes.of_result(_gallery().attempts.log_in(begun, session, rate))
        _gallery().attempts.sign_up(begun, session, rate)
        return outcomes.enrolled()


def drop(attempt_id: str) -> None:
    _sessions.pop(attempt_id, None)
