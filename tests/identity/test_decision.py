import numpy as np
import pytest

from avbio.identity import decision
from avbio.identity.expert import own_expert
from avbio.identity.roster import Roster
from avbio.identity.samples import Probe


@pytest.mark.parametrize("traits", [("voice", "face"), ("face",)])
@pytest.mark.parametrize("seed", range(4))
def test_a_large_gallery_ranks_as_a_small_one_does(traits, seed, monkeypatch):
    rng, count = np.random.default_rng(seed), 400
    experts = {n: own_expert(trait, "bundled") for n, trait in enumerate(traits)}
    vectors = {n: rng.normal(size=(count, len(each.centre))) for n, each in experts.items()}
    for own in vectors.values():
        own[:8] += rng.uniform(0, 2, (8, 1)) * own[0]  # several are like the probe
    templates = {n: each.templates(vectors[n]) for n, each in experts.items()}
    templates[0].levels[rng.random(count) < 0.1] = np.nan
    twins = np.array([[0, 1], [1, 0], [2, 300], [300, 2]])
    roster = Roster(
        list(map(str, range(count))), templates, np.isin(range(count), [*twins[:, 0], 3]), twins
    )
    probe, found = Probe({n: each[0] for n, each in vectors.items()}, {}, {}, None, None), []
    for many in (count, 100):
        monkeypatch.setattr(decision, "_MANY_PEOPLE", many)
        decided = decision.Decision(roster, probe, experts, traits, 0.01, count, threads=2)
        found.append([decided.result_at(place) for place in range(count)])
    assert 0 < decided._leaders[1] < count / 2
    assert found[0] == found[1]
