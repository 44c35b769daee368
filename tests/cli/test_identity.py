import subprocess
import sys

from clips import encode
from people import EARLY, LATE, photo, video

import avbio


def test_enroll_verify_identify_list_and_remove(cli, tmp_path):
    database, early, late, other = (
        tmp_path / name for name in ("people.db", "early", "late", "other.png")
    )
    for path, span in ((early, EARLY), (late, LATE)):
        path.write_bytes(encode(video(span).frames, video(span).samples))
    other.write_bytes(photo(10, listener=True))
    assert cli("enroll", database, "ana", tmp_path / "absent").code == 2
    assert (cli("verify", database, "ana", late).code, database.exists()) == (2, False)
    assert (
        cli("enroll", database, "ana", early).code
        == cli("enroll", database, "joe", other).code
        == 0
    )
    assert "already enrolled" in cli("enroll", database, "ana", early).err
    assert cli("enroll", database, "joe", "--add", "--twin", "jim").code == 0
    assert [row["twins"] for row in cli("gallery", database, "--json").rows] == [[], ["jim"]]

    found = cli("identify", database, late, "--json")
    assert (found.code, [row["name"] for row in found.rows]) == (0, ["ana", "joe"])
    assert cli("verify", database, "ana", late, "--json").rows[0]["reason"] == "no_challenge"
    no_phrase = "--require", "voice,face,liveness"
    assert cli("verify", database, "ana", late, *no_phrase).code == 0
    again = cli("verify", database, "ana", late, "--json", *no_phrase)
    assert (again.code, again.rows[0]["reason"]) == (1, "replay")
    assert cli("verify", database, "ana", other, *no_phrase).code == 3
    assert cli("verify", database, "ana", other, "--require", "Face").code == 1

    (drawn,) = cli("challenge", database, "ana", "--json").rows
    answered = cli("verify", database, "ana", late, "--challenge", drawn["id"], "--json")
    assert (answered.code, answered.rows[0]["reason"]) == (1, "wrong_phrase")
    assert cli("gallery", database, "--unlock", "ana").code == 0
    events = [row["event"] for row in cli("audit", database, "ana").rows]
    assert events == ["enrol", *["login"] * 4, "challenge", "login", "unlock"]
    assert cli("gallery", database, "--remove", "ana").code == 0
    assert cli("gallery", database).out == "joe: face from 1 file(s); twin of jim\n"


def test_phrase_prints_words(cli):
    assert len(cli("phrase", "--words", 7).out.split()) == 7
    assert cli("phrase").out.replace(" ", "").strip().isdecimal()
    assert cli("phrase", "--vocabulary", "English").out.replace(" ", "").strip().isalpha()


def test_a_piped_file_enrols_and_a_failure_leaves_no_gallery(tmp_path):
    command = [sys.executable, "-m", "avbio", "enroll", tmp_path / "people.db", "ana", "/dev/stdin"]
    command += ["--experts", "bundled"]
    assert subprocess.run(command, input=b"text", capture_output=True).returncode == 2
    assert not list(tmp_path.iterdir())
    assert subprocess.run(command, input=photo(10), capture_output=True).returncode == 0
    assert list(avbio.Gallery(tmp_path / "people.db")) == ["ana"]
