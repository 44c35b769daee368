import os
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import cv2
import numpy as np
import pytest
from clips import RATE, demo_frames, demo_samples, encode
from people import EARLY, LATE, photo, video, voice

import avbio
from avbio.gallery import experts

NAMES = ["ana", "Ana", "x'); DROP TABLE people;--", "José 🙂", "nul\0byte", "\udcff", "007", " "]


def test_any_text_is_a_name_and_the_file_keeps_everything(tmp_path):
    path = tmp_path / "a #1?%20.db"
    first = avbio.Gallery(path)
    for name in NAMES:
        first.enroll(name, photo(10))
    first.add("ana", voice(EARLY), twin="007")
    second = avbio.Gallery(path)
    assert sorted(second) == sorted(NAMES)
    assert ("ana" in second, "bea" in second, len(second)) == (True, False, len(NAMES))
    ana = next(person for person in second.people() if person.name == "ana")
    assert (ana.traits, ana.recordings, ana.twins) == (("voice", "face"), 2, ("007",))
    assert second.verify("ana", voice(LATE), require="voice") == first.verify(
        "ana", voice(LATE), require="voice"
    )
    assert os.name == "nt" or path.stat().st_mode & 0o777 == 0o600


def test_adding_files_equals_enrolling_them_together(gallery):
    gallery.enroll("together", [photo(10), photo(30)])
    gallery.enroll("in turn", photo(10))
    gallery.add("in turn", photo(30))
    first, second = gallery.identify(photo(70), require="face")
    assert first.score == pytest.approx(second.score, abs=1e-3)


def test_a_removed_person_leaves_no_trace_in_the_file(tmp_path):
    path = tmp_path / "people.db"
    gallery = avbio.Gallery(path, recogniser=lambda samples: "")
    gallery.enroll("Unmistakable Name", video(EARLY), twin="sibling")
    gallery.enroll("sibling", photo(10, listener=True))
    phrase = gallery.challenge("Unmistakable Name", words="english")
    with closing(sqlite3.connect(path)) as connection:
        query = (
            "SELECT numbers FROM templates WHERE name = ?1 UNION SELECT hashes FROM fingerprints"
        )
        secrets = [
            max(blob.split(bytes(4)), key=len)[:16]
            for (blob,) in connection.execute(query, [b"Unmistakable Name"])
        ]
    secrets += [b"Unmistakable", phrase.encode()]
    assert [secret in path.read_bytes() for secret in secrets] == [True] * 5
    gallery.remove("Unmistakable Name")
    assert [secret in path.read_bytes() for secret in secrets] == [False] * 5
    assert list(tmp_path.iterdir()) == [path]
    for call in (gallery.remove, gallery.unlock, lambda name: gallery.verify(name, photo(10))):
        with pytest.raises(avbio.UnknownPersonError):
            call("Unmistakable Name")


def png(image):
    return cv2.imencode(".png", image)[1].tobytes()


BAD_FILES = {
    "name_taken": lambda: [photo(10)],
    "too_short": lambda: [voice((1.1, 2.2))],
    "no_speech": lambda: [avbio.Recording(samples=np.zeros(3 * RATE), sample_rate=RATE)],
    "no_face": lambda: [photo(10), png(np.full((120, 90), 128, np.uint8))],
    "several_faces": lambda: [png(demo_frames()[10])],
    "spoof": lambda: [video(EARLY, samples=demo_samples()[::-1])],
    "different_people": lambda: [
        voice(EARLY, 0.8),
        voice(LATE, 0.8),
        voice(EARLY, 1.7),
        voice(LATE, 1.7),
    ],
}


@pytest.mark.parametrize("reason", BAD_FILES)
def test_a_bad_enrolment_names_its_cause_and_changes_nothing(tmp_path, reason):
    gallery = avbio.Gallery(tmp_path / "people.db")
    gallery.enroll("name_taken", photo(10))
    before = (tmp_path / "people.db").read_bytes()
    with pytest.raises(avbio.EnrolmentError) as caught:
        gallery.enroll(reason, BAD_FILES[reason](), twin="other")
    assert caught.value.reason == reason
    assert (tmp_path / "people.db").read_bytes() == before


def test_a_gallery_keeps_its_experts_when_a_release_bundles_others(tmp_path, monkeypatch):
    gallery = avbio.Gallery(tmp_path / "people.db")
    gallery.enroll("ana", voice(EARLY))
    expected = gallery.verify("ana", voice(LATE), require="voice")
    monkeypatch.setattr("avbio.identity.expert.own_expert_bytes", None)
    monkeypatch.setattr(experts, "_loaded", {})
    assert (
        avbio.Gallery(tmp_path / "people.db").verify("ana", voice(LATE), require="voice")
        == expected
    )


def test_foreign_newer_and_damaged_files_are_refused_untouched(tmp_path):
    avbio.Gallery(tmp_path / "newer")
    for name, statement in (
        ("newer", "PRAGMA user_version = 99"),
        ("foreign", "CREATE TABLE t (x)"),
    ):
        with closing(sqlite3.connect(tmp_path / name)) as connection:
            connection.execute(statement)
    avbio.Gallery(tmp_path / "damaged")
    whole = (tmp_path / "damaged").read_bytes()
    (tmp_path / "damaged").write_bytes(whole.replace(b"TABLE people", b"T\x8cBLE people"))
    (tmp_path / "text").write_text("not a database, but long enough to look for a header" * 9)
    for name, message in (
        ("newer", "Upgrade"),
        ("foreign", "not an avbio"),
        ("text", "not an avbio"),
        ("damaged", "damaged"),
    ):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(avbio.StoredFileError, match=message):
            avbio.Gallery(tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
    with pytest.raises(avbio.FileAccessError):
        avbio.Gallery(tmp_path)


@pytest.mark.parametrize("in_memory", [True, False])
def test_of_threads_that_race_for_a_name_one_wins(tmp_path, in_memory):
    gallery = avbio.Gallery(None if in_memory else tmp_path / "people.db")
    with ThreadPoolExecutor(6) as pool:
        futures = [pool.submit(gallery.enroll, f"person {n % 2}", photo(10)) for n in range(6)]
    assert (
        sorted(getattr(f.exception(), "reason", "") for f in futures)
        == [""] * 2 + ["name_taken"] * 4
    )
    assert [person.recordings for person in gallery.people()] == [1, 1]


WRITER = """
import os, sys, avbio
from avbio.gallery.store import Transaction
path, name, file = sys.argv[1:]
if name == "killed":
    def die(rows, *_):
        rows.add_twin(bytes(9_000_000), b"")  # spills to disk
        os._exit(9)
    Transaction.put_template = die
avbio.Gallery(path, experts="bundled").enroll(name, file)
"""


def test_processes_share_a_file_and_one_that_dies_in_mid_write_leaves_it_whole(tmp_path):
    path, file = tmp_path / "people.db", tmp_path / "voice.wav"
    file.write_bytes(encode(samples=demo_samples(), container="wav"))
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, path, name, file])
        for name in ("a", "b", "killed")
    ]
    assert [writer.wait() for writer in writers] == [0, 0, 9]
    gallery = avbio.Gallery(path)
    assert list(gallery) == ["a", "b"]
    assert len(gallery.identify(file, require="voice")) == 2
    avbio.Gallery(path).remove("a")
    assert [result.name for result in gallery.identify(file, require="voice")] == ["b"]
