import math

import numpy as np
import pytest
from clips import DEMO, demo_samples

from avbio.capture.observer import observe
from avbio.simulation.habits import Pauses, slow_camera

torch = pytest.importorskip("torch", reason='needs the "train" extra')


@pytest.mark.parametrize("shape", [(16, 48), (64, 20)])
def test_a_step_of_the_optimiser_has_the_directions_of_its_gradient_at_one_size(shape):
    from avbio.training.optimiser import _orthogonal

    gradient = np.random.default_rng(0).normal(size=shape).astype("f4")
    left, _, right = np.linalg.svd(gradient, full_matrices=False)
    inner = left.T @ _orthogonal(torch.from_numpy(gradient)).float().numpy() @ right.T
    assert np.all((np.diag(inner) > 0.6) & (np.diag(inner) < 1.25))
    assert np.abs(inner - np.diag(np.diag(inner))).max() < 0.05


@pytest.mark.parametrize("seed", range(5))
def test_pauses_stop_the_clock_and_the_sound_together(seed):
    rng = np.random.default_rng(seed)
    power = rng.random((400, 40), "f4") * np.repeat(rng.random(40) > 0.2, 10)[:, None]
    pauses, moments = Pauses.at_quiet_moments(power, rng), rng.uniform(0, 4, 50)
    later = np.array([pauses.later(each) for each in moments])
    np.testing.assert_allclose(pauses.original(later), moments, atol=1e-9)
    rests = np.array([pauses.later(each) for each in pauses.moments]) + pauses.seconds / 2
    assert pauses.power(power, rests).max() < 1e-6


@pytest.mark.parametrize("rate", [4.2, 8, 15])
def test_a_slow_cameras_frame_shows_the_moment_that_it_is_stamped_with(rate):
    times = np.arange(90) / 30
    stamps, frames = slow_camera(times, times[:, None], rate, np.random.default_rng(0))
    np.testing.assert_allclose(frames[:, 0], stamps, atol=1e-6)
    assert 1 / np.diff(stamps).mean() == pytest.approx(rate, rel=0.05)


def test_a_close_attack_is_held_to_its_share_at_every_length():
    from avbio.training.calibration import FEATURES, Group, calibrate

    rng, measurements = np.random.default_rng(0), {}

    def trials(size, match, weakest):
        """Only the main feature of a countermeasure says anything."""
        values = {"size": size, "slowness": 0, "correlation": rng.normal(match * size, 1, 4000)}
        values["weakest_weighted_match"] = rng.normal(weakest * size, 1, 4000)
        return {
            name: np.column_stack(
                [np.ones(4000) * math.prod(values.get(p, 0) for p in f.split("*")) for f in own]
            )
            for name, own in FEATURES.items()
        }

    for size in (0.8, 1.1, 1.6, 2.1):
        for kind, means in {"genuine": (6, 2), "dub": (0, 0), "half dub": (4, 0)}.items():
            measurements[Group(kind, size, 25)] = trials(size, *means)
    fusion, thresholds = calibrate(measurements)
    passing = {
        group: np.mean(fusion.combine(fusion.margins(rows)) >= thresholds(0.01))
        for group, rows in measurements.items()
    }
    assert max(share for group, share in passing.items() if group.kind == "half dub") < 0.03
    assert passing["genuine", 2.1, 25] > 0.95


def test_the_locators_recipe_gives_a_network_for_pictures_of_any_size():
    from avbio.training.locator import train_locator

    people = [[each.image for each in track.portraits] for track in observe(DEMO).tracks]
    assert train_locator(people, steps=2)(np.zeros((41, 96), "f4")).shape == (6, 12, 7)


def test_the_phonetic_recipe_gives_one_step_for_two_frames():
    from avbio.training.networks import PHONETIC_WIDTH
    from avbio.training.phonetics import train_phonetic_encoder

    pieces = demo_samples()[None, :96_000]
    network = train_phonetic_encoder(pieces, np.zeros((1, 300, 4), "f4"), steps=2)
    assert network(np.zeros((232, 40), "f4")).shape == (PHONETIC_WIDTH, 100)
