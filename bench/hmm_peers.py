"""A coupled HMM as its peers can run it: one chain over the product of the streams' states."""

from functools import reduce

import numpy as np
from hmmlearn import _hmmc
from hmmlearn.hmm import GMMHMM

import avbio

COMPONENTS = DIMENSIONS = 8


def random_model(states, rng):
    def mixture():
        shape = COMPONENTS, DIMENSIONS
        return avbio.GaussianMixture.from_parameters(
            rng.dirichlet(np.ones(COMPONENTS)), rng.normal(size=shape), rng.uniform(0.5, 2, shape)
        )

    return avbio.CoupledHMM.from_parameters(
        [rng.dirichlet(np.ones(count)) for count in states],
        [rng.dirichlet(np.ones(count), states) for count in states],
        [[mixture() for _ in range(count)] for count in states],
    )


def joined(tables, operation):
    """(rows, S_i) for each stream to (rows, joint states)."""
    return reduce(lambda a, b: operation(a[:, :, None], b[:, None]).reshape(len(a), -1), tables)


def gmmhmm(mixtures):
    peer = GMMHMM(len(mixtures), COMPONENTS, covariance_type="diag", init_params="")
    parts = zip(*(mixture.parameters for mixture in mixtures), strict=True)
    peer.weights_, peer.means_, peer.covars_ = map(np.array, parts)
    return peer


class ProductSpace:
    """hmmlearn's best case: each stream's mixtures are scored once, not once a joint state."""

    def __init__(self, model):
        self.initial = joined([start[None] for start in model.initial], np.multiply)[0]
        moves = [each.reshape(len(self.initial), -1) for each in model.transitions]
        self.transitions = joined(moves, np.multiply)
        self.streams = [gmmhmm(mixtures) for mixtures in model.emissions]

    def emissions(self, recording):
        return [p._compute_log_likelihood(s) for p, s in zip(self.streams, recording, strict=True)]

    def viterbi(self, joint_logs):
        return _hmmc.viterbi(self.initial, self.transitions, joint_logs)[0]

    def decode(self, recording):
        return self.viterbi(joined(self.emissions(recording), np.add))

    def score(self, recording):
        """On rescaled probabilities, which is faster than on logarithms."""
        densities = joined([np.exp(each) for each in self.emissions(recording)], np.multiply)
        return _hmmc.forward_scaling(self.initial, self.transitions, densities)[0]

    def forward_backward(self, densities):
        score, forward, scales = _hmmc.forward_scaling(self.initial, self.transitions, densities)
        backward = _hmmc.backward_scaling(self.initial, self.transitions, densities, scales)
        return score, _hmmc.compute_scaling_xi_sum(forward, self.transitions, backward, densities)
