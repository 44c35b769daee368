import pickle

import cv2
import pytest
from clips import DEMO, delayed, demo_frames, demo_samples, recording

import avbio

CASES = {
    "live": lambda: avbio.check_liveness(DEMO),
    "classic": lambda: avbio.check_liveness(DEMO, model="classic"),
    "dub": lambda: avbio.check_liveness(recording(samples=demo_samples()[::-1])),
    "late": lambda: avbio.check_liveness(recording(samples=delayed(demo_samples(), 1))),
    "silent": lambda: avbio.check_liveness(recording(samples=0 * demo_samples()[:50])),
    "faceless": lambda: avbio.check_liveness(recording(frames=0 * demo_frames())),
}


@pytest.mark.parametrize("case", CASES)
def test_every_kind_of_result_is_drawn_with_its_verdict(case):
    result = pickle.loads(pickle.dumps(CASES[case]()))
    figure = result.plot(title=r"$\bad{$")
    figure.draw_without_rendering()
    verdict, title, message = (text.get_text() for text in figure.texts)
    assert (verdict, title) == (result.verdict.upper(), r"$\bad{$")
    assert message.startswith(result.message)
    assert bool(figure.axes[0].images) == bool(result.faces)


def test_json_holds_no_picture_of_the_face():
    assert "preview" not in avbio.check_liveness(DEMO).to_dict()


def test_explain_writes_a_picture_and_replaces_none_unasked(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [cli("explain", DEMO).code for _ in range(2)] == [0, 2]
    assert cv2.imread("obama_speech.explained.png").std() > 20
