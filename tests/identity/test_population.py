"""The false-accept rate among simulated people, whose vectors share a part if they are alike."""

from dataclasses import replace

import numpy as np
import pytest

from avbio.core.arrays import unit_rows
from avbio.identity.decision import Decision
from avbio.identity.expert import own_expert
from avbio.identity.roster import Roster
from avbio.identity.samples import Probe

EXPERT = replace(own_expert("voice", "pretrained"), narrowband_axis=None)


def people(rng, count, shared=0.0, dimensions=70):
    """(2, count, D): an enrolment and a probe of each. `shared` is the strangers' mean cosine."""
    own, *days = np.zeros((3, count, 192))
    own[:, 1 : 1 + dimensions] = (
        unit_rows(rng.normal(size=(count, dimensions))) * (1 - shared) ** 0.5
    )
    own[:, 0] = shared**0.5
    return unit_rows(own + 0.4 * unit_rows(rng.normal(size=np.shape(days))))


def accepted(enrolled, probes, claims=None, rate=0.01):
    """(probes, claims)"""
    count, rows = len(enrolled), []
    templates = {0: EXPERT.templates(enrolled)}
    roster = Roster([""] * count, templates, np.zeros(count, bool), np.empty((0, 2), int))
    for vector in probes:
        probe = Probe({0: vector}, {}, {}, None, None)
        result_of = Decision(roster, probe, {0: EXPERT}, (), rate).result_of
        rows.append([bool(result_of(row)) for row in range(claims or count)])
    return np.array(rows)


@pytest.mark.parametrize("size", [2, 10, 50])
def test_the_rate_holds_in_a_uniform_group_and_its_owners_get_in(size):
    rng, owners, strangers, unadapted = np.random.default_rng(size), [], [], []
    for _ in range(100 // size):
        enrolled, probes = people(rng, size + 20, shared=0.35)
        passed = accepted(enrolled[:size], probes)
        owners += passed.diagonal().tolist()
        strangers += passed[size:].ravel().tolist()
        scores = EXPERT.calibration((probes[size:] @ enrolled[:size].T)[..., None])
        unadapted += (scores >= EXPERT.thresholds(0.01)).ravel().tolist()
    assert np.mean(unadapted) > 0.1
    assert np.mean(strangers) <= 0.02
    assert np.mean(owners) > 0.9


def test_enrolling_unlike_people_lets_no_more_impostors_in():
    rng = np.random.default_rng(0)
    enrolled, probes = people(rng, 120, shared=0.35)
    opposites = -people(rng, 300, shared=0.9)[0]
    before = accepted(enrolled[:20], probes[20:], rate=0.05)
    after = accepted(np.vstack([enrolled[:20], opposites]), probes[20:], 20, 0.05)
    assert 0 < after.sum() <= 1.3 * before.sum()


@pytest.mark.parametrize("seed", range(5))
def test_no_gallery_accepts_what_the_experts_own_threshold_refuses(seed):
    rng = np.random.default_rng(seed)
    enrolled, probes = people(rng, 60, dimensions=8)
    scores = EXPERT.calibration((probes @ enrolled.T)[..., None])
    passed = accepted(enrolled, probes)
    assert passed.any()
    assert not (passed & (scores < EXPERT.thresholds(0.01))).any()


def test_a_second_account_of_one_person_locks_neither_out():
    enrolled, probes = people(np.random.default_rng(0), 1)
    assert accepted(enrolled.repeat(2, axis=0), probes).all()
