"""The default experts, on the real networks."""

import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import skimage.data
from clips import RATE, demo_frames, demo_samples, encode, shared
from numpy.testing import assert_allclose
from people import EARLY, LATE, photo, photo_array, video, voice

import avbio
from avbio.faces.landmarks import detect_faces
from avbio.media import Reader
from avbio.simulation import acoustics
from avbio.weights import catalogue
from avbio.weights.catalogue import YUNET
from avbio.weights.pretrained import checked_network

pytestmark = pytest.mark.usefixtures("pretrained")


def compare(*files, **options):
    return avbio.compare(*files, experts="pretrained", **options)


def png(rgb):
    return cv2.imencode(".png", rgb[..., ::-1])[1].tobytes()


def test_a_new_gallery_uses_them_by_default_without_pytorch_and_without_a_copy(tmp_path):
    (tmp_path / "ana.png").write_bytes(photo(10))
    code = (
        "import avbio, sys; gallery = avbio.Gallery('people.db'); gallery.enroll('ana', 'ana.png');"
        "assert gallery.verify('ana', 'ana.png', require='face') and 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert (tmp_path / "people.db").stat().st_size < 400_000
    with pytest.raises(avbio.InputError, match="does not use the bundled"):
        avbio.Gallery(tmp_path / "people.db", experts="bundled")


@pytest.mark.skipif(
    cv2.getVersionMajor() < 5, reason="some releases of OpenCV 4 cannot load the file"
)
def test_faces_and_landmarks_are_opencvs():
    rgb, path = demo_frames()[30], Path(os.environ["AVBIO_MODELS"], YUNET.file)
    peer = cv2.FaceDetectorYN.create(str(path), "", rgb.shape[1::-1], 0.5)
    expected = peer.detect(np.ascontiguousarray(rgb[..., ::-1]))[1]
    found = [[*face.landmarks.view(float), face.confidence] for face in detect_faces(rgb)]
    assert_allclose(found, expected[:, 4:], atol=0.02)


def test_a_login_and_a_comparison_give_one_score():
    gallery = avbio.Gallery(experts="pretrained")
    gallery.enroll("ana", photo(10))
    results = compare(photo(10), video(LATE)), gallery.verify("ana", video(LATE), require="face")
    assert results[0]
    assert results[0].score == pytest.approx(results[1].score, abs=1e-4)
    assert compare(photo(10, listener=True), video(LATE)).reason == "wrong_face"
    both = compare(video(EARLY), video(LATE))
    assert (both.verdict, both.voice_score > 0, both.face_score > 0) == ("accept", True, True)


def card(second=None):
    image = np.full((430, 680, 3), 230, np.uint8)
    image[60:360, 20:320] = cv2.resize(photo_array(10)[:120, :120], (300, 300))
    if second is not None:
        image[200:400, 460:660] = 140 + 0.4 * cv2.resize(second[:120, :120], (200, 200))
    return image


@pytest.mark.parametrize("turns", range(4))
def test_a_card_with_a_pale_second_portrait_matches_however_it_lies_on_a_page(turns):
    page = np.pad(np.rot90(card(photo_array(10)), turns), ((200, 1500), (300, 700), (0, 0)), "edge")
    assert compare(photo(70), png(page))


def test_two_people_are_several_faces_even_if_one_is_pale():
    for image in (card(photo_array(10, listener=True)), demo_frames()[10]):
        result = compare(photo(70), png(image))
        assert (result.verdict, result.reason) == ("undecided", "several_faces")
        assert result.message.startswith("The second recording")


@pytest.mark.parametrize("name", ["cat", "coffee", "rocket"])
def test_a_photo_without_a_persons_face_does_not_enrol(name):
    with pytest.raises(avbio.EnrolmentError) as caught:
        avbio.Gallery(experts="pretrained").enroll("ana", png(getattr(skimage.data, name)()))
    assert caught.value.reason == "no_face"


def test_a_selfie_does_not_enrol_with_a_strangers_photo():
    gallery = avbio.Gallery(experts="pretrained")
    with pytest.raises(avbio.EnrolmentError, match="plainly differ in face"):
        gallery.enroll("ana", [video(EARLY), photo(10, listener=True)])
    gallery.enroll("ana", [video(EARLY), photo(70)])


@pytest.mark.parametrize("turns", [1, 2])
def test_a_call_with_two_speakers_does_not_enrol(turns):
    with Reader(shared("occasions/voices/calibration/ls118/0.opus")) as reader:
        sides = [
            acoustics.unit(x[: 6 * RATE]) / 20 for x in (reader.sound().samples, demo_samples())
        ]
    pieces = zip(*(np.array_split(side, turns) for side in sides), strict=True)
    call = avbio.Recording(samples=np.concatenate(sum(pieces, ())), sample_rate=RATE)
    with pytest.raises(avbio.EnrolmentError, match="two voices"):
        avbio.Gallery(experts="pretrained").enroll("ana", call)


def test_the_command_compares(cli, tmp_path):
    files = {"a.png": photo(10), "b.png": photo(70), "c.png": photo(10, listener=True)}
    files["d.wav"] = encode(samples=voice(LATE).samples, container="wav")
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    paths = [tmp_path / name for name in files]
    codes = [cli("compare", paths[0], each, "--experts", "pretrained").code for each in paths[1:]]
    assert codes == [0, 1, 3]


def test_the_quicker_activations_change_no_embedding(pretrained, monkeypatch):
    data = Path(os.environ["AVBIO_MODELS"], catalogue.SFACE.file).read_bytes()
    quick = checked_network(data, catalogue.SFACE)
    monkeypatch.setattr(catalogue, "_spell_out_prelus", lambda graph: None)
    face = np.random.default_rng(0).uniform(0, 255, (3, 112, 112)).astype("f4")
    np.testing.assert_allclose(quick(face), checked_network(data, catalogue.SFACE)(face), atol=1e-4)
