"""`decode` and `score` beside hmmlearn over lengths, streams, states and kinds of array."""

import math
from functools import partial

import numpy as np
from hmm_peers import ProductSpace, random_model
from kernel_table import LEVELS
from numpy.testing import assert_allclose
from timing import side_by_side

from avbio import _native

FORMS = {
    "float32": lambda frames: frames.astype("f4"),
    "float64": lambda frames: frames,
    "column-major": np.asfortranarray,
    "every other row": lambda frames: frames.repeat(2, axis=0)[::2],
}
CASES = [
    *(((5, 5), frames, "float64") for frames in (100, 10_000, 1_000_000)),
    *(((5, 5), 10_000, form) for form in FORMS if form != "float64"),
    *((s, frames, "float64") for s in ((3, 3), (3, 3, 3)) for frames in (100, 100_000)),
    *((s, frames, "float64") for s in ((16, 16), (5, 5, 5)) for frames in (100, 10_000)),
    *((s, frames, "float64") for s in ((32, 32), (8, 8, 16)) for frames in (100, 1000)),
]


def main(data):
    names = [f"`{call}`, {level}" for call in ("decode", "score") for level in LEVELS]
    print(f"| States | Frames | Array | {' | '.join(names)} |\n" + "|---" * (3 + len(names)) + "|")
    for states, frames, form in CASES:
        model = random_model(states, np.random.default_rng(0))
        sample = model.sample(min(frames, 10_000), 0)[0]
        recording = [FORMS[form](np.resize(each, (frames, each.shape[1]))) for each in sample]
        peer, cells = ProductSpace(model), []
        rounds = 1 if frames * (math.prod(states) ** 2 + 3000) > 10**9 else 3
        for ours, theirs in ((model.decode, peer.decode), (model.score, peer.score)):
            expected = theirs(recording)
            for _native.level in LEVELS:
                found = ours(recording)
                assert_allclose(
                    found[0] if isinstance(found, tuple) else found, expected, rtol=1e-5
                )
                calls = partial(theirs, recording), partial(ours, recording)
                cells.append(side_by_side(*calls, rounds, warm=False)[2])
        shape = " x ".join(map(str, states))
        print(f"| {shape} | {frames:,} | {form} | {' | '.join(cells)} |", flush=True)
