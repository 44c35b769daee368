"""`compare` beside OpenCV's own classes and sherpa-onnx, on the same networks and every core.

It needs AVBIO_MODELS. OpenCV's version is the one that is installed.
"""

import os
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import onnx
import sherpa_onnx
import soundfile
from speed_jobs import ffmpeg
from timing import side_by_side

import avbio
from avbio.weights.catalogue import CAMPLUS, SFACE, YUNET

CORES = len(os.sched_getaffinity(0))


def file_of(network):
    return os.path.join(os.environ["AVBIO_MODELS"], network.file)


def opencv():
    detector = cv2.FaceDetectorYN.create(file_of(YUNET), "", (320, 320), 0.7)
    recogniser = cv2.FaceRecognizerSF.create(file_of(SFACE), "")

    def embedding(path):
        image = cv2.imread(str(path))
        detector.setInputSize(image.shape[1::-1])
        return recogniser.feature(recogniser.alignCrop(image, detector.detect(image)[1][0])).copy()

    return lambda *paths: recogniser.match(*map(embedding, paths)) > 0.363


def sherpa(folder):
    """It reads its settings from the file's metadata, which not every copy has."""
    model = onnx.load(file_of(CAMPLUS))
    settings = {
        "framework": "3d-speaker",
        "language": "any",
        "output_dim": "192",
        "sample_rate": "16000",
    }
    settings |= {"normalize_samples": "1", "feature_normalize_type": "global-mean"}
    onnx.helper.set_model_props(model, settings)
    onnx.save(model, path := str(folder / "campplus.onnx"))
    config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(path, num_threads=CORES)
    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)

    def embedding(path):
        stream, (samples, rate) = extractor.create_stream(), soundfile.read(path, dtype="f4")
        stream.accept_waveform(rate, samples)
        stream.input_finished()
        return (vector := np.array(extractor.compute(stream))) / np.linalg.norm(vector)

    return lambda first, second: embedding(first) @ embedding(second) > 0.4


def main(data):
    print("| Work | Time | Beside | Target | Times as fast |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder, clip = Path(name), data / "talking/webcam/w02.mp4"
        faces, voices = (
            (f"OpenCV {cv2.__version__}", opencv(), 2),
            ("sherpa-onnx", sherpa(folder), 1.5),
        )
        for work, suffix, options, (peer, theirs, target) in (
            ("Two photos, 320x180", "jpg", ("-frames", 1, "-vf", "scale=320:-2"), faces),
            ("Two photos, 1280x720", "jpg", ("-frames", 1), faces),
            ("Two voice files of 3 s", "wav", ("-t", 3, "-ar", 16_000, "-ac", 1), voices),
            ("Two voice files of 7 s", "wav", ("-t", 7, "-ar", 16_000, "-ac", 1), voices),
        ):
            paths = [
                ffmpeg("-y", "-ss", at, "-i", clip, *options, folder / f"{at}.{suffix}")
                for at in (1, 8)
            ]
            assert theirs(*paths)
            assert avbio.compare(*paths)
            other, own, ratio = side_by_side(
                partial(theirs, *paths), partial(avbio.compare, *paths)
            )
            times = f"{1000 * own:.0f} ms | {peer}, {1000 * other:.0f} ms"
            print(f"| {work} | {times} | {target} | {ratio} |")
