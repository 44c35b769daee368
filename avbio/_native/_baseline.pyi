"""The compiled core. csrc/ documents each call; every build has this interface."""

from collections.abc import Sequence

from avbio.core.arrays import Floats, Image, Integers

lanes: int
dtype: str
band_columns: int

class Scratch:
    def __init__(self, count: int, zeroed: bool = True) -> None: ...

class Mixtures:
    def __init__(
        self, centre: Floats, slopes: Floats, constants: Floats, bounds: Integers
    ) -> None: ...
    def log_likelihoods(self, array: Floats, table: Floats, peaks: Floats) -> bool: ...
    def accumulate(
        self,
        array: Floats,
        weights: Floats,
        counts: Floats,
        moments: Floats,
        log_likelihood: Floats,
    ) -> bool: ...

class Chain:
    def __init__(
        self,
        heads: int,
        tails: int,
        rows: int,
        plain: Sequence[Floats],
        logs: Sequence[Floats],
        members: Floats,
        memberships: Floats,
        padding: Floats,
        extremes: Floats,
        rows_of: Integers,
        head_streams: int,
    ) -> None: ...

class Segments:
    def __init__(self, table: Floats, starts: Integers, lengths: Integers) -> None: ...

class Framer:
    def __init__(
        self, samples: Floats, window: Floats, hop: int, emphasis: float, centred: bool
    ) -> None: ...

class CascadeSearch:
    def __init__(
        self,
        points: Image,
        trees: Floats,
        stage_ends: Integers,
        stage_thresholds: Floats,
        shape: tuple[int, int],
    ) -> None: ...
    def windows(self, image: Image, step: int, found: Image) -> None: ...

def processor_vector_bits() -> int: ...
def multiply(left: Floats, right: Floats, out: Floats) -> None: ...
def add_moments(array: Floats, origin: Floats, sums: Floats) -> None: ...
def load_emissions(array: Floats, table: Floats, peaks: Floats) -> bool: ...
def forward_backward(
    chain: Chain,
    segments: Segments,
    frame_scores: Floats,
    posteriors: Floats | None = None,
    counts: Floats | None = None,
) -> bool: ...
def viterbi(chain: Chain, segments: Segments, path: Integers, terms: Floats) -> bool: ...
def band_products(
    frames: Floats, steps: Floats, starts: Integers, cells: Integers, out: Floats
) -> None: ...
def sliding_viterbi(
    scores: Floats, shifts: Integers, slip_cost: float, jump_cost: float, path: Integers
) -> None: ...
def steady_state(
    transitions: Floats,
    states: Integers,
    bounds: Integers,
    marginals: Floats,
    tolerance: float,
    max_iterations: int,
) -> int: ...
def uncouple(
    transitions: Floats, states: Integers, bounds: Integers, marginals: Floats, own: Floats
) -> None: ...
def band_powers(
    framer: Framer, turns: Floats, places: Integers, filters: Floats, reaches: Integers, out: Floats
) -> None: ...
def autocorrelations(framer: Framer, first: int, out: Floats) -> None: ...
def best_runs(probes: Floats, hashes: Image, best: Floats) -> None: ...
def gabor_energies(
    image: Floats, across: Floats, down: Floats, stride: int, out: Floats
) -> None: ...
def compare_images(first: Image, second: Image) -> tuple[float, float, float, float, float]: ...
def shrink(image: Image, step: int, out: Image) -> None: ...
def optical_flow(
    before: Image,
    after: Image,
    gain: float,
    offset: float,
    points: Floats,
    moves: Floats,
    found: Image,
) -> None: ...
def fit_similarity(
    sources: Floats, targets: Floats, usable: Image, outlier_distance: float, rounds: int
) -> tuple[complex, complex, float]: ...
