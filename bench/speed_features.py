"""Sound and image features, and voice verification, beside their peers."""

import tempfile
from functools import partial
from pathlib import Path

import cv2
import kaldi_native_fbank as kaldi
import librosa
import numpy as np
import parselmouth
import python_speech_features
import soundfile
import torch
from kernel_table import header, row
from numpy.testing import assert_allclose
from resemblyzer import VoiceEncoder, preprocess_wav
from skimage.feature import local_binary_pattern

import avbio
from avbio.faces.cascade import cascade_path, detect
from avbio.faces.portraits import find_portraits, registered
from avbio.features.spectrum import mel_power, mfcc
from avbio.features.texture import gabor_magnitudes, lbp_labels
from avbio.features.voice import lpc, pitch
from avbio.media import SAMPLE_RATE, Reader

RATE = SAMPLE_RATE


def correlated(least):
    """For peers whose conventions differ: each column follows ours, at the best alignment."""

    def check(ours, theirs):
        count = min(len(ours), len(theirs)) - 2
        best = max(
            min(
                np.corrcoef(a, b)[0, 1]
                for a, b in zip(ours[shift:][:count].T, theirs[:count].T, strict=True)
            )
            for shift in range(3)
        )
        assert best > least, best

    return check


def mfcc_row(samples):
    def with_kaldi():
        options = kaldi.MfccOptions()
        frame, mel = options.frame_opts, options.mel_opts
        frame.dither, frame.frame_length_ms, frame.window_type = 0, 20, "hamming"
        mel.num_bins, mel.low_freq, mel.high_freq = 24, 60, 7600
        computer = kaldi.OnlineMfcc(options)
        computer.accept_waveform(RATE, listed)
        return np.array([computer.get_frame(i) for i in range(computer.num_frames_ready)])

    def with_librosa():
        power = librosa.feature.melspectrogram(
            y=librosa.effects.preemphasis(samples), n_fft=512, win_length=320, hop_length=160,
            window="hamming", sr=RATE, n_mels=24, fmin=60, fmax=7600, htk=True, norm=None,
        )  # fmt: skip
        return librosa.feature.mfcc(S=np.log(power + 1e-10), n_mfcc=13).T

    listed = (32768 * samples).tolist()
    peers = {
        "librosa": with_librosa,
        "kaldi-native-fbank": with_kaldi,
        "python_speech_features": lambda: python_speech_features.mfcc(
            samples, RATE, 0.02, 0.01, 13, 24, 512, 60, 7600, winfunc=np.hamming
        ),
    }
    operations = len(samples) / 160 * (2.5 * 512 * 9 + 4 * 257)
    row("MFCC", 2, lambda: mfcc(mel_power(samples, bands=24)), peers, correlated(0.9), operations)


def lpc_row(samples):
    def with_librosa():
        emphasised = np.pad(librosa.effects.preemphasis(samples), 184)
        frames = librosa.util.frame(emphasised, frame_length=368, hop_length=184, axis=0)
        return -librosa.lpc(frames * np.hamming(368).astype("f4"), order=8)[:, 1:]

    def with_praat():
        """Its window is a Gaussian of twice the length that is asked for."""
        return parselmouth.praat.call(sound, "To LPC (autocorrelation)", 8, 0.0115, 0.0115, 77.6)

    def check(ours, theirs):
        if not isinstance(theirs, np.ndarray):
            theirs = -parselmouth.praat.call(theirs, "Down to Matrix (lpc)").values.T
        correlated(0.8)(ours, theirs)

    sound, peers = (
        parselmouth.Sound(samples, RATE),
        {"librosa": with_librosa, "Parselmouth": with_praat},
    )
    row("LPC", 2, lambda: lpc(samples), peers, check)


def pitch_row(samples):
    sound, times = parselmouth.Sound(samples, RATE), np.arange(0, len(samples), 184) / RATE

    def check(ours, theirs):
        if isinstance(theirs, parselmouth.Pitch):
            theirs = np.interp(times, theirs.xs(), theirs.selected_array["frequency"])
        voiced = (ours > 0) & (theirs[: len(ours)] > 0)
        assert np.median(np.abs(ours / theirs[: len(ours)].clip(1) - 1)[voiced]) < 0.02

    peers = {
        "librosa": lambda: librosa.yin(
            samples, fmin=60, fmax=500, sr=RATE, frame_length=640, hop_length=184
        ),
        "Parselmouth": lambda: sound.to_pitch_ac(0.0115, 60, pitch_ceiling=500),
    }
    row("Pitch", 2, lambda: pitch(samples), peers, check, len(times) * 2 * 268 * (640 - 134))


