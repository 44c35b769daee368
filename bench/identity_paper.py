"""The twins paper's comparison on simulated twins, with the bundled experts beside it.

    python bench/identity_paper.py ../shared/data

There are no twins in the data. Each simulated pair is two speakers with close voices who share one
person's face images. As in the paper, one recording enrols and the others, cut in three, are
probes.
"""

import argparse
from pathlib import Path

import numpy as np

import avbio
from avbio import metrics
from avbio.media import SAMPLE_RATE, Reader
from avbio.papers.twins import FACE_FEATURES, VOICE_COMPONENTS

UTTERANCES_PER_RECORDING = 4
ENROLLED_PHOTOS = 4


def sound(samples):
    return avbio.Recording(samples=samples, sample_rate=SAMPLE_RATE)


def recordings(folder):
    """The enrolment recording, and the probes."""
    parts = []
    for path in sorted(folder.iterdir()):
        with Reader(path) as reader:
            parts.append(reader.sound().samples)
    first, *rest = (
        np.concatenate(parts[i : i + UTTERANCES_PER_RECORDING])
        for i in range(0, len(parts), UTTERANCES_PER_RECORDING)
    )
    return sound(first), [sound(third) for whole in rest for third in np.array_split(whole, 3)]


def closest_pairs(voices):
    """The speakers in an order that puts the closest voices, by the bundled expert, side by
    side."""
    gallery, left, order = avbio.Gallery(experts="bundled"), set(range(len(voices))), []
    for number, (enrolled, _) in enumerate(voices):
        gallery.enroll(str(number), enrolled)
    likeness = {
        (a, int(result.name)): result.score
        for a, (enrolled, _) in enumerate(voices)
        for result in gallery.identify(enrolled, require="voice")
    }
    for a, b in sorted(likeness, key=likeness.get, reverse=True):
        if a != b and {a, b} <= left:
            order += [voices[a], voices[b]]
            left -= {a, b}
    return order


def twins(speakers, faces):
    """For each person: their enrolment sound and photos, and their (sound, photo) probes."""
    voices, people = closest_pairs([recordings(folder) for folder in speakers]), []
    for number, (enrolled, probes) in enumerate(voices):
        photos = sorted(faces[number // 2].iterdir())
        people.append(
            (
                enrolled,
                photos[:ENROLLED_PHOTOS],
                list(zip(probes, photos[ENROLLED_PHOTOS:], strict=True)),
            )
        )
    return people


def paper_scores(people, background):
    """(probes, people) for each feature. A voice is scored against the claimed person's twin."""
    probes = [probe for *_, own in people for probe in own]
    twin = np.arange(len(people)) ^ 1
    scores = {}
    for feature in VOICE_COMPONENTS:
        system = avbio.PaperVoice(feature)
        for number, (enrolled, *_) in enumerate(people):
            system.enroll(str(number), enrolled)
        table = np.array([list(system.log_likelihoods(heard).values()) for heard, _ in probes])
        scores[feature] = table - table[:, twin]
    for feature in FACE_FEATURES:
        system = avbio.PaperFace(feature).fit([sorted(folder.iterdir()) for folder in background])
        for number, (_, photos, _) in enumerate(people):
            system.enroll(str(number), photos)
        scores[feature] = -np.array([list(system.distances(seen).values()) for _, seen in probes])
    return scores


def bundled_scores(people):
    """For voice alone and with the face: (probes, people) scores, and which were accepted."""
    gallery, found = avbio.Gallery(experts="bundled"), {}
    for number, (enrolled, photos, _) in enumerate(people):
        gallery.enroll(str(number), [enrolled, *photos], twin=str(number ^ 1))
    for name, require in (
        ("Bundled, voice alone", ["voice"]),
        ("Bundled, voice and face", ["voice", "face"]),
    ):
        table, accepted = [], []
        for owner, (*_, probes) in enumerate(people):
            for heard, seen in probes:
                results = {
                    int(r.name): r for r in gallery.identify(seen, audio=heard, require=require)
                }
                table.append(
                    [
                        results[n].score if results[n].score is not None else -np.inf
                        for n in range(len(people))
                    ]
                )
                accepted.append(
                    [
                        bool(gallery.verify(str(n), seen, audio=heard, require=require))
                        for n in (owner, owner ^ 1)
                    ]
                )
        found[name] = np.array(table), np.mean(accepted, axis=0)
    return found


def rates(table):
    owners = np.arange(len(table)) // (len(table) // table.shape[1])
    return metrics.twin_equal_error_rates(table, owners, np.arange(table.shape[1]) ^ 1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    background = sorted((data / "faces/background").iterdir())
    people = twins(
        sorted((data / "voices/test").iterdir()), sorted((data / "faces/test").iterdir())
    )
    scores = paper_scores(people, background)
    # The fusion's scales and weight come from other people.
    other = paper_scores(
        twins(sorted((data / "voices/background").glob("so*"))[:20], background[:10]),
        background[10:],
    )
    fusions = [
        avbio.WeightedSum(other["gabor"].ravel(), other["mfcc"].ravel(), w)
        for w in (0.415, *np.arange(0, 1, 0.05))
    ]
    fitted = min(fusions, key=lambda fusion: sum(rates(fusion(other["gabor"], other["mfcc"]))))
    for fusion, source in ((fusions[0], "the paper's"), (fitted, "fitted")):
        scores[f"gabor and mfcc, {source} weight {fusion.face_weight:.3g}"] = fusion(
            scores["gabor"], scores["mfcc"]
        )
    print(f"{len(people)} people, {len(scores['mfcc'])} probes\n")
    print(
        "| System | Twin-EER | General-EER | Owners accepted | Twins accepted |\n"
        + "|---" * 5
        + "|"
    )
    rows = {name: (table, ()) for name, table in scores.items()} | bundled_scores(people)
    for name, (table, accepted) in rows.items():
        cells = [f"{100 * rate:.1f}%" for rate in (*rates(table), *accepted)]
        print(f"| {name} | {' | '.join([*cells, '', ''][:4])} |")
