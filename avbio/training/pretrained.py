"""The recipe for the pretrained experts' calibration. It changes none of their networks.

python -m avbio.training.pretrained DATA OUTPUT_FOLDER
"""

import itertools
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from avbio.capture.speech import speech_shortfall
from avbio.core.arrays import Floats, unit_rows
from avbio.core.folders import recordings_below
from avbio.core.parallel.threads import ordered_map
from avbio.identity.camplus import SIZE, CamPlusEmbedder, network_embedding
from avbio.identity.embedders import Embedder, Trait
from avbio.identity.expert import Expert
from avbio.identity.material import Looks, Speech
from avbio.identity.sameness import score_within
from avbio.identity.sface import SFaceEmbedder
from avbio.media import SAMPLE_RATE, Reader
from avbio.simulation import acoustics
from avbio.stats.calibration import Calibration, Thresholds
from avbio.training.transcripts import samples_of

People = Sequence[Floats]  # for each, (files, D) unit vectors
Channel = Callable[[Floats, np.random.Generator], Floats]

_CHANNELS: dict[str, Channel] = {
    "clean": lambda samples, rng: samples,
    "telephone": acoustics.by_telephone,
    "degraded": acoustics.degraded,
    "short": lambda samples, rng: samples[len(samples) // 4 :][: 2 * SAMPLE_RATE],
}
_BANDS = "telephone", "clean"
_FILES, _SECONDS = 4, 6
# Fuller whitening and centring suit the training corpora, at the cost of all others.
_WHITENING, _CENTRING = 0.5, 0.5
# Press photos are as varied as any people can be, so their thresholds aim below low rates.
_PRESS_MARGIN, _TAIL_RATE = 0.1, 0.1
# The cosine that about one impostor in a hundred reaches in the most uniform training groups.
_UNIFORM_COSINES = {"voice": 0.52, "face": 0.44}
_HONEST_REFUSALS = 0.02


def _pairs(enrolled: People, probes: People) -> tuple[Floats, Floats]:
    """Genuine and impostor cosines of each first file with all later ones."""
    cosines = np.einsum(
        "ad,bd->ab", [own[0] for own in enrolled], np.vstack([own[1:] for own in probes])
    )
    owners = np.repeat(np.arange(len(probes)), [len(own) - 1 for own in probes])
    same = np.arange(len(enrolled))[:, None] == owners
    return cosines[same], cosines[~same]


def _expert(
    trait: Trait,
    embedder: Embedder,
    centre: Floats,
    trials: Sequence[tuple[Floats, Floats]],
    margin: float,
) -> Expert:
    genuine, impostor = (np.concatenate(each)[:, None] for each in zip(*trials, strict=True))
    calibration = Calibration.fit(genuine, impostor)
    groups = [calibration(own[:, None]) for _, own in trials]
    bulk, tail = Thresholds.fit(*groups), Thresholds.fit(*groups, margin=margin)
    thresholds = Thresholds(bulk.rates, np.where(bulk.rates > _TAIL_RATE, bulk.scores, tail.scores))
    caution = float(calibration([_UNIFORM_COSINES[trait]])) - thresholds(0.01)
    lowest, no_cohort = thresholds(0.05), np.empty((0, len(centre)), np.float32)
    name = f"{embedder.KIND}-1"
    return Expert(
        trait, name, embedder, centre, no_cohort, calibration, thresholds, lowest, lowest, caution
    )


def _utterances(folder: Path) -> list[Floats]:
    files, length = (
        [samples_of(p) for p in recordings_below(folder)[:_FILES]],
        _SECONDS * SAMPLE_RATE,
    )
    return [each[:length] for each in (files if files[1:] else np.array_split(files[0], 2))]


def _through_channels(folder: Path) -> dict[str, Floats] | None:
    rng, utterances = np.random.default_rng(list(folder.name.encode())), _utterances(folder)
    heard = {
        name: [Speech.of(channel(each, rng)) for each in utterances]
        for name, channel in _CHANNELS.items()
    }
    if any(speech_shortfall(s.speaking, s.rate) for s in itertools.chain(*heard.values())):
        return None
    return {
        name: np.array([network_embedding(speech.without_pauses()) for speech in own])
        for name, own in heard.items()
    }


def voice_expert(training: Sequence[Sequence[Path]], calibration: Sequence[Path]) -> Expert:
    """`training` has a folder for each speaker of each corpus. Impostors are always of the same
    corpus. The `calibration` speakers come back on other days, and only set a few numbers."""
    *corpora, returning = (
        [own for own in ordered_map(_through_channels, folders, None) if own]
        for folders in (*training, calibration)
    )
    rows = [np.vstack([own[c] for c in _CHANNELS if c != "short"]) for k in corpora for own in k]
    values, axes = np.linalg.eigh(np.mean([np.cov(each.T) for each in rows], axis=0))
    projection = ((axes / np.sqrt(1 + _WHITENING * values / values.mean())) @ axes.T).astype("f4")
    centre = _CENTRING * np.mean([each.mean(axis=0) for each in rows], axis=0) @ projection

    def heard(corpus: Sequence[dict[str, Floats]], channel: str) -> People:
        return [unit_rows(own[channel] @ projection - centre) for own in corpus]

    trials = [
        _pairs(heard(corpus, "clean"), heard(corpus, channel))
        for corpus in corpora
        for channel in ("clean", "degraded", "short")
    ]
    trials[0] = np.r_[trials[0][0], _pairs(*[heard(returning, "clean")] * 2)[0]], trials[0][1]
    expert = _expert("voice", CamPlusEmbedder(projection), centre, trials, 1)
    tails = [[np.quantile(_pairs(*[heard(k, c)] * 2)[1], 0.99) for k in corpora] for c in _BANDS]
    excesses = np.subtract(tails[0], tails[1])
    narrow, wide = (np.vstack([own for k in corpora for own in heard(k, c)]) for c in _BANDS)
    both, labels = np.vstack([narrow, wide]), np.arange(2 * len(wide)) < len(narrow)
    axis = np.linalg.solve(both.T @ both + np.eye(SIZE), both.T @ labels)
    expert = replace(expert, narrowband_axis=axis, narrowband_penalty=float(np.mean(excesses)))
    lowest = _lowest_within(expert, [each for k in training for each in k[:100]], calibration)
    return replace(expert, lowest_within=lowest)


def _lowest_within(expert: Expert, others: Sequence[Path], returning: Sequence[Path]) -> float:
    folders = [*others, *returning]

    def score(number: int) -> float:
        rng = np.random.default_rng(number)
        paths = recordings_below(folders[number])[: 1 if folders[number] in returning else _FILES]
        samples = np.concatenate([*map(samples_of, paths)])[: rng.integers(6, 15) * SAMPLE_RATE]
        return score_within(expert, Speech.of([*_CHANNELS.values()][number % 3](samples, rng)))

    scores = np.array(list(ordered_map(score, range(len(folders)), None)))
    return float(np.quantile(scores[np.isfinite(scores)], _HONEST_REFUSALS))


def face_expert(folders: Sequence[Path]) -> Expert:
    embedder = SFaceEmbedder()

    def vectors(folder: Path) -> Floats:
        found = []
        for path in recordings_below(folder):
            with Reader(path) as reader:
                (photo,) = reader.pictures()
            found.append(embedder.of_material(Looks(photo)))
        return np.array([unit_rows(each[0]) for each in found if not isinstance(each, str)])

    people = [own for own in ordered_map(vectors, folders, None) if len(own)]
    genuine, impostor = _pairs(people, people)
    centre = np.zeros(people[0].shape[1], np.float32)
    expert = _expert("face", embedder, centre, [(genuine, impostor)], _PRESS_MARGIN)
    lowest = expert.calibration([np.quantile(genuine, _HONEST_REFUSALS / 2)])
    return replace(expert, lowest_genuine=float(lowest))


if __name__ == "__main__":
    data, output = map(Path, sys.argv[1:])
    face_expert(sorted(data.glob("occasions/faces/calibration/*"))).save(
        output / "face-pretrained.npz"
    )
    voice_expert(
        [sorted(data.glob(f"voices/background/{corpus}*")) for corpus in ("so", "ls")],
        sorted(data.glob("occasions/voices/calibration/*")),
    ).save(output / "voice-pretrained.npz")