def texture_rows(image):
    def same_patterns(ours, theirs):
        together = np.histogram2d(ours[1:-1, 1:-1].ravel(), theirs[1:-1, 1:-1].ravel(), 59)[0]
        assert together.max(axis=1).sum() > 0.97 * together.sum()  # it rounds ties another way

    peers = {"scikit-image": lambda: local_binary_pattern(image, 8, 1, "nri_uniform")}
    row("LBP, 160x128", 2, lambda: lbp_labels(image), peers, same_patterns)
    (y, x), kernels = np.mgrid[-8:9, -8:9], []
    for length, angle in ((4 * 2 ** (i // 8 / 2), np.pi * (i % 8) / 8) for i in range(40)):
        envelope = np.exp(-2 * (x**2 + y**2) / length**2)
        wave = np.exp(2j * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / length)
        kernel = envelope * (wave - np.average(wave, weights=envelope))
        kernels.append(np.float32([kernel.real, kernel.imag]) / np.float32(np.linalg.norm(kernel)))

    def filtered():
        grey = image.astype("f4")
        return [cv2.magnitude(*(cv2.filter2D(grey, -1, part) for part in each)) for each in kernels]

    def check(ours, theirs):
        assert_allclose(ours, np.dstack(theirs), atol=5e-3)

    operations = image.size * 40 * 17 * 16
    row(
        "Gabor bank, 160x128",
        2,
        lambda: gabor_magnitudes(image),
        {"OpenCV": filtered},
        check,
        operations,
    )


def voice_rows(folder):
    """Two embeddings give no equal numbers, so both must tell the owner from a stranger."""
    (enrolled, *probes), (stranger, *_) = (
        sorted(p.iterdir()) for p in sorted(folder.iterdir())[:2]
    )
    encoder, gallery = VoiceEncoder("cpu", verbose=False), avbio.Gallery(experts="bundled")
    gallery.enroll("owner", enrolled)
    template = encoder.embed_utterance(preprocess_wav(enrolled))

    def ours(file):
        return gallery.verify("owner", file, require="voice").score

    def theirs(file):
        return template @ encoder.embed_utterance(preprocess_wav(file))

    def check(own, peer):
        assert own > ours(stranger)
        assert peer > theirs(stranger)

    speech = np.concatenate([soundfile.read(probe)[0] for probe in probes])
    with tempfile.TemporaryDirectory() as scratch:
        files = [probes[-1], Path(scratch, "3.wav"), Path(scratch, "15.wav")]
        for file in files[1:]:
            soundfile.write(file, speech[: int(file.stem) * RATE], RATE)
        for file in files:
            work = f"Voice verification, {soundfile.info(file).duration:.0f} s of {file.suffix}"
            row(work, 5, partial(ours, file), {"Resemblyzer": partial(theirs, file)}, check)


def cascade_row(grey):
    """The tracker's search of a whole picture."""
    image = cv2.resize(grey, (284, 160), interpolation=cv2.INTER_AREA)
    peer = cv2.CascadeClassifier(cascade_path())

    def same_faces(ours, theirs):
        assert sorted(map(list, ours)) == sorted(np.column_stack(theirs[::-1]).tolist())

    row(
        "Face cascade, 284x160",
        2,
        partial(detect, image, 1.2, 1, 20, 284),
        {"OpenCV": partial(peer.detectMultiScale2, image, 1.2, 1, 0, (20, 20), (284, 284))},
        same_faces,
    )


def main(data):
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    with Reader(data / "talking/webcam/w01.mp4") as reader:
        samples = reader.sound().samples
    with Reader(min((data / "faces/test").glob("*/*"))) as reader:
        image = registered(find_portraits(next(reader.pictures()).grey)[0])
    header()
    for rows in (mfcc_row, lpc_row, pitch_row):
        rows(samples)
    texture_rows(image)
    with Reader(data / "talking/webcam/w01.mp4") as reader:
        cascade_row(next(reader.pictures()).grey)
    voice_rows(data / "voices/test")
