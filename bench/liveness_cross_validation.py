"""Run the default recipe, and print its rates on the speakers that each fold left out.

    python bench/liveness_cross_validation.py ../shared/data/talking/open [--save MODEL]

The fusion and the threshold are fitted on the first two tables' trials; the encoders never saw
their speakers.
"""

import argparse
import itertools
from collections import defaultdict

import numpy as np

from avbio import metrics
from avbio.capture.observation import Observation
from avbio.cli.printing import progress_bars
from avbio.liveness.learned import LearnedModel
from avbio.stats.calibration import Calibration
from avbio.training.corpus import read_clips
from avbio.training.learned import ATTACKS, TRIAL_SECONDS, train_learned

# Which attack's measurements, and which of their columns.
PARTS = {
    "Correlation": ("dub", [0]),
    "Coupled HMM": ("dub", [1]),
    "Correlation and coupled HMM": ("dub", [0, 1]),
    "Articulation network": ("puppet", [0]),
    "Articulation measures": ("puppet", slice(1, None)),
    "Articulation network and measures": ("puppet", slice(None)),
}


def share(flags):
    return f"{100 * np.mean(flags):.1f}% of {len(flags)}"


def print_rates(training):
    fusion = training.model.fusion
    threshold = training.model.threshold(0.01)
    kinds = ("genuine", *ATTACKS)
    print("| Seconds |", " | ".join(kinds), "| EER against dubs |\n|" + "---|" * (len(kinds) + 2))
    for seconds in TRIAL_SECONDS:
        scores = [
            fusion.combine(fusion.margins(training.measurements[seconds, kind])) for kind in kinds
        ]
        cells = " | ".join(share(each >= threshold) for each in scores)
        print(f"| {seconds} | {cells} | {100 * metrics.equal_error_rate(*scores[:2]):.1f}% |")


def print_parts(training, seconds=3):
    print(f"\n| Evidence, at {seconds} s | EER against dubs | EER against puppets |\n|---|---|---|")
    for name, (attack, columns) in PARTS.items():
        rates = []
        for kind in ("dub", "puppet"):
            classes = [
                training.measurements[seconds, k][attack][:, columns] for k in ("genuine", kind)
            ]
            rates.append(metrics.equal_error_rate(*map(Calibration.fit(*classes), classes)))
        print(f"| {name} | {100 * rates[0]:.1f}% | {100 * rates[1]:.1f}% |")


def print_same_sentence(training):
    """A Javanese clip is named speaker-sentence-emotion. Its dubs are the speaker's other takes."""
    verdicts = defaultdict(list)
    for fold in training.folds:
        model = LearnedModel(
            fold.encoders, fold.coupling, training.model.fusion, training.model.thresholds
        )
        clips = [each.clip for each in fold.held_out if each.clip.speaker.startswith("javanese")]
        for seen, heard in itertools.product(clips, repeat=2):
            if seen.path.name[:5] == heard.path.name[:5]:
                result = model.judge(Observation([seen.track], heard.sound))
                verdicts["genuine" if seen is heard else "same sentence"].append(result.verdict)
    print("\n| Javanese clips | live | undecided |\n|---|---|---|")
    for kind, found in verdicts.items():
        print(
            f"| {kind} | {share(np.equal(found, 'live'))} | {share(np.equal(found, 'undecided'))} |"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("--save", help="also write the model to this file")
    options = parser.parse_args()
    with progress_bars() as progress:
        training = train_learned(
            read_clips(options.folder, None, progress), None, None, 0, None, progress
        )
    if options.save:
        training.model.save(options.save)
    for table in (print_rates, print_parts, print_same_sentence):
        table(training)
