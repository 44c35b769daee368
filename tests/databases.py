"""A PostgreSQL server of the tests' own, in a temporary folder and on a socket there."""

import glob
import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest


class Postgres:
    def __init__(self):
        places = os.pathsep.join([os.environ["PATH"], *glob.glob("/usr/lib/postgresql/*/bin")])
        self._control, self._numbers = shutil.which("pg_ctl", path=places), itertools.count()
        if not self._control:
            stop = pytest.fail if os.environ.get("AVBIO_REQUIRE_SERVERS") else pytest.skip
            stop("needs PostgreSQL's server programs (pg_ctl)")
        self.folder = Path(tempfile.mkdtemp())
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "-o", "--username=tester --auth=trust --no-sync")
        self._run("start", "-o", f"-c listen_addresses= -k {self.folder}")

    def _run(self, *arguments):
        command = [self._control, *arguments, "-s", "-D", "data", "-l", "log"]
        subprocess.run(command, cwd=self.folder, user=self._user, check=True, capture_output=True)

    def url(self, database):
        return f"postgresql:///{database}?host={self.folder}&user=tester"

    def execute(self, statement, url=None):
        import psycopg

        with psycopg.connect(url or self.url("postgres"), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.description and cursor.fetchall()

    def new_database(self):
        self.execute(f"CREATE DATABASE {(name := f'test{next(self._numbers)}')}")
        return self.url(name)

    def restart(self, mode="immediate"):
        """By default as after a crash."""
        self._run("restart", "-m", mode)

    def close(self):
        self._run("stop", "-m", "immediate")
        shutil.rmtree(self.folder)
