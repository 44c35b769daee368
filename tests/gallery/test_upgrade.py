"""Moving a released gallery to a newer format, and its people to newer experts."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from people import EARLY, LATE, photo, video, voice

import avbio
from avbio.identity.expert import own_expert

# The sample has tiny experts, and holds one person under two names.
pytestmark = pytest.mark.usefixtures("unadapted")
LOGIN = {"require": ("voice", "face", "liveness")}
NEWER = {trait: own_expert(trait, "bundled") for trait in ("voice", "face")}


@pytest.fixture
def path(tmp_path):
    return Path(shutil.copy(Path(__file__).parents[1] / "stored/0.2.0/gallery.db", tmp_path))


def outdated(gallery):
    return {person.name: person.outdated for person in gallery.people()}


def test_people_move_over_at_a_login_or_an_add_and_until_then_are_checked_as_before(path):
    gallery, other_server = avbio.Gallery(path), avbio.Gallery(path)
    before = gallery.identify(voice(LATE), require="voice")[:]
    for _ in range(2):
        gallery.upgrade(**NEWER)
    assert set(outdated(other_server).values()) == {("voice", "face")}
    assert other_server.identify(voice(LATE), require="voice")[:] == before
    assert gallery.verify("ana", video(EARLY), **LOGIN).reason == "replay"
    assert outdated(gallery)["ana"] == ("voice", "face")
    assert other_server.verify("ana", video(LATE), **LOGIN)
    gallery.add("bea", photo(54, listener=True))
    gallery.enroll("dee", voice(EARLY, 0.75))
    assert outdated(gallery) == {"ana": (), "bea": ("voice",), "cy": ("voice", "face"), "dee": ()}
    fresh = avbio.Gallery()
    fresh.enroll("ana", video(LATE))
    moved, expected = (g.verify("ana", voice(EARLY), require="voice") for g in (gallery, fresh))
    assert moved
    assert moved.voice_score == pytest.approx(expected.voice_score, abs=1e-3)


def test_twins_are_told_apart_while_only_one_has_moved(path):
    gallery = avbio.Gallery(path)
    gallery.upgrade(**NEWER)
    gallery.add("ana", [voice(LATE), photo(30)])
    assert gallery.verify("ana", photo(70), require="face")  # by the expert that both have


def test_a_stranger_cannot_be_added_to_someone_who_has_not_moved(path):
    gallery = avbio.Gallery(path)
    gallery.upgrade(**NEWER)
    with pytest.raises(avbio.EnrolmentError, match="enrolled before"):
        gallery.add("bea", video(LATE))
    assert outdated(gallery)["bea"] == ("voice", "face")


def test_the_command_adds_the_pretrained_experts(path, cli, pretrained):
    with pytest.raises(avbio.InputError, match="upgrade"):
        avbio.Gallery(path, experts=pretrained)
    assert cli("gallery", path, "--upgrade").out.count("not yet upgraded") == 3
    gallery = avbio.Gallery(path, experts=pretrained)
    assert gallery.verify("ana", video(LATE), **LOGIN)
    assert outdated(gallery)["ana"] == ()
    assert gallery.verify("ana", video(EARLY), require=("voice", "face"))


KILLED = """
import os, sqlite3, sys, avbio
from avbio.identity.expert import own_expert
connect, left = sqlite3.connect, int(sys.argv[2])
def count(statement):
    global left
    left -= statement.split()[0] not in ("SELECT", "PRAGMA", "BEGIN", "--")
    left or os._exit(9)
def traced(*arguments, **options):
    connection = connect(*arguments, **options)
    connection.execute("PRAGMA cache_size = 1")  # so that it writes before it commits
    connection.set_trace_callback(count)
    return connection
sqlite3.connect = traced
newer = {trait: own_expert(trait, "bundled") for trait in ("voice", "face")}
avbio.Gallery(sys.argv[1]).upgrade(**newer)
"""


def contents(path):
    gallery = avbio.Gallery(path)
    people = [(p.name, p.traits, p.recordings, p.twins) for p in gallery.people()]
    with closing(sqlite3.connect(path)) as connection:
        tables = "templates", "fingerprints", "guards"
        return people, [sorted(connection.execute(f"SELECT * FROM {name}")) for name in tables]


def test_a_kill_during_the_migration_or_the_upgrade_loses_nothing(path, tmp_path):
    expected, codes = contents(shutil.copy(path, tmp_path / "whole.db")), []
    for statements in range(3, 90, 5):
        copy = shutil.copy(path, tmp_path / f"{statements}.db")
        codes.append(
            subprocess.run([sys.executable, "-c", KILLED, copy, str(statements)]).returncode
        )
        assert contents(copy) == expected
        assert len(set(outdated(avbio.Gallery(copy)).values())) == 1
        if not codes[-1]:
            break
    assert codes[:4] + codes[-1:] == [9] * 4 + [0]


def test_an_old_file_that_cannot_be_written_still_opens(path, monkeypatch):
    before = path.read_bytes()
    monkeypatch.setattr("os.access", lambda *arguments: False)
    gallery = avbio.Gallery(path)
    assert gallery.verify("ana", photo(70), require="face")
    with pytest.raises(avbio.FileAccessError, match="readonly"):
        gallery.remove("ana")
    assert path.read_bytes() == before


@pytest.mark.parametrize("is_declared_at_once", [True, False])
def test_a_twin_who_enrols_after_the_upgrade_cannot_pass_as_the_other(path, is_declared_at_once):
    gallery = avbio.Gallery(path)
    gallery.enroll("dee", voice(EARLY, 0.8))
    gallery.upgrade(**NEWER)
    gallery.enroll("eve", voice(LATE, 0.8), twin="dee" if is_declared_at_once else None)
    gallery.add("eve", twin="dee")
    result = gallery.verify("dee", voice(LATE, 0.8), require="voice", false_accept_rate=0.5)
    assert result.reason == ("twin" if is_declared_at_once else "twin_unclear")


def test_files_that_only_might_be_the_person_do_not_take_their_place(path):
    gallery = avbio.Gallery(path)
    gallery.upgrade(**NEWER)
    with pytest.raises(avbio.EnrolmentError, match="enrol them again"):
        gallery.add("ana", voice(LATE, 1.15))
