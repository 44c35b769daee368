"""The recipe for the phonetic encoder: a small network that learns, from degraded speech, what the
middle layers of wav2vec2 make of the clean speech. It needs the `phrase` extra.

python -m avbio.training.phonetics OUTPUT.onnx VOICES...
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from avbio.core.arrays import Floats, interpolate_rows
from avbio.core.folders import files_by_person
from avbio.core.parallel.threads import ordered_map
from avbio.features.encoder_inputs import (
    MEL_BANDS,
    VOICE_CONTEXT,
    relative_mel_power,
    voice_bands,
)
from avbio.media import SAMPLE_RATE
from avbio.phrases.wav2vec import DEFAULT_RECOGNISER, model_folder
from avbio.simulation import acoustics
from avbio.training.augmentation import Augmenter
from avbio.training.fitting import exported, fast_precision, one_thread_each, seeded
from avbio.training.networks import PHONETIC_WIDTH, PhoneticEncoder
from avbio.training.optimiser import descend_for
from avbio.training.transcripts import samples_of
from avbio.weights.network import Network

_PIECE = 6 * SAMPLE_RATE
_PIECES_A_SPEAKER, _TAKES = 3, 6
_LAYERS = (4, 7)  # earlier ones tell the speaker, and later ones the spelling
_DIMENSIONS = 96
_STEPS, _BATCH, _OUTPUTS = 7000, 32, 64


def _pieces(folders: Sequence[str]) -> Floats:
    """A few equally long pieces of each speaker's recordings, end to end."""
    sounds: dict[tuple[str, str], list[Floats]] = {}
    for folder in folders:
        for person, path in files_by_person(folder):
            own = sounds.setdefault((folder, person), [])
            if sum(map(len, own)) < _PIECES_A_SPEAKER * _PIECE:
                own.append(acoustics.unit(samples_of(path)))
    joined = (np.concatenate(own)[: _PIECES_A_SPEAKER * _PIECE] for own in sounds.values())
    return np.vstack([each[: len(each) // _PIECE * _PIECE].reshape(-1, _PIECE) for each in joined])


def _targets(pieces: Floats) -> Floats:
    """(pieces, steps at VOICE_RATE, _DIMENSIONS): the teacher's main axes, partly whitened."""
    from transformers import Wav2Vec2Model

    teacher: Any = Wav2Vec2Model.from_pretrained(model_folder(DEFAULT_RECOGNISER))
    teacher.encoder.layers = teacher.encoder.layers[: max(_LAYERS)]

    def states(piece: Floats) -> Floats:
        centred = torch.from_numpy(np.pad(piece, 200))[None]  # on each step, as mel frames are
        with torch.inference_mode(), fast_precision():
            layers = teacher(centred, output_hidden_states=True).hidden_states
        mean = torch.stack([layers[each][0].float() for each in _LAYERS]).mean(0)
        return np.asarray((mean - mean.mean(0)).half())

    rows = np.array(list(ordered_map(states, [*pieces])))
    sample = rows[:, ::10].reshape(-1, rows.shape[2]).astype(np.float32)
    variances, axes = (each[..., -_DIMENSIONS:] for each in np.linalg.eigh(np.cov(sample.T)))
    projection = (axes / variances**0.25 / np.sqrt(variances).mean() ** 0.5).astype(np.float32)
    return np.array([each @ projection for each in rows])


def train_phonetic_encoder(pieces: Floats, targets: Floats, steps: int = _STEPS) -> Network:
    def takes(index: int) -> Floats:
        rng = np.random.default_rng(index)
        sounds = [pieces[index], *(acoustics.degraded(pieces[index], rng) for _ in range(_TAKES))]
        return np.array([voice_bands(relative_mel_power(each)) for each in sounds], np.float16)

    bands, rng = list(ordered_map(takes, range(len(pieces)))), np.random.default_rng(0)
    augmenter, frames = Augmenter(rng), np.arange(bands[0].shape[1]) * 1.0
    with seeded(0):
        network, head = PhoneticEncoder(), nn.Conv1d(PHONETIC_WIDTH, targets.shape[2], 1)

    def example(index: int) -> tuple[Floats, Floats]:
        moments = np.arange(2 * (_OUTPUTS + VOICE_CONTEXT) - 1) * np.exp(rng.normal(0.05, 0.13))
        moments += rng.random() * (frames[-1] - moments[-1])
        return (
            interpolate_rows(bands[index][rng.integers(_TAKES + 1)], frames, moments),
            interpolate_rows(targets[index], frames[::2], moments[VOICE_CONTEXT:-VOICE_CONTEXT:2]),
        )

    def loss() -> Tensor:
        examples = map(example, rng.integers(len(pieces), size=_BATCH))
        heard, wanted = (torch.from_numpy(np.array(each)) for each in zip(*examples, strict=True))
        varied = augmenter.voice(heard)
        with fast_precision():
            outputs = head(network(varied))
        return functional.smooth_l1_loss(outputs.float().mT, wanted)

    descend_for(steps, loss, nn.ModuleList([network, head]), 4e-3, 0.1)
    return exported(network, torch.rand(1, 64, MEL_BANDS))


if __name__ == "__main__":
    speech = _pieces(sys.argv[2:])
    with one_thread_each():
        Path(sys.argv[1]).write_bytes(train_phonetic_encoder(speech, _targets(speech)).graph)
