"""The recipe for the bundled voice expert."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy import signal

from avbio.arrays import Floats, unit_rows
from avbio.features.speaker_inputs import speaker_bands, speaker_cepstra
from avbio.identity.expert import Expert
from avbio.identity.voice import VoiceEmbedder, supervector
from avbio.media import SAMPLE_RATE
from avbio.models import GaussianMixture
from avbio.models.discriminant import discriminant_axes
from avbio.threads import ordered_map
from avbio.training import acoustics
from avbio.training.corpus import Progress, reported
from avbio.training.experts import calibrated, require_people, trial_similarities
from avbio.training.fitting import one_thread_each, train_together
from avbio.training.speaker_network import SpeakerNetwork, Voice, train_speaker_network

Rng = np.random.Generator

_STEPS, _NETWORKS = 4500, 2
# Played faster or slower, a voice is another person's: three speakers for the price of one.
_SPEEDS_IN_20THS = (20, 17, 23)
_HELD_OUT_EVERY, _LEAST_HELD_OUT, _HELD_OUT_SINGLES_EVERY = 4, 4, 12
_PIECE_SECONDS, _PIECE_FRAMES = 3, 300
_COMPONENTS, _BACKGROUND_PIECES, _AXES, _RIDGE = 32, 3000, 160, 0.1
_MIXTURE_SHARE = 0.55


def _channels(samples: Floats, rng: Rng) -> list[Floats]:
    """Bands of the speech as it is, down a narrow line, and twice in a room."""
    line = acoustics.band_limited(
        acoustics.mixed(samples, acoustics.noise(len(samples), rng), rng.uniform(15, 50)), rng
    )
    heard = samples, line, acoustics.degraded(samples, rng), acoustics.degraded(samples, rng)
    return [speaker_bands(each).astype(np.float16) for each in heard]


def _voices(files: Sequence[Floats], rng: Rng) -> list[Voice]:
    speeds = (
        [signal.resample_poly(each, speed, 20).astype(np.float32) for each in files]
        for speed in _SPEEDS_IN_20THS
    )
    return [[_channels(each, rng) for each in resampled] for resampled in speeds]


def _pieces(voice: Voice) -> list[Floats]:
    takes = (bands for file in voice for bands in file)
    return [
        piece
        for bands in takes
        for piece in np.array_split(bands, max(len(bands) // _PIECE_FRAMES, 1))
    ]


def _fit_mixture(
    voices: Sequence[Voice], rng: Rng, threads: int | None
) -> tuple[GaussianMixture, Floats, Floats]:
    """The background mixture, and the mean and discriminant axes of its supervectors."""
    pieces = [piece for voice in voices for piece in _pieces(voice)]
    frames = np.vstack(
        [speaker_cepstra(pieces[i])[::4] for i in rng.permutation(len(pieces))[:_BACKGROUND_PIECES]]
    )
    background = GaussianMixture(
        _COMPONENTS, n_iterations=20, variance_floor=1e-2, seed=int(rng.integers(1 << 31))
    )
    background.fit(frames, threads=threads)
    groups = [
        np.array([supervector(background, piece) for piece in _pieces(voice)]) for voice in voices
    ]
    axes, spreads = (each[..., :_AXES] for each in discriminant_axes(groups, _RIDGE))
    mean = np.mean([group.mean(axis=0) for group in groups], axis=0)
    return background, mean, (axes * np.sqrt(spreads / (spreads + 0.5))).astype(np.float32)


def _utterances(files: Sequence[Floats]) -> Sequence[Floats]:
    """A speaker's only recording is cut into several."""
    return (
        files
        if len(files) > 1
        else np.array_split(files[0], max(len(files[0]) // (_PIECE_SECONDS * SAMPLE_RATE), 1))
    )


def train_voice(
    people: Sequence[Sequence[Floats]],
    steps: int | None,
    seed: int,
    threads: int | None,
    progress: Progress,
) -> Expert:
    """A quarter of the people with several files are kept out of training, to calibrate on."""
    several, steps = require_people(people), steps or _STEPS
    held = several[:: min(_HELD_OUT_EVERY, len(several) // _LEAST_HELD_OUT)]
    singles = [index for index in range(len(people)) if index not in several][
        ::_HELD_OUT_SINGLES_EVERY
    ]
    training = [index for index in range(len(people)) if index not in held + singles]
    work = ordered_map(
        lambda i: _voices(people[i], np.random.default_rng([seed, i])), training, threads
    )
    voices = [
        voice
        for own in reported(work, len(training), "Simulating channels", progress)
        for voice in own
    ]
    rng, networks = (
        np.random.default_rng(seed),
        [SpeakerNetwork(len(voices), seed + n) for n in range(_NETWORKS)],
    )
    with one_thread_each():
        jobs = [
            partial(train_speaker_network, each, voices, steps, seed + n)
            for n, each in enumerate(networks)
        ]
        train_together(jobs, steps * _NETWORKS, "Training the networks", threads, progress)
    embedder = VoiceEmbedder(
        [each.export() for each in networks], *_fit_mixture(voices, rng, threads), _MIXTURE_SHARE
    )

    def mean_of(voice: Voice) -> Floats:
        takes = [
            file[(number + take) % len(file)]
            for number, file in enumerate(voice)
            for take in range(1 if len(voice) > 3 else 3)
        ]
        return unit_rows(
            np.mean([embedder.of_bands(each.astype(np.float32)) for each in takes], axis=0)
        )

    means = np.array(
        list(reported(ordered_map(mean_of, voices, threads), len(voices), "Calibrating", progress))
    )
    centre = means.mean(axis=0)
    cohort, trials = unit_rows(means - centre), []
    # Speakers are tried against their own kind: another corpus would be too easy an impostor.
    for group in filter(lambda group: len(group) > 1, (held, singles)):
        heard = [[_channels(each, rng) for each in _utterances(people[index])] for index in group]
        vectors = [
            np.array([[embedder.of_bands(b.astype(np.float32)) for b in file] for file in own])
            for own in heard
        ]
        trials.append(
            trial_similarities(
                [unit_rows(each - centre).swapaxes(0, 1) for each in vectors], cohort, rng
            )
        )
    return calibrated("voice", None, embedder, centre, cohort, trials)
