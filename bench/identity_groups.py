"""The false-accept rate among people who are alike, in galleries of 1, 2, 10 and 50.

    python bench/identity_groups.py ../shared/data [--experts bundled]

Each person's first recording enrols. Impostors are of the same group, and are not enrolled.
"""

import argparse
from pathlib import Path

import numpy as np

import avbio
from avbio.core.parallel.threads import ordered_map
from avbio.identity.decision import Decision
from avbio.identity.expert import own_expert
from avbio.identity.roster import Roster
from avbio.identity.samples import Probe, observe_traits, take_sample
from avbio.media import SAMPLE_RATE, Reader
from avbio.simulation import acoustics

SIZES = 1, 2, 10, 50


def speech(paths, telephone):
    parts = []
    for path in paths:
        with Reader(path, threads=1) as reader:
            parts.append(reader.sound().samples)
    samples = np.concatenate(parts)
    if telephone:
        samples = acoustics.by_telephone(samples, np.random.default_rng(len(samples)))
    return avbio.Recording(samples=0.5 * samples / np.abs(samples).max(), sample_rate=SAMPLE_RATE)


def voices(folders, telephone=False):
    """Short files are joined in twos, if there are enough."""
    for files in (sorted(folder.iterdir())[:8] for folder in sorted(folders)):
        step = 2 if len(files) > 3 else 1
        yield [speech(files[at : at + step], telephone) for at in range(0, len(files), step)]


def first_files(folders):
    return (sorted(folder.iterdir())[:3] for folder in sorted(folders))


def groups(data):
    yield (
        "Varied voices, across occasions",
        "voice",
        first_files(data.glob("occasions/voices/test/*")),
    )
    for channel, telephone in (("", False), (", by telephone", True)):
        yield (
            f"Voices of one corpus{channel}",
            "voice",
            voices(data.glob("voices/test/*"), telephone),
        )
        yield f"AN4 voices{channel}", "voice", voices(data.glob("words/*/an4-*"), telephone)
    for name, pattern in (("Javanese", "javanese/*"), ("GRID", "grid/s*")):
        yield f"{name} voices", "voice", voices(data.glob(f"talking/open/{pattern}"))
        yield f"{name} faces", "face", first_files(data.glob(f"talking/open/{pattern}"))
    yield "Webcam faces", "face", ([path] for path in sorted(data.glob("talking/webcam/*"))[:-1])


def embedded(sources, expert):
    seen = (observe_traits(source, [expert.trait], [expert], threads=1) for source in sources)
    probes = (Probe.of(take_sample(each, [expert.trait]), {0: expert}) for each in seen)
    return [probe for probe in probes if probe.vectors]


def rates(people, expert, size):
    """Over random galleries, by the code that decides for `Gallery.verify`."""
    rng, outcomes = np.random.default_rng(0), {True: [], False: []}
    for _ in range(max(300 // size, 6)):
        order = rng.permutation(len(people))
        enrolled = order[:size].tolist()
        templates = expert.templates(np.array([people[each][0].vectors[0] for each in enrolled]))
        roster = Roster(enrolled, {0: templates}, np.zeros(size, bool), np.empty((0, 2), int))
        for person in order[: size + 10]:
            for probe in people[person][person in enrolled :][-2:]:
                result_of = Decision(roster, probe, {0: expert}, (), 0.01).result_of
                rows = [enrolled.index(person)] if person in enrolled else range(size)
                outcomes[person in enrolled] += [bool(result_of(row)) for row in rows]
    refused = f"{100 - 100 * np.mean(outcomes[True]):.0f}%" if outcomes[True] else "-"
    return f"{100 * np.mean(outcomes[False]):.1f}%, {refused}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--experts", default="pretrained")
    options = parser.parse_args()
    print(f"| Group | People | Recordings | {' | '.join(map(str, SIZES))} |\n{'|---' * 7}|")
    for name, trait, sources in groups(options.data):
        expert = own_expert(trait, options.experts)
        found = ordered_map(lambda own, expert=expert: embedded(own, expert), list(sources), None)
        people = [own for own in found if own]
        # A group that is too small fills the gallery but for one impostor.
        sizes = [min(size, len(people) - 1) for size in SIZES]
        cells = {size: rates(people, expert, size) for size in set(sizes)}
        counts = f"{len(people)} | {sum(map(len, people))}"
        print(f"| {name} | {counts} | {' | '.join(cells[size] for size in sizes)} |", flush=True)
