"""The audit trail: what was decided about whom, and on what grounds. It holds nothing biometric."""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, fields
from datetime import datetime, timezone
from numbers import Real
from typing import Any, Literal

from avbio.core.errors import InputError, StoredFileError
from avbio.core.spreadsheets import csv_line
from avbio.gallery.names import name_of
from avbio.gallery.store import Key, StoredEntry, Transaction
from avbio.identity.result import IdentityResult
from avbio.liveness.result import LivenessResult

Event = Literal["enrol", "add", "challenge", "login", "lock", "unlock", "remove"]

DEFAULT_DAYS = 90
_SETTING, _DAY = "audit days", 24 * 3600


@dataclass(frozen=True)
class AuditEntry:
    time: datetime  # in UTC
    name: str | None  # None for a removal, which leaves no name behind
    event: Event
    verdict: str | None = None
    reason: str | None = None
    score: float | None = None
    voice_score: float | None = None
    voice_threshold: float | None = None
    face_score: float | None = None
    face_threshold: float | None = None
    liveness_score: float | None = None
    liveness_threshold: float | None = None
    seconds: float | None = None  # that a challenge or a lock lasts
    voice_model: str | None = None
    face_model: str | None = None
    liveness_model: str | None = None
    recogniser: str | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"time": self.time.isoformat(timespec="milliseconds")}


def _oldest(rows: Transaction) -> float:
    days = rows.setting(_SETTING)
    return rows.now().seconds - _DAY * (DEFAULT_DAYS if days is None else days)


def _drop_old(rows: Transaction) -> None:
    # A name's last challenge is what makes its sign-up need a phrase, so it is kept as long.
    rows.delete_before(_oldest(rows), rows.now().seconds - _DAY * DEFAULT_DAYS)


def keep(rows: Transaction, days: float) -> None:
    if not isinstance(days, Real) or not 0 <= days <= math.inf:
        raise InputError(f"days must be a number from 0 up; got {days!r}")
    rows.put_setting(_SETTING, float(days))
    _drop_old(rows)


def record(rows: Transaction, key: Key | None, event: Event, **details: object) -> None:
    present = {name: value for name, value in details.items() if value is not None}
    rows.add_entry(StoredEntry(rows.now().seconds, key, json.dumps({"event": event, **present})))
    _drop_old(rows)


def liveness_details(result: LivenessResult | None) -> dict[str, object]:
    if result is None:
        return {}
    return {"liveness_score": result.best_score, "liveness_threshold": result.threshold}


def result_details(result: IdentityResult) -> dict[str, object]:
    shared = {field.name for field in fields(AuditEntry)} - {"name"}
    own = {name: value for name, value in vars(result).items() if name in shared}
    return own | liveness_details(result.liveness)


def read(rows: Transaction, key: Key | None, since: datetime | None) -> list[AuditEntry]:
    if not isinstance(since, datetime | None):
        raise InputError(f"since must be a datetime; got {since!r}")
    start = since.timestamp() if since and since.year > 1970 else -math.inf
    stored = rows.entries(key, max(_oldest(rows), start))
    try:
        return [
            AuditEntry(
                datetime.fromtimestamp(each.time, timezone.utc),
                None if each.key is None else name_of(each.key),
                **json.loads(each.text),
            )
            for each in stored
        ]
    except (ValueError, TypeError, OverflowError, OSError) as error:
        raise StoredFileError("the gallery's audit trail is damaged") from error


def lines(entries: Iterable[AuditEntry], as_csv: bool) -> Iterator[str]:
    if as_csv:
        yield csv_line(field.name for field in fields(AuditEntry))
    for row in (entry.to_dict() for entry in entries):
        yield csv_line(row.values()) if as_csv else json.dumps(row) + "\n"
