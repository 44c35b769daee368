"""Rates of the bundled model's members on the training speakers that each left out.

    python bench/liveness_cross_validation.py ../shared/data/talking/open

The takes and attacks are made anew, so the fusion and the threshold were fitted on other trials of
these speakers. The members' networks never saw them.
"""

import argparse
from collections import defaultdict

import numpy as np
from held_out import offsets_of, same_sentence, split_model

from avbio import metrics
from avbio.capture.observation import Observation
from avbio.core.parallel.threads import ordered_map
from avbio.core.progress import no_progress
from avbio.training.calibration import ATTACKS, measure_trials, pooled
from avbio.training.corpus import read_clips
from avbio.training.fitting import one_thread_each
from avbio.training.head_material import make_films
from avbio.training.material import prepare

SEED, FILMED_SECONDS, FILMS, ROUNDS = 1, 700, 500, 400


def share(flags):
    return f"{100 * np.mean(flags):.1f}%"


def measurements_of(model, held_out, offsets):
    materials = prepare(held_out, FILMED_SECONDS, SEED, 1, no_progress)
    films = make_films(materials, FILMS, SEED, 1, no_progress)
    late, rng = [offsets[clip] for clip in held_out], np.random.default_rng(SEED)
    return measure_trials(model.encoders, model.coupling, materials, late, films, ROUNDS, rng)


def print_rates(model, parts):
    """The share that is "live", by length over all frame rates, then by frame rate."""
    kinds, fusion, counts = ("genuine", *ATTACKS), model.fusion, []
    print("| |", " | ".join(kinds), "| EER against dubs |\n|" + "---|" * (len(kinds) + 2))
    for field, unit in (("seconds", "s"), ("frame_rate", "frames a second")):
        for value in sorted({getattr(group, field) for group in parts[0]}):
            rows = defaultdict(list)
            for group, found in (each for part in parts for each in part.items()):
                if getattr(group, field) == value:
                    rows[group.kind].append(found)
            scores = [fusion.combine(fusion.margins(pooled(rows[kind]))) for kind in kinds]
            cells = " | ".join(share(each >= model.threshold(0.01)) for each in scores)
            error = metrics.equal_error_rate(*scores[:2])
            print(f"| {value} {unit} | {cells} | {100 * error:.1f}% |")
            counts += map(len, scores)
    print(f"\nA cell has {min(counts)} to {max(counts)} trials.")


def print_same_sentence(members):
    verdicts = defaultdict(list)
    for model, _, held_out in members:
        for seen, heard in same_sentence(held_out):
            result = model.judge(Observation([seen.track], heard.sound))
            verdicts["genuine" if seen is heard else "same sentence"].append(result.verdict)
    print("\n| Javanese clips | Count | live | undecided |\n|---|---|---|---|")
    for kind, found in verdicts.items():
        shares = " | ".join(share(np.equal(found, each)) for each in ("live", "undecided"))
        print(f"| {kind} | {len(found)} | {shares} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    clips = read_clips(parser.parse_args().folder)
    offsets = offsets_of(clips)
    members = list(split_model(clips, offsets))
    with one_thread_each():
        parts = list(ordered_map(lambda m: measurements_of(m[0], m[2], offsets), members))
    print_rates(members[0][0], parts)
    print_same_sentence(members)
