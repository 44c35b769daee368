"""The recipe for the bundled voice expert."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from scipy import signal

from avbio.core.arrays import Floats, unit_rows
from avbio.core.parallel.threads import ordered_map
from avbio.core.progress import Progress, reported
from avbio.features.speaker_inputs import Cepstra, speaker_bands
from avbio.identity.expert import Expert
from avbio.identity.voice import MixtureView, VoiceEmbedder, supervector
from avbio.media import SAMPLE_RATE
from avbio.simulation import acoustics
from avbio.stats import GaussianMixture
from avbio.stats.discriminant import discriminant_axes
from avbio.training.experts import calibrated, require_people, trial_similarities
from avbio.training.fitting import OnStep, one_thread_each, train_together
from avbio.training.speaker_network import SpeakerNetwork, Voice, train_speaker_network

Rng = np.random.Generator

_STEPS = 4500
# Played faster or slower, a voice is another person's: three speakers for the price of one.
_SPEEDS_IN_20THS = (20, 17, 23)
_HELD_OUT_EVERY, _LEAST_HELD_OUT, _HELD_OUT_SINGLES_EVERY = 4, 4, 12
_PIECE_SECONDS, _PIECE_FRAMES = 3, 300
# Unlike mixtures make unlike errors, so three small ones beat one large one.
_VIEWS = ((64, Cepstra(20, 20, True)), (16, Cepstra(24, 24, True)), (32, Cepstra(32, 16, False)))
_BACKGROUND_PIECES, _PRINCIPAL_AXES, _AXES, _RIDGE = 3000, 400, 300, 0.1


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


def _fit_view(voices: Sequence[Voice], components: int, cepstra: Cepstra, seed: int) -> MixtureView:
    pieces = [piece for voice in voices for piece in _pieces(voice)]
    chosen = np.random.default_rng(seed).permutation(len(pieces))[:_BACKGROUND_PIECES]
    background = GaussianMixture(components, n_iterations=20, variance_floor=1e-2, seed=seed)
    background.fit(np.vstack([cepstra(pieces[index])[::4] for index in chosen]), threads=1)
    groups = [
        np.array([supervector(background, cepstra, each) for each in _pieces(voice)])
        for voice in voices
    ]
    mean = np.vstack(groups).mean(axis=0)
    centred = np.vstack(groups) - mean
    # With so few speakers, the weak directions would only be fitted to their accidents.
    principal = np.linalg.eigh(centred.T @ centred)[1][:, -_PRINCIPAL_AXES:]
    axes, spreads = (
        each[..., :_AXES] for each in discriminant_axes([g @ principal for g in groups], _RIDGE)
    )
    view = MixtureView(
        background, cepstra, mean, principal @ axes * np.sqrt(spreads / (spreads + 0.5))
    )
    return MixtureView.from_arrays(view.to_arrays())  # rounded as it will be stored


def _utterances(files: Sequence[Floats]) -> Sequence[Floats]:
    """A speaker's only recording is cut into several."""
    return (
        files
        if len(files) > 1
        else np.array_split(files[0], max(len(files[0]) // (_PIECE_SECONDS * SAMPLE_RATE), 1))
    )


def _centre_and_cohort(embedder: VoiceEmbedder, voices: Sequence[Voice]) -> tuple[Floats, Floats]:
    means = []
    for voice in voices:
        # A channel for each file in turn, or several if there are few files.
        turns = range(1 if len(voice) > 3 else 3)
        takes = [
            file[(number + turn) % len(file)] for number, file in enumerate(voice) for turn in turns
        ]
        means.append(
            np.mean([embedder.of_bands(each.astype(np.float32)) for each in takes], axis=0)
        )
    units = unit_rows(np.array(means))
    return units.mean(axis=0), unit_rows(units - units.mean(axis=0))


def train_voice(
    people: Sequence[Sequence[Floats]],
    steps: int | None,
    seed: int,
    threads: int | None,
    progress: Progress,
) -> Expert:
    """A quarter of the people with several files are kept out of training, to calibrate on.

    They stay out: adding them to the cohort afterwards would move every score.
    """
    several, steps = require_people(people), steps or _STEPS
    held = several[:: min(_HELD_OUT_EVERY, len(several) // _LEAST_HELD_OUT)]
    singles = [i for i in range(len(people)) if i not in several][::_HELD_OUT_SINGLES_EVERY]
    seen = [i for i in range(len(people)) if i not in held + singles]
    work = ordered_map(
        lambda i: _voices(people[i], np.random.default_rng([seed, i])), seen, threads
    )
    voices = [
        voice for own in reported(work, len(seen), "Simulating channels", progress) for voice in own
    ]
    network = SpeakerNetwork(len(voices), seed)
    views: list[MixtureView] = []

    def fit_views(_: object) -> None:
        views.extend(_fit_view(voices, *view, seed) for view in _VIEWS)

    with one_thread_each():
        jobs: list[Callable[[OnStep], None]] = [
            partial(train_speaker_network, network, voices, steps, seed),
            fit_views,
        ]
        train_together(jobs, steps, "Training", threads, progress)
    embedder, rng = VoiceEmbedder(views, network.export()), np.random.default_rng(seed)
    (centre, cohort), trials = _centre_and_cohort(embedder, voices), []
    # Speakers are tried against their own kind: another corpus would be too easy an impostor.
    for group in filter(lambda group: len(group) > 1, (held, singles)):
        heard = ([_channels(each, rng) for each in _utterances(people[i])] for i in group)
        vectors = (
            np.array([[embedder.of_bands(b.astype(np.float32)) for b in file] for file in own])
            for own in heard
        )
        trials.append(
            trial_similarities(
                [unit_rows(each - centre).swapaxes(0, 1) for each in vectors], cohort, rng
            )
        )
    return calibrated("voice", None, embedder, centre, cohort, trials)
