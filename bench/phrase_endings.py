"""Whether a session waits for the end of a phrase, on real runs of digits.

    python bench/phrase_endings.py ../shared/data/words/test

Two runs by one speaker make a phrase, most often of eight digits. It is heard as it was said, and
with a pause of a second put in at its quietest late moment.
The picture plays no part in when a session stops.
"""

import argparse
import csv
import itertools
from pathlib import Path

import numpy as np

from avbio.core.arrays import moving_average
from avbio.media import SAMPLE_RATE, Reader
from avbio.phrases.listening import listen_for
from avbio.streaming.hearing import Heard
from avbio.streaming.stopping import Answer


def stop(samples, words):
    """The seconds after its last speech at which it ends, and whether the phrase is in there."""
    listener, whole = listen_for(words, None), Heard.of(samples)
    rule, quiet = Answer(listener, len(words.split())), np.zeros(5 * SAMPLE_RATE, "f4")
    padded = np.r_[samples, quiet]
    for end in np.arange(0.4, len(padded) / SAMPLE_RATE, 0.4):
        if rule.due(Heard.of(heard := padded[: round(end * SAMPLE_RATE)])):
            break
    late = end - (whole.seconds - whole.pause_seconds)
    return late, listener.find(heard) is not None, listener.find(samples) is not None


def hesitant(samples):
    spoken = np.flatnonzero(np.abs(samples) > 0.1 * np.abs(samples).max())
    first, last = (int(np.interp(share, [0, 1], spoken[[0, -1]])) for share in (0.7, 0.9))
    place = first + moving_average(np.square(samples), 401)[first:last].argmin()
    return np.insert(samples, place, np.zeros(SAMPLE_RATE))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    folder, said = parser.parse_args().folder, []
    with open(folder / "words.tsv") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            with Reader(folder / row["file"]) as reader:
                said.append((Path(row["file"]).parent, reader.sound().samples, row["words"]))
    runs = [
        (np.r_[first[1], second[1]], f"{first[2]} {second[2]}")
        for first, second in itertools.pairwise(said)
        if first[0] == second[0]
    ]
    print("| Reading | Phrases | Pass whole | Pass as stopped | Cut off | Median wait | Over 2 s |")
    print("|---" * 7 + "|")
    for name, change in (("As said", lambda samples: samples), ("With a pause", hesitant)):
        late, passes, whole = np.transpose([stop(change(each), words) for each, words in runs])
        counts = " | ".join(f"{np.sum(n):.0f}" for n in (len(late), whole, passes, late < -0.2))
        print(f"| {name} | {counts} | {np.median(late):.1f} s | {np.sum(late > 2)} |")
