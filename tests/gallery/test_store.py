"""The contract of `avbio.gallery.store`, which every store must keep."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import PureWindowsPath

import pytest

from avbio.gallery.store import Guard, StoredChallenge, StoredEntry, open_store
from avbio.gallery.store.sqlite import address

KEYS = [b"\xff", b"Ana", b"ana", b"ana\0", b"\0"]


def challenge(name, expires=2.0):
    return StoredChallenge(name, "words", None, 1.0, expires, "host", 0.5)


@pytest.fixture(params=["memory", "file", "postgres"])
def store(request, tmp_path):
    def fill(rows):
        for key in KEYS:
            rows.put_person(key, 1)

    if request.param == "postgres":
        store = open_store(request.getfixturevalue("postgres").new_database())
    else:
        store = open_store(None if request.param == "memory" else tmp_path / "store")
    store.open(fill)
    return store


def test_keys_are_exact_and_come_back_in_the_order_of_enrolment(store):
    with store.reading() as rows:
        assert list(rows.people()) == KEYS
        assert rows.people([b"ana", b"absent"]) == {b"ana": 1}
        assert rows.people([]) == {}
        assert sorted(rows.enrolled_around(b"Ana", 2)) == sorted([KEYS[0], *KEYS[2:4]])


def test_a_later_put_replaces_a_row_and_keeps_the_others(store):
    with store.writing() as rows:
        for value in (b"old", b"new"):
            rows.add_expert(value[:1], value)
            rows.put_template(b"ana", 1, value)
            rows.put_guard(b"ana", Guard(True, value[0], 1.5, 2))
            rows.put_setting("days", value[0])
        rows.put_person(b"ana", 2)
    with store.reading() as rows:
        assert (rows.expert_digests(), rows.expert_file(2)) == ({1: b"o", 2: b"n"}, b"new")
        assert (rows.templates(1), rows.templates(2)) == ({b"ana": b"new"}, {})
        assert (rows.guard(b"ana"), rows.guard(b"Ana")) == ((True, 110, 1.5, 2), Guard())
        assert (rows.setting("days"), rows.setting("other")) == (110, None)
        assert rows.template_owners(1) == {b"ana"}


def test_deleting_a_person_deletes_what_is_theirs_alone(store):
    with store.writing() as rows:
        for key in (b"ana", b"Ana"):
            rows.put_template(key, 2, key)
            rows.add_fingerprint(key, True, key)
            rows.add_challenge(key, challenge("id"))
            rows.add_entry(StoredEntry(1, key, "text"))
        rows.delete_person(b"ana")
        assert rows.templates(2) == {b"Ana": b"Ana"}
        assert rows.fingerprints(b"ana") == rows.challenges(b"ana") == []
        assert rows.entries(None, 0) == [(1, b"Ana", "text")]
        assert [each.hashes for each in rows.fingerprints(b"Ana")] == [b"Ana"]


def test_fingerprints_keep_their_order(store):
    with store.writing() as rows:
        for hashes in (b"c", b"a", b"b"):
            rows.add_fingerprint(b"ana", hashes == b"c", hashes)
        rows.delete_fingerprint(rows.fingerprints(b"ana")[1].number)
        assert [each[1:] for each in rows.fingerprints(b"ana")] == [(True, b"c"), (False, b"b")]


def test_a_pair_of_twins_is_found_and_deleted_from_either_side(store):
    with store.writing() as rows:
        for pair in ((b"ana", b"absent"), (b"ana", b"absent"), (b"x", b"y")):
            rows.add_twin(*pair)
        assert rows.twins([b"absent"]) == rows.twins([b"ana"]) == [(b"ana", b"absent")]
        rows.delete_twins(b"absent")
        assert rows.twins() == [(b"x", b"y")]


def test_changes_follow_people_and_not_logins(store):
    for change, is_revised, places in (
        (lambda rows: rows.add_fingerprint(b"ana", False, b""), False, set()),
        (lambda rows: rows.put_template(b"ana", 2, b""), True, {3}),
        (lambda rows: rows.add_twin(b"a", b"b"), True, set()),
        (lambda rows: rows.delete_twins(b"a"), True, set()),
        (lambda rows: rows.delete_person(b"Ana"), True, {2}),
        (lambda rows: rows.put_person(b"new", 1), True, {6}),
    ):
        with store.writing() as rows:
            before = rows.revision()
            change(rows)
        with store.reading() as rows:
            assert (rows.revision() != before, rows.changed_since(before)) == (is_revised, places)
            assert rows.changed_since(before._replace(token=b"of a lost future")) is None


def test_the_guard_of_a_name_that_is_not_enrolled_is_dropped_in_time(store):
    with store.writing() as rows:
        for key in (b"ana", b"absent"):
            rows.put_guard(key, Guard(strikes=3))
        rows.delete_before(0, rows.now().seconds + 1)
        assert (rows.guard(b"ana").strikes, rows.guard(b"absent").strikes) == (3, 0)


def test_an_error_undoes_the_whole_transaction(store):
    def fail():
        with store.writing() as rows:
            rows.delete_person(b"ana")
            raise KeyError

    with pytest.raises(KeyError):
        fail()
    with store.reading() as rows:
        assert list(rows.people()) == KEYS


def test_writers_take_turns(store):
    def count(number):
        with store.writing(b"ana" if number % 3 else None) as rows:
            rows.put_guard(b"ana", Guard(strikes=rows.guard(b"ana").strikes + 1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(24)))
    with store.reading() as rows:
        assert rows.guard(b"ana").strikes == 24


def test_windows_paths_give_addresses_that_sqlite_takes(tmp_path):
    assert address(PureWindowsPath(r"C:\a b\p.db")) == "file:///C%3A/a%20b/p.db?mode=rw"
    (tmp_path / "p.db").touch()
    share = address(PureWindowsPath(f"/{tmp_path.as_posix()}/p.db"))  # as \\server\share\p.db
    assert share.startswith("file:////")
    with closing(sqlite3.connect(share, uri=True)) as connection:
        assert connection.execute("SELECT 1").fetchall() == [(1,)]


def test_challenges_and_entries_keep_their_order_and_need_no_person(store):
    with store.writing() as rows:
        for time, name in enumerate("cabd"):
            rows.add_challenge(b"new", challenge(name, time))
            rows.add_entry(StoredEntry(time, b"new" if time % 2 else None, name))
        rows.spend_challenge(b"new", "a")
        rows.spend_challenge(b"ana", "b")
        rows.delete_challenge(b"new", "d")
        rows.delete_before(1, 1)
        assert [each[:2] for each in rows.challenges(b"new")] == [("a", None), ("b", "words")]
        assert [each.text for each in rows.entries(None, 0)] == ["a", "b", "d"]
        assert [each.text for each in rows.entries(b"new", 2)] == ["d"]
