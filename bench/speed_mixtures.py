"""Gaussian mixtures beside scikit-learn and a PyTorch matrix product, all in float32.

Each level runs in a process of its own, in which the peers are held to that level too.
"""

import copy
import os
import subprocess
import sys

import numpy as np
import torch
from kernel_table import LEVELS, fastest
from numpy.testing import assert_allclose
from sklearn.mixture import GaussianMixture
from timing import side_by_side

import avbio

FRAMES = 20_000
TORCH_BLOCK = 2048  # frames at once, which keeps its tables in cache
TARGETS = {"avx512": 3.5, "avx2": 3, "baseline": 1.5}
# PyTorch's kernels, MKL's, OpenBLAS's, and NumPy's.
SETTINGS = (
    "ATEN_CPU_CAPABILITY",
    "MKL_ENABLE_INSTRUCTIONS",
    "OPENBLAS_CORETYPE",
    "NPY_DISABLE_CPU_FEATURES",
)
HELD = {
    "avx2": ("avx2", "AVX2", "Haswell", "X86_V4 AVX512_ICL AVX512_SPR"),
    "baseline": ("default", "SSE4_2", "Nehalem", "X86_V3 X86_V4 AVX512_ICL AVX512_SPR"),
}


def row(work, ours, peers, check):
    name = fastest(peers)
    for call in peers.values():
        check(ours(), call())
    theirs, _, ratio = side_by_side(peers[name], ours, 7)
    level = avbio.simd_level()
    print(f"| {work} | {level} | {name}, {1000 * theirs:.1f} ms | {TARGETS[level]} | {ratio} |")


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


def rows(components, dimensions):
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

    size = f"{components}x{dimensions}"
    peers = {
        "scikit-learn": lambda: scikit.score_samples(frames),
        "PyTorch": lambda: product.score(frames),
    }
    row(
        f"Log-likelihood, {size}",
        lambda: mixture.frame_log_likelihoods(frames),
        peers,
        check,
    )
    peers = {"scikit-learn": scikit_step, "PyTorch": lambda: product.new_means(frames)}
    row(
        f"An EM iteration, {size}",
        lambda: copy.copy(mixture).refine(frames, 1).means,
        peers,
        check,
    )


def main(data):
    print(
        "| Work | Level | Fastest peer | Target | Times as fast |\n|---|---|---|---|---|",
        flush=True,
    )
    for level in LEVELS:
        held = dict(zip(SETTINGS, HELD.get(level, ()), strict=False), AVBIO_SIMD=level)
        subprocess.run([sys.executable, __file__], env=os.environ | held, check=True)


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    rows(40, 8)
    rows(256, 39)
