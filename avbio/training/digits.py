"""The recipe for the digit recogniser: CTC over digits and other words, with letters as a second
task, so that every sentence teaches the accent that it is spoken in."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from avbio.core.arrays import Floats
from avbio.core.opencv import cv2
from avbio.core.parallel.threads import ordered_map
from avbio.core.progress import Progress, reported
from avbio.features.encoder_inputs import MEL_BANDS, relative_mel_power, voice_bands
from avbio.media import SAMPLE_RATE
from avbio.phrases.digits import BLANK, N_COLUMNS, OTHER_WORD
from avbio.simulation import acoustics
from avbio.training.fitting import (
    exported,
    fast_precision,
    minimise,
    one_thread_each,
    seeded,
)
from avbio.training.networks import SoundLabeller
from avbio.training.transcripts import Utterance
from avbio.weights.network import Network

DEFAULT_STEPS = 12_000
_CHANNELS, _WIDTH, _KERNELS = 24, 144, [5, 7, 7, 9, 9, 9, 9]
_LEARNING_RATE, _WEIGHT_DECAY = 3e-3, 0.1
_BATCH_FRAMES, _STEPS_A_TAKE = 6400, 0.5
_LEAST_TAKE_SECONDS = 2.5
# This share of the takes is of utterances that are mostly digits, with every speaker of them alike.
_DIGIT_SHARE = 0.45
_LETTER_WEIGHT = 0.5


@dataclass(frozen=True, eq=False)
class _Take:
    bands: Floats
    words: list[str]


def _shares(utterances: Sequence[Utterance], digits: Mapping[str, int]) -> Floats:
    is_run = np.array([2 * sum(w in digits for w in u.words) > len(u.words) for u in utterances])
    runs = Counter(each.speaker for each, flag in zip(utterances, is_run, strict=True) if flag)
    of_runs = is_run / np.array([max(runs[each.speaker], 1) ** 0.8 for each in utterances])
    shares: Floats = _DIGIT_SHARE * of_runs / of_runs.sum() + (1 - _DIGIT_SHARE) / len(utterances)
    return shares


def _take(first: Utterance, others: Sequence[Utterance], rng: np.random.Generator) -> _Take:
    """One speaker's utterances in a row, at another size of speaker and in a random room."""
    parts = [first]
    while sum(len(each.samples) for each in parts) < _LEAST_TAKE_SECONDS * SAMPLE_RATE:
        parts.insert(int(rng.integers(len(parts) + 1)), others[int(rng.integers(len(others)))])
    pause = rng.choice([0.02, 0.2, 0.6]) * SAMPLE_RATE
    padded = [
        np.pad(acoustics.unit(each.samples), rng.integers(pause, size=2)) * rng.uniform(0.7, 1)
        for each in parts
    ]
    sound = acoustics.at_speed(np.concatenate(padded), float(np.exp(rng.uniform(-0.16, 0.24))))
    if rng.random() < 0.75:
        sound = acoustics.degraded(sound, rng)
    else:
        sound = acoustics.mixed(sound, acoustics.noise(len(sound), rng), rng.uniform(25, 70))
    bands = voice_bands(relative_mel_power(sound)).astype(np.float16)
    return _Take(bands, [word for each in parts for word in each.words])


def _varied(bands: Floats, frames: int, rng: np.random.Generator) -> Floats:
    """At an uneven pace, with its resonances moved, and with bands and moments lost."""

    def bent(count: int, knots: int, spread: float) -> Floats:
        bends = np.interp(np.arange(count), np.linspace(0, count, knots), rng.normal(size=knots))
        return np.exp(spread * bends).cumsum()

    pace, heights = bent(frames, frames // 30 + 2, 0.2), bent(MEL_BANDS, 4, 0.12)
    times = pace / pace[-1] * (len(bands) - 1)
    heights *= rng.uniform(0.92, 1.06) * MEL_BANDS / heights[-1]
    across, down = np.meshgrid((heights - 1).astype(np.float32), times.astype(np.float32))
    varied: Any = cv2.remap(
        bands.astype(np.float32), across, down, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )
    varied *= np.float32(rng.uniform(0.8, 1.2))
    for first in rng.integers(MEL_BANDS, size=2):
        varied[:, first : first + rng.integers(7)] = 0
    for first in rng.integers(frames, size=frames // 80):
        varied[first : first + rng.integers(9)] = 0
    return np.asarray(varied)


def _ctc(logits: Tensor, labels: Sequence[Sequence[int]], blank: int) -> Tensor:
    """Per step, for rows of one length."""
    return functional.ctc_loss(
        logits.float().log_softmax(2).transpose(0, 1),
        torch.tensor([label for row in labels for label in row]),
        torch.full([len(labels)], logits.shape[1]),
        torch.tensor([len(row) for row in labels]),
        blank,
        "sum",
        zero_infinity=True,
    ) / (logits.shape[0] * logits.shape[1])


def train_digit_network(
    utterances: Sequence[Utterance],
    digits: Mapping[str, int],
    steps: int,
    seed: int,
    threads: int | None,
    progress: Progress,
) -> Network:
    """`digits` has the value of each word that is one."""
    rng, by_speaker = np.random.default_rng(seed), defaultdict(list)
    for each in utterances:
        by_speaker[each.speaker].append(each)
    count = max(int(steps / _STEPS_A_TAKE), 32)
    chosen = rng.choice(len(utterances), count, p=_shares(utterances, digits))

    def made(number: int) -> _Take:
        first = utterances[chosen[number]]
        return _take(first, by_speaker[first.speaker], np.random.default_rng([seed, number]))

    simulated = reported(ordered_map(made, range(count), threads), count, "Simulating", progress)
    takes = sorted(simulated, key=lambda take: len(take.bands))
    letters = {c: n for n, c in enumerate(sorted({*"".join(w for t in takes for w in t.words)}), 1)}
    with seeded(seed):
        network = SoundLabeller(_CHANNELS, _WIDTH, _KERNELS, N_COLUMNS)
        speller = nn.Linear(_WIDTH, len(letters) + 1)

    def loss() -> Tensor:
        """A batch's takes are stretched to one length, which is near their own."""
        middle = rng.integers(count)
        frames = 32 * max(round(len(takes[middle].bands) * rng.uniform(0.85, 1.3) / 32), 1)
        near = middle + rng.integers(-count // 12, count // 12, max(_BATCH_FRAMES // frames, 2))
        batch = [takes[count - 1 - abs(count - 1 - abs(each))] for each in near]
        bands = torch.from_numpy(np.array([_varied(each.bands, frames, rng) for each in batch]))
        with fast_precision():
            hidden = network.hidden(bands)
            words, spelled = network.head(hidden), speller(hidden)
        said = [[digits.get(word, OTHER_WORD) for word in each.words] for each in batch]
        written = [[letters[letter] for letter in "".join(each.words)] for each in batch]
        return _ctc(words, said, BLANK) + _LETTER_WEIGHT * _ctc(spelled, written, 0)

    both, done = nn.ModuleList([network, speller]), itertools.count(1)

    def on_step() -> None:
        progress("Training", next(done), steps)

    with one_thread_each():
        minimise(loss, both, steps, _LEARNING_RATE, _WEIGHT_DECAY, on_step)
    return exported(network, torch.rand(1, 200, MEL_BANDS))
