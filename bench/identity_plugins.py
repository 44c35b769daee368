"""Resemblyzer and dlib as experts in a gallery, beside avbio's own. Neither is a dependency.

    pip install resemblyzer dlib-bin face_recognition_models
    python bench/identity_plugins.py ../shared/data

The first half of each test person's files enrols, and the rest are probes against everyone.
"""

import argparse
import importlib.util
import time
from pathlib import Path

import numpy as np

import avbio


def resemblyzer_embedding():
    from resemblyzer import VoiceEncoder, preprocess_wav

    encoder = VoiceEncoder("cpu", verbose=False)
    return lambda samples: encoder.embed_utterance(preprocess_wav(samples, 16_000))


def dlib_embedding():
    import dlib

    models = Path(importlib.util.find_spec("face_recognition_models").origin).parent / "models"
    landmarks = dlib.shape_predictor(str(models / "shape_predictor_5_face_landmarks.dat"))
    network = dlib.face_recognition_model_v1(
        str(models / "dlib_face_recognition_resnet_model_v1.dat")
    )

    def embed(portrait):
        image = np.dstack([portrait] * 3)
        return np.array(
            network.compute_face_descriptor(
                image, landmarks(image, dlib.rectangle(33, 40, 127, 134))
            )
        )

    return embed


def row(name, gallery, trait, folder):
    probes, trials = [], []
    for person in sorted(folder.iterdir()):
        files = sorted(person.iterdir())
        gallery.enroll(person.name, files[: len(files) // 2])
        probes += [(person.name, file) for file in files[len(files) // 2 :]]
    start = time.perf_counter()
    for owner, file in probes:
        trials += [
            (r.name == owner, -np.inf if r.score is None else r.score)
            for r in gallery.identify(file, require=trait)
        ]
    milliseconds = 1000 * (time.perf_counter() - start) / len(probes)
    same, scores = map(np.array, zip(*trials, strict=True))
    rate = 100 * avbio.metrics.equal_error_rate(scores[same], scores[~same])
    print(f"| {name} | {rate:.1f}% | {len(probes)} | {milliseconds:.0f} ms |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    print("| Expert | EER, clean | Probes | Time a probe |\n|---|---|---|---|")
    for trait, name, load in (
        ("voice", "Resemblyzer", resemblyzer_embedding),
        ("face", "dlib", dlib_embedding),
    ):
        expert = avbio.calibrate_expert(trait, load(), data / f"{trait}s/background", name=name)
        row(f"avbio {trait}", avbio.Gallery(experts="bundled"), trait, data / f"{trait}s/test")
        row(
            name,
            avbio.Gallery(experts="bundled", **{trait: expert}),
            trait,
            data / f"{trait}s/test",
        )
