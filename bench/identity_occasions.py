"""The twins paper's systems beside avbio's, on people who come back for another interview.

    python bench/identity_occasions.py ../shared/data

The first interview's sound and face enrol, and each later one claims everyone. There are no twins,
so the paper's voice score is a ratio against the mean of everyone's models.
"""

import argparse
from contextlib import suppress
from pathlib import Path

import numpy as np

import avbio
from avbio import metrics


def people_in(voices, faces):
    pairs = zip(sorted(voices.iterdir()), sorted(faces.iterdir()), strict=False)
    return [[*zip(sorted(v.iterdir()), sorted(f.iterdir()), strict=False)] for v, f in pairs]


def table(people, enrol, scores):
    """(probes, people), with -inf where a system cannot enrol or judge."""
    probes = [probe for own in people for probe in own[1:]]
    found = np.full((len(probes), len(people)), -np.inf)
    for number, own in enumerate(people):
        with suppress(avbio.EnrolmentError, avbio.UndecidedError):
            enrol(str(number), *own[0])
    for row, probe in zip(found, probes, strict=True):
        with suppress(avbio.UndecidedError):
            for name, score in scores(*probe).items():
                row[int(name)] = -np.inf if score is None else score
    return found


def paper_tables(people, background):
    voice, face = avbio.PaperVoice("mfcc"), avbio.PaperFace("gabor").fit(background)

    def ratios(heard, _):
        each = voice.log_likelihoods(heard)
        return {name: value - np.mean([*each.values()]) for name, value in each.items()}

    def nearness(_, seen):
        return {name: -distance for name, distance in face.distances(seen).items()}

    return (
        table(people, lambda name, heard, _: voice.enroll(name, heard), ratios),
        table(people, lambda name, _, seen: face.enroll(name, seen), nearness),
    )


def gallery_table(people, experts, traits):
    gallery = avbio.Gallery(experts=experts)

    def enrol(name, *files):
        gallery.enroll(
            name, [f for f, t in zip(files, ("voice", "face"), strict=True) if t in traits]
        )

    def scores(heard, seen):
        return {r.name: r.score for r in gallery.identify(seen, audio=heard, require=traits)}

    return table(people, enrol, scores)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    people = people_in(data / "occasions/voices/test", data / "occasions/voices/test-faces")
    others = people_in(data / "occasions/voices/calibration", data / "occasions/faces/calibration")
    background = [sorted(each.iterdir()) for each in sorted(data.glob("faces/background/*"))]
    voices, faces = paper_tables(people, background)
    scales = [each[np.isfinite(each)] for each in paper_tables(others, background)[::-1]]
    both, fused = np.isfinite(voices + faces), np.full(voices.shape, -np.inf)
    fused[both] = avbio.WeightedSum(*scales)(faces[both], voices[both])
    rows = {"The paper's: MFCC, Gabor, and its weight of 0.415": [voices, faces, fused]}
    for experts in ("bundled", "pretrained"):
        kinds = ["voice"], ["face"], ["voice", "face"]
        rows[experts.capitalize()] = [gallery_table(people, experts, traits) for traits in kinds]
    owners = np.repeat(np.arange(len(people)), [len(own) - 1 for own in people])
    same = owners[:, None] == np.arange(len(people))
    print(f"{same.sum()} owner and {(~same).sum()} impostor trials\n")
    print("| EER | Voice | Face | Both |\n|---|---|---|---|")
    for name, tables in rows.items():
        cells = (
            f"{100 * metrics.equal_error_rate(each[same], each[~same]):.1f}%" for each in tables
        )
        print(f"| {name} | {' | '.join(cells)} |")
