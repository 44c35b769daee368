"""How many of 10,000 random phrases pass on recordings of other digits.

python bench/random_phrases.py ../shared/data/words/test
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from avbio.phrases.digit_spotting import allowed_edits, spot_digits
from avbio.phrases.digits import bundled_recogniser
from avbio.training.transcripts import samples_of

if __name__ == "__main__":
    folder, rng, speakers = Path(sys.argv[1]), np.random.default_rng(0), defaultdict(list)
    with open(folder / "words.tsv") as table:
        for row in csv.DictReader(table, delimiter="\t"):
            speakers[Path(row["file"]).parent].append(samples_of(folder / row["file"]))
    # Each utterance is followed by the speaker's next, which makes about eight digits.
    answers = [
        bundled_recogniser()(np.r_[own[at - 1], own[at]])
        for own in speakers.values()
        for at in range(len(own))
    ]
    edits = [
        spot_digits(answers[trial % len(answers)], rng.integers(10, size=8).tolist())[0]
        for trial in range(10_000)
    ]
    print(f"{sum(each <= allowed_edits(8) for each in edits)} of 10,000, on {len(answers)} answers")
