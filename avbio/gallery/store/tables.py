"""The tables of both stores."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
)

from avbio.core.errors import StoredFileError

FORMAT_VERSION = 3
METADATA = MetaData()

_Whole = BigInteger().with_variant(Integer, "sqlite")  # only the latter counts up by itself there


def _column(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, **{"nullable": False, "autoincrement": False, **options})


def _counter(name: str = "number") -> Column[Any]:
    return _column(name, _Whole, primary_key=True, autoincrement=True)


def _person(**options: Any) -> Column[bytes]:
    owner = ForeignKey("people.name", ondelete="CASCADE")
    return Column("name", LargeBinary, owner, nullable=False, **options)


experts = Table(
    "experts",
    METADATA,
    _column("number", _Whole, primary_key=True),
    _column("digest", LargeBinary),
    _column("model", LargeBinary),
)
people = Table(
    "people",
    METADATA,
    _column("name", LargeBinary, primary_key=True),
    _column("recordings", _Whole),
    _column("place", _Whole),  # in the order of enrolment, from 1
    Index("people_by_place", "place", unique=True),
)
templates = Table(
    "templates",
    METADATA,
    _person(primary_key=True),
    _column("expert", _Whole, primary_key=True),
    _column("numbers", LargeBinary),
)
twins = Table(
    "twins",
    METADATA,
    _column("name", LargeBinary, primary_key=True),
    _column("twin", LargeBinary, primary_key=True),
    Index("twins_by_twin", "twin"),
)
# The places whose people changed, so that a server need read only those again.
changes = Table(
    "changes", METADATA, _counter(), _column("token", LargeBinary), _column("place", _Whole)
)
fingerprints = Table(
    "fingerprints",
    METADATA,
    _counter("id"),
    _person(),
    _column("enrolled", _Whole),
    _column("hashes", LargeBinary),
    Index("fingerprints_by_name", "name"),
)
guards = Table(
    "guards",
    METADATA,
    _column("name", LargeBinary, primary_key=True),
    _column("needs_phrase", _Whole),
    _column("strikes", _Whole),
    _column("struck", Double),
    _column("phrases_drawn", _Whole),
    _column("touched", Double, nullable=True),  # only of a name that is not enrolled
    Index("guards_by_touch", "touched"),
)
challenges = Table(
    "challenges",
    METADATA,
    _counter(),
    _column("name", LargeBinary),
    _column("id", Text),
    _column("phrase", Text, nullable=True),
    _column("language", Text, nullable=True),
    _column("issued", Double),
    _column("expires", Double),
    _column("host", Text),
    _column("host_seconds", Double),
    Index("challenges_by_name", "name"),
    Index("challenges_by_expiry", "expires"),
)
attempts = Table(
    "attempts",
    METADATA,
    _column("id", Text, primary_key=True),
    _column("name", LargeBinary, nullable=True),
    _column("request", Text),
    _column("token", LargeBinary, nullable=True),
    _column("expires", Double),
    _column("outcome", Text, nullable=True),
    Index("attempts_by_token", "token"),
    Index("attempts_by_expiry", "expires"),
)
audit = Table(
    "audit",
    METADATA,
    _counter(),
    _column("time", Double),
    _column("name", LargeBinary, nullable=True),
    _column("entry", Text),
    Index("audit_by_name", "name"),
    Index("audit_by_time", "time"),
)
settings = Table(
    "settings", METADATA, _column("name", Text, primary_key=True), _column("value", Double)
)


def checked_version(version: int, name: str) -> int:
    if version > FORMAT_VERSION:
        raise StoredFileError(
            f"{name} has format {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade avbio."
        )
    return version
