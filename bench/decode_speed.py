"""Time CoupledHMM.decode beside hmmlearn, at each instruction-set level, on one core.

hmmlearn gets its best case: each stream's mixtures are scored once, not once a joint state, and
its C++ Viterbi then runs on the product space.

    python bench/decode_speed.py
"""

import numpy as np
from hmmlearn import _hmmc
from hmmlearn.hmm import GMMHMM
from threadpoolctl import threadpool_limits
from timing import side_by_side

import avbio
from avbio import _native

CASES = ((5, 1500), (5, 100), (5, 100_000), (32, 300))  # states a stream, frames
COMPONENTS = DIMENSIONS = 8


def random_model(states, rng):
    def mixture():
        shape = COMPONENTS, DIMENSIONS
        return avbio.GaussianMixture.from_parameters(
            rng.dirichlet(np.ones(COMPONENTS)), rng.normal(size=shape), rng.uniform(0.5, 2, shape)
        )

    return avbio.CoupledHMM.from_parameters(
        rng.dirichlet(np.ones(states), 2),
        rng.dirichlet(np.ones(states), (2, states, states)),
        [[mixture() for _ in range(states)] for _ in range(2)],
    )


def peer_decoder(model):
    peers, joint = [], np.prod(model.n_states)
    for mixtures in model.emissions:
        peer = GMMHMM(len(mixtures), COMPONENTS, covariance_type="diag")
        parts = zip(*(mixture.parameters for mixture in mixtures), strict=True)
        peer.weights_, peer.means_, peer.covars_ = map(np.array, parts)
        peers.append(peer)
    initial = np.outer(*model.initial).ravel()
    transitions = np.einsum("abc,abd->abcd", *model.transitions).reshape(joint, joint)

    def decode(recording):
        first, second = (
            p._compute_log_likelihood(s) for p, s in zip(peers, recording, strict=True)
        )
        return _hmmc.viterbi(
            initial, transitions, (first[:, :, None] + second[:, None]).reshape(-1, joint)
        )

    return decode


def row(states, frames, level):
    _native.level = level
    model = random_model(states, np.random.default_rng(0))
    recording, peer = model.sample(frames, 0)[0], peer_decoder(model)
    np.testing.assert_allclose(model.decode(recording)[0], peer(recording)[0], rtol=1e-5)
    theirs, ours, ratio = side_by_side(lambda: peer(recording), lambda: model.decode(recording), 5)
    each = f"{1e9 * theirs / frames:,.0f} | {1e9 * ours / frames:,.0f}"
    return f"| {states} x {states} | {frames:,} | {level} | {each} | {ratio} |"


if __name__ == "__main__":
    print("| States | Frames | Level | hmmlearn, ns a frame | avbio | Times as fast |")
    print("|---|---|---|---|---|---|")
    with threadpool_limits(1):
        for case in CASES:
            for level in reversed(_native.LEVELS):
                print(row(*case, level), flush=True)
