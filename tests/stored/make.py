"""Write one release's sample files, by that release's own recipes with their sizes turned down.

    PYTHONPATH=RELEASE:tests python tests/stored/make.py ../shared/data

RELEASE is a built checkout of the released commit. `expected.json` gets its verdicts and scores.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import stored_probes as probes
from clips import FPS, RATE, SPEAKER_LEFT, demo_frames, demo_samples, encode
from people import LATE, video

import avbio
from avbio.features.speaker_inputs import Cepstra
from avbio.liveness import coupling
from avbio.training import classic, face, networks, speaker_network, voice


def shrink():
    def narrowed(kept):
        def layer(inputs, outputs, *shape, whole=networks.image_layer):
            return whole(*(n if n in kept else 6 for n in (inputs, outputs)), *shape)

        return layer

    speaker_network.image_layer, networks.image_layer = narrowed((1, 48)), narrowed((3, 64))
    networks._WIDTH, networks._ARTICULATION_WIDTH, networks._GLIMPSES = 16, 4, 1
    speaker_network._WIDTH, speaker_network._EMBEDDING = 8, 16
    voice._VIEWS, voice._PRINCIPAL_AXES, voice._AXES = ((4, Cepstra(12, 4, True)),), 30, 16
    face._NUISANCE_AXES, classic._COMPONENTS = 2, 1
    coupling._STATES, coupling._DIMENSIONS = 3, 4


def some(people, folder):
    folder.mkdir()
    for person in people:
        shutil.copytree(person, folder / person.name, copy_function=shutil.copyfile)
    return folder


def make(data, folder, scratch):
    clips = scratch / "clips"
    for number, start in enumerate((0, 1, 2, 3, 4, 4.5)):
        frames = demo_frames()[round(start * FPS) :][: 4 * FPS, :, SPEAKER_LEFT:]
        (clips / str(number % 3)).mkdir(parents=True, exist_ok=True)
        (clips / f"{number % 3}/{number}.mkv").write_bytes(
            encode(frames, demo_samples()[round(start * RATE) :][: 4 * RATE])
        )
    speakers = some(sorted(data.glob("voices/background/so*"))[:16], scratch / "speakers")
    faces = some(sorted(data.glob("faces/background/*"))[:8], scratch / "faces")
    avbio.train_liveness(clips, steps=500).save(folder / "learned.npz")
    avbio.train_liveness(clips, "classic").save(folder / "classic.npz")
    avbio.CoupledHMM((2, 2), 1).fit([probes.STREAMS]).save(folder / "hmm.npz")
    avbio.calibrate_expert("face", probes.thumbnail, faces, name="thumbnail").save(
        folder / "own-face.expert"
    )
    experts = {
        "voice": avbio.train_expert("voice", speakers, steps=300),
        "face": avbio.train_expert("face", faces),
    }
    gallery = avbio.Gallery(folder / "gallery.db", recogniser=str, **experts)
    probes.enrol(gallery)
    gallery.enroll("cy", video(LATE), twin="gone")
    gallery.enroll("gone", probes.photo(10))
    gallery.remove("gone")
    gallery.challenge("cy")
    if hasattr(avbio, "evaluate_liveness"):
        for trait, evaluation in (
            ("liveness", avbio.evaluate_liveness(clips, models=folder / "learned.npz", seconds=2)),
            ("voice", avbio.evaluate_identity(speakers, models=experts["voice"])),
        ):
            evaluation.thresholds.save(folder / f"{trait}-thresholds.npz")
    rows = [
        f"{json.dumps(k)}: {json.dumps(v)}" for k, v in probes.outcomes(folder, scratch).items()
    ]
    (folder / "expected.json").write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    shrink()
    target = Path(__file__).parent / avbio.__version__
    target.mkdir()
    with tempfile.TemporaryDirectory() as name:
        make(Path(sys.argv[1]), target, Path(name))
