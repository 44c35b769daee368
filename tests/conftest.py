import json
import sys
from dataclasses import dataclass

import pytest

from avbio import _native
from avbio.cli import main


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
