"""What a batch gives for each recording."""

from dataclasses import dataclass, field, fields
from typing import Any

from avbio.liveness.result import LivenessResult


@dataclass(frozen=True)
class Checked:
    """A `LivenessResult`'s summary, or the verdict "error". True only if the verdict is "live"."""

    file: str
    verdict: str
    score: float | None = None
    threshold: float | None = None
    offset: float | None = None
    reason: str = ""  # for an error, the name of its class
    message: str = ""
    damage: str | None = None
    result: LivenessResult | None = field(default=None, repr=False, compare=False)

    @classmethod
    def of(cls, file: str, outcome: LivenessResult | Exception) -> "Checked":
        if isinstance(outcome, Exception):
            return cls(file, "error", reason=type(outcome).__name__, message=str(outcome))
        return cls(file, **{name: getattr(outcome, name) for name in FIELDS[1:]}, result=outcome)

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in FIELDS}

    def __bool__(self) -> bool:
        return self.verdict == "live"


FIELDS = [each.name for each in fields(Checked) if each.compare]
