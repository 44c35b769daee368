import csv
import json
from datetime import timedelta

import pytest
from people import LATE, photo, video

import avbio

DAY = 24 * 3600


def test_each_event_is_recorded_with_its_grounds(account, ear):
    ear.text = account.challenge("ana")
    result = account.verify("ana", video(LATE))
    for _ in range(6):
        account.verify("ana", photo(70))
    account.unlock("ana")
    entries = account.audit("ana")
    events = ["enrol", "challenge", *["login"] * 6, "lock", "login", "unlock"]
    assert [each.event for each in entries] == events
    login = entries[2]
    assert (login.verdict, login.reason, login.score) == ("accept", "match", result.score)
    assert login.voice_score > login.voice_threshold > 0
    assert login.face_score > login.face_threshold > 0
    assert login.liveness_score > login.liveness_threshold == result.liveness.threshold
    assert (login.liveness_model, login.recogniser) == (avbio.load_model().name, "Ear")
    assert login.voice_model.startswith("avbio-")
    assert entries[-2].reason == "locked"
    assert account.audit(since=login.time - timedelta(microseconds=1)) == entries[2:]
    assert ear.text.id not in str(entries)


def test_removing_a_person_erases_their_entries_and_leaves_one_without_a_name(account):
    account.challenge("never finished")
    for name in ("ana", "never finished"):
        account.remove(name)
    assert [(each.event, each.name) for each in account.audit()] == [("remove", None)] * 2


def test_entries_are_erased_after_the_retention_period(account, clock, tmp_path):
    account.challenge("Long Gone")
    clock(89 * DAY)
    assert len(account.audit()) == 2
    clock(2 * DAY)
    assert account.audit() == []
    account.keep_audit(days=1)
    assert b"Long Gone" not in (tmp_path / "people.db").read_bytes()
    avbio.Gallery(tmp_path / "people.db").unlock("ana")
    clock(DAY + 1)
    assert avbio.Gallery(tmp_path / "people.db").audit() == []


def test_an_export_keeps_names_as_text_and_replaces_no_file_unasked(account, tmp_path):
    account.challenge("=1+1\n")
    for name in ("audit.csv", "audit.jsonl"):
        account.export_audit(tmp_path / name)
    with open(tmp_path / "audit.csv", newline="") as file:
        assert [row["name"] for row in csv.DictReader(file)] == ["ana", "'=1+1\n"]
    rows = map(json.loads, (tmp_path / "audit.jsonl").read_text().splitlines())
    assert list(rows) == [each.to_dict() for each in account.audit()]
    with pytest.raises(avbio.FileAccessError, match="overwrite"):
        account.export_audit(tmp_path / "audit.csv")
