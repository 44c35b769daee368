"""Gaussian mixtures beside scikit-learn and a PyTorch matrix product, all in float32."""

import copy

import numpy as np
import torch
from kernel_table import header, row
from numpy.testing import assert_allclose
from sklearn.mixture import GaussianMixture

import avbio

FRAMES = 20_000
TORCH_BLOCK = 2048  # frames at once, which keeps its tables in cache


class TorchMixture:
    def __init__(self, mixture):
        weights, means, variances = mixture.parameters
        self.slopes = torch.tensor(np.hstack([means / variances, -0.5 / variances]).T).float()
        logs = np.log(weights) - 0.5 * (means**2 / variances + np.log(2 * np.pi * variances)).sum(1)
        self.constants = torch.tensor(logs).float()

    def _blocks(self, frames):
        for block in torch.from_numpy(frames).split(TORCH_BLOCK):
            powers = torch.cat([block, block * block], dim=1)
            yield powers, torch.addmm(self.constants, powers, self.slopes)

    def score(self, frames):
        return torch.cat([terms.logsumexp(dim=1) for _, terms in self._blocks(frames)]).numpy()

    def new_means(self, frames):
        counts = sums = 0
        for powers, terms in self._blocks(frames):
            shares = terms.softmax(dim=1)
            counts, sums = counts + shares.sum(dim=0), sums + shares.T @ powers
        return (sums / counts[:, None])[:, : frames.shape[1]].numpy()


def scikit_mixture(mixture):
    peer = GaussianMixture(mixture.n_components, covariance_type="diag")
    peer.weights_, peer.means_, peer.covariances_ = (p.astype("f4") for p in mixture.parameters)
    peer.precisions_cholesky_ = peer.covariances_**-0.5
    return peer


def rows(components, dimensions, target):
    rng, shape = np.random.default_rng(0), (components, dimensions)
    mixture = avbio.GaussianMixture.from_parameters(
        rng.dirichlet(np.full(components, 9)), rng.normal(size=shape), rng.uniform(0.5, 2, shape)
    )
    frames = mixture.sample(FRAMES, 0).astype("f4")
    scikit, product = scikit_mixture(mixture), TorchMixture(mixture)

    def scikit_step():
        peer = copy.copy(scikit)
        peer._m_step(frames, peer._e_step(frames)[1])
        return peer.means_

    def check(ours, theirs):
        assert_allclose(ours, theirs, atol=2e-3)

    size, operations = f"{components}x{dimensions}", 4 * FRAMES * components * dimensions
    peers = {
        "scikit-learn": lambda: scikit.score_samples(frames),
        "PyTorch": lambda: product.score(frames),
    }
    row(
        f"Log-likelihood, {size}",
        target,
        lambda: mixture.frame_log_likelihoods(frames),
        peers,
        check,
        operations,
    )
    peers = {"scikit-learn": scikit_step, "PyTorch": lambda: product.new_means(frames)}
    row(
        f"An EM iteration, {size}",
        target,
        lambda: copy.copy(mixture).refine(frames, 1).means,
        peers,
        check,
        2 * operations,
    )


def main(data):
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    header()
    rows(40, 8, 2)
    rows(256, 39, 3)
