"""One form for every answer to the application, and the little of it that a browser may see."""

from typing import Any

from avbio.core import errors
from avbio.identity.result import IdentityResult
from avbio.liveness.result import REASONS, LivenessResult

Outcome = dict[str, Any]

# Each error's status and reason; the first that fits.
_ERRORS: tuple[tuple[type[BaseException], int, str], ...] = (
    (errors.EnrolmentError, 422, ""),
    (errors.UnknownPersonError, 404, "unknown_person"),
    (errors.MediaError, 422, "unreadable"),
    (errors.InputError, 422, "invalid"),
    (errors.LimitError, 413, "past_limit"),
    (errors.DeadlineError, 504, "timeout"),
    (errors.FileAccessError, 503, "unavailable"),
    (errors.WorkerError, 500, "worker_died"),
    (errors.AvbioError, 500, "error"),
)
# These say nothing of the claimed person, nor of which test an attack failed.
_SHOWN = {
    *(reason for reason, (verdict, _) in REASONS.items() if verdict == "undecided"),
    *("wrong_phrase", "several_faces", "unreadable", "past_limit", "interrupted"),
} - {"loop"}


def outcome(verdict: str, reason: str, message: str) -> Outcome:
    passed = verdict in ("live", "accept")
    return {"passed": passed, "verdict": verdict, "reason": reason, "message": message}


def of_result(result: LivenessResult | IdentityResult) -> Outcome:
    return {"passed": bool(result), **result.to_dict(details=False)}


def enrolled() -> Outcome:
    return outcome("accept", "enrolled", "The person is enrolled.")


def of_error(error: BaseException) -> tuple[int, Outcome]:
    """With its HTTP status."""
    for kind, status, usual in _ERRORS:
        if isinstance(error, kind):
            reason = getattr(error, "reason", usual)
            verdict = "error" if usual and kind is not errors.UnknownPersonError else "reject"
            status = 409 if reason in ("name_taken", "already_enrolled") else status
            return status, outcome(verdict, reason, str(error))
    return 500, outcome("error", "error", "There was an internal error.")


def for_browser(whole: Outcome) -> Outcome:
    if whole["passed"]:
        return {"outcome": "passed"}
    if whole.get("retry_in"):
        return {"outcome": "locked", "retry_in": int(whole["retry_in"]) + 1}
    if whole["reason"] in _SHOWN:
        return {"outcome": whole["reason"]}
    return {"outcome": "error" if whole["verdict"] == "error" else "not_confirmed"}
