"""What holds when several processes share a gallery, in either store."""

import multiprocessing
import pickle
import time
from collections import Counter

import numpy as np
import pytest
from forking import in_forked_child
from people import EARLY, LATE, NO_PHRASE, photo, video, voice

import avbio
from avbio.gallery import register, rosters
from avbio.gallery.attempts import Request
from avbio.gallery.store import Transaction
from avbio.gallery.store.tables import METADATA
from avbio.identity.enrolment import EnrolledFile

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
BY_PHONE = {"require": ("voice", "phrase")}


def raced(call, processes=8):
    """What each gives, or its error's reason. They inherit their parent's open gallery."""
    context = multiprocessing.get_context("fork")
    start, answers = context.Barrier(processes), context.Queue()

    def run():
        start.wait()
        try:
            answers.put(call())
        except Exception as error:
            answers.put(getattr(error, "reason", repr(error)))

    children = [context.Process(target=run) for _ in range(processes)]
    for child in children:
        child.start()
    counts = Counter(answers.get(timeout=120) for _ in children)
    for child in children:
        child.join()
    return counts


@pytest.fixture
def people(location, ear):
    gallery = avbio.Gallery(location, recogniser=ear, threads=1)
    gallery.enroll("ana", video(EARLY))
    return gallery


def test_of_eight_that_make_a_gallery_and_enrol_one_name_one_wins(location):
    counts = raced(lambda: avbio.Gallery(location).enroll("ana", photo(10)))
    assert counts == {None: 1, "name_taken": 7}


def test_of_eight_with_one_challenge_one_wins(people, ear):
    ear.text = phrase = people.challenge("ana")
    counts = raced(lambda: people.verify("ana", voice(LATE), challenge=phrase, **BY_PHONE).reason)
    assert counts["match"] == 1
    assert set(counts) <= {"match", "phrase_spent", "locked"}


def test_of_eight_with_one_recording_one_wins(people):
    counts = raced(lambda: people.verify("ana", video(LATE), **NO_PHRASE).reason)
    assert counts["match"] == 1
    assert set(counts) <= {"match", "replay", "locked"}


def test_eight_impostors_get_five_tries(people):
    counts = raced(lambda: people.verify("ana", voice(LATE, 1.3), **BY_PHONE).reason)
    assert counts == {"no_challenge": 5, "locked": 3}


def test_of_eight_with_one_token_one_begins(people):
    _, token = people.attempts.open(Request("login", "ana"))
    assert raced(lambda: people.attempts.begin(token) is None) == {False: 1, True: 7}


def test_postgres_keeps_the_time(postgres, ear, clock):
    gallery = avbio.Gallery(postgres.new_database(), recogniser=ear)
    gallery.enroll("ana", voice(EARLY))
    ear.text = gallery.challenge("ana")
    started = time.time()
    clock(10**6)
    assert gallery.verify("ana", voice(LATE), **BY_PHONE)
    assert abs(gallery.audit()[-1].time.timestamp() - started) < 60


def test_a_gallery_outlives_a_restart_a_fork_and_pickling(postgres):
    gallery = avbio.Gallery(postgres.new_database())
    gallery.enroll("ana", photo(10))
    postgres.restart()
    assert in_forked_child(lambda: gallery.add("ana", photo(30))) == 0
    assert gallery.people() == pickle.loads(pickle.dumps(gallery)).people()
    assert gallery.people()[0].recordings == 2


def test_a_database_keeps_its_own_tables_and_a_newer_gallery_is_refused(postgres):
    postgres.execute("CREATE TABLE people (name text)", url := postgres.new_database())
    avbio.Gallery(url).enroll("ana", photo(10))
    assert postgres.execute("SELECT * FROM people", url) == []
    with pytest.raises(avbio.LimitError, match="name"):
        avbio.Gallery(url).enroll(np.random.default_rng(0).bytes(9000).hex(), photo(10))
    postgres.execute("UPDATE avbio.format SET version = 99", url)
    with pytest.raises(avbio.StoredFileError, match="Upgrade"):
        avbio.Gallery(url)


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://me:hunter2@/db?host={}",
        "postgres:///db?host={}&password=hunter2",
        "postgresql://me:x@hunter2@/db?host={}",
        "postgresql://me:hunter2%zz@/db?host={}",
        "mysql://me:hunter2@/db",
    ],
)
def test_no_error_quotes_a_password(address, tmp_path, cli):
    ran = cli("gallery", address.format(tmp_path))
    assert (ran.code, "hunter2" in ran.err, "internal" in ran.err) == (2, False, False)


def rows_of(gallery):
    with gallery._store.reading() as rows:
        return [
            [
                row._asdict() | {"number": 0, "id": 0}
                for row in rows.connection.execute(table.select().order_by(*table.primary_key))
            ]
            for table in METADATA.sorted_tables
        ]


def test_a_copy_there_and_back_is_whole(postgres, tmp_path, cli, ear):
    places = tmp_path / "first.db", postgres.new_database(), tmp_path / "last.db"
    first = avbio.Gallery(places[0])
    first.enroll("ana", video(EARLY), twin="bea")
    first.enroll("bea", voice(EARLY, 1.3))
    assert first.verify("ana", video(LATE), **NO_PHRASE)
    first.keep_audit(7)
    ear.text = first.challenge("ana")
    for source, target in (places[:2], places[1:]):
        assert cli("gallery", source, "--copy-to", target).code == 0
        assert rows_of(avbio.Gallery(target)) == rows_of(first)
    assert "already in use" in cli("gallery", places[0], "--copy-to", places[1]).err
    moved = avbio.Gallery(places[1], recogniser=ear)
    assert moved.verify("ana", video(LATE)).reason == "replay"
    moved.enroll("cy", photo(10, listener=True))


def test_a_server_reads_only_who_changed_and_agrees_with_a_fresh_one(location, monkeypatch):
    server, other = avbio.Gallery(location), avbio.Gallery(location)
    rng, asked, templates = np.random.default_rng(0), [], Transaction.templates

    def noted(rows, expert, keys=None):
        asked.append(keys)
        return templates(rows, expert, keys)

    monkeypatch.setattr(Transaction, "templates", noted)
    for step in range(40):
        names = [f"{each}".encode() for each in rng.choice(8, 2, replace=False)]
        with other._store.writing() as rows:
            experts = other._context.experts(rows)
            if rows.people(names[:1]):
                register.remove(rows, names[0])
            else:
                vectors = {n: rng.normal(size=len(e.centre)) for n, e in experts.items()}
                register.enrol(
                    rows, experts, names[0].decode(), [EnrolledFile("", vectors, 9, None)]
                )
                if rng.random() < 0.3:
                    register.declare_twins(rows, *names)
        if step % 3 == 1:
            continue
        with server._store.reading() as rows:
            asked.clear()
            kept = server._context.roster(rows)
            assert not step or all(keys is not None and len(keys) <= 2 for keys in asked)
            fresh = rosters.Everyone().roster(rows, experts)
        assert list(kept.names) == list(fresh.names)
        np.testing.assert_equal((kept.twins, kept.has_twin), (fresh.twins, fresh.has_twin))
        for number in experts:
            np.testing.assert_equal(vars(kept.templates[number]), vars(fresh.templates[number]))
