import json
import os
import sys
from contextlib import closing
from dataclasses import dataclass

import pytest
from databases import Postgres

from avbio import _native
from avbio.cli import main
from avbio.identity import expert

# Most tests must pass on a machine that can download nothing.
expert.DEFAULT_EXPERTS = "bundled"


@pytest.fixture
def unadapted(monkeypatch):
    """Thresholds that do not rise for a gallery's own people, as in releases before 0.3.0."""
    monkeypatch.setattr("avbio.identity.decision.impostor_shift", lambda *arguments: 0)


@pytest.fixture(scope="session")
def pretrained():
    """Skips the test without the pretrained networks, except in CI."""
    if not (os.environ.get("AVBIO_MODELS") or os.environ.get("AVBIO_REQUIRE_DATA")):
        pytest.skip("needs the pretrained networks; set AVBIO_MODELS (avbio models download)")
    return "pretrained"


@pytest.fixture(scope="session")
def postgres():
    with closing(Postgres()) as server:
        yield server


@pytest.fixture(params=["sqlite", "postgres"])
def location(request, tmp_path):
    """Where a new gallery can be made, in each kind of store."""
    if request.param == "sqlite":
        return str(tmp_path / "people.db")
    return request.getfixturevalue("postgres").new_database()


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def rows(self):
        return [json.loads(line) for line in self.out.splitlines()]


@pytest.fixture
def cli(monkeypatch, capfd):
    """Runs the avbio command in this process."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["avbio", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Ran(ended.value.code, *capfd.readouterr())

    return run


@pytest.fixture(params=_native.LEVELS)
def level(request, monkeypatch):
    """Runs a test at every instruction-set level that this processor has."""
    monkeypatch.setattr(_native, "level", request.param)
