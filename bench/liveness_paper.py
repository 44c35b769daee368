"""Print the liveness paper's Table 1 for the lab protocol on the GRID and Javanese clips.

python bench/liveness_paper.py ../shared/data/talking/open
"""

import argparse

import numpy as np

from avbio.metrics import half_total_error_rate
from avbio.training.classic import SECONDS_PER_SPEAKER, clip_features, fit_tests, joined_scores
from avbio.training.corpus import balanced, by_speaker, read_clips

GROUPS = (
    ("javanese/jv08", "grid/s2", "grid/s3", "grid/s29"),
    ("javanese/jv09", "javanese/jv10", "grid/s5", "grid/s30", "grid/s33"),
)
CLIPS_PER_TRIAL = 4
DUBS_PER_TRIAL = 10
PAPER = (37.58, 27.30, 13.06, 17.65)


def speaker_trials(tests, features, rng):
    """As many genuine trials as the speaker has clips, each a new random choice of four."""
    genuine, dubbed, count = [], [], len(features)
    for _ in range(count):
        chosen = rng.choice(count, CLIPS_PER_TRIAL, replace=False)
        genuine.append(joined_scores(tests, [features[i] for i in chosen]))
        for _ in range(DUBS_PER_TRIAL):
            others = (chosen + rng.integers(1, count, CLIPS_PER_TRIAL)) % count
            pairs = zip(others, chosen, strict=True)
            dubbed.append(
                joined_scores(tests, [(features[a][0], features[v][1]) for a, v in pairs])
            )
    return genuine, dubbed


def table(clips, seed):
    """Each test's HTER, and the numbers of genuine and dubbed trials."""
    rng, speakers = np.random.default_rng(seed), by_speaker(clips)
    training = [
        clip
        for clip in clips
        if clip.speaker.startswith(("grid/s", "javanese/")) and clip.speaker not in sum(GROUPS, ())
    ]
    tests = fit_tests(
        [clip_features(c) for c in balanced(training, SECONDS_PER_SPEAKER, rng)], seed
    )
    groups = []
    for names in GROUPS:
        trials = [
            speaker_trials(tests, [clip_features(c) for c in speakers[n]], rng) for n in names
        ]
        groups.append([np.concatenate(kind) for kind in zip(*trials, strict=True)])
    rates = [half_total_error_rate([(g[:, t], d[:, t]) for g, d in groups]) for t in range(4)]
    return rates, [sum(len(group[kind]) for group in groups) for kind in range(2)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("--seeds", type=int, default=5)
    options = parser.parse_args()
    clips = read_clips(options.folder)
    runs = [table(clips, seed) for seed in range(options.seeds)]
    rates, (genuine, dubbed) = 100 * np.array([run[0] for run in runs]), runs[0][1]
    print(f"{genuine} genuine and {dubbed} dubbed trials for each of {options.seeds} seeds\n")
    print("| Test | HTER, mean | Range over seeds | The paper, on BANCA |\n|---|---|---|---|")
    for test, (own, paper) in enumerate(zip(rates.T, PAPER, strict=True), 1):
        print(
            f"| {test} | {own.mean():.1f}% | {own.min():.1f} to {own.max():.1f}% | {paper:.2f}% |"
        )
