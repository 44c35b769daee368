"""`identify` among a million people, in both stores. It needs PostgreSQL's server programs."""

import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from speed_jobs import row
from speed_logins import crowded, two_takes

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from databases import Postgres

PEOPLE = 1_000_000


def seconds(call, *arguments):
    start = time.perf_counter()
    call(*arguments)
    return f"{time.perf_counter() - start:.2f} s"


def main(data):
    print("| Work | Time | Beside | Target, at most | Ratio |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name, closing(Postgres()) as server:
        first, clip = two_takes(data, folder := Path(name))
        for store, places in (
            ("SQLite", (folder / "many", folder / "few")),
            ("PostgreSQL", (server.new_database(), server.new_database())),
        ):
            many, few = map(crowded, places, [first] * 2, (PEOPLE, 10))
            times = [seconds(many.identify, clip)]
            calls = (lambda g=g: g.identify(clip)[:5] for g in (many, few))
            row(f"`identify` among {PEOPLE:,} in {store}", "Among 10", 1.5, *calls)
            for newcomer in ("second", "third"):
                many.enroll(newcomer, first)
                times.append(seconds(many.identify, clip))
            print(f"| The first call; after an enrolment; after another | {'; '.join(times)} |")
