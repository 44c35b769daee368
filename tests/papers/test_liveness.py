import numpy as np
import pytest
from clips import DEMO, recording

import avbio
from avbio.capture.observer import observe
from avbio.features.paper import acoustic_features
from avbio.papers.liveness import paired_features


def test_the_four_tests_are_the_papers_ratios():
    tests, seen = avbio.load_model("classic").tests, observe(DEMO)
    streams = tests.project(
        *paired_features(acoustic_features(seen.sound.samples), seen.tracks[0])[1:]
    )

    def terms(model):
        """log P(X, Y, Q) and log P(Q) of the most likely path Q."""
        joint, path = model.decode(streams)
        moves = sum(
            np.log(model.transitions[i][(*path[:-1].T, path[1:, i])]).sum() for i in range(2)
        )
        return np.array(
            [joint, moves + sum(np.log(model.initial[i][path[0, i]]) for i in range(2))]
        )

    rivals = tests.independent, tests.coupled.uncouple()
    expected = np.concatenate([terms(tests.coupled) - terms(rival) for rival in rivals])
    np.testing.assert_allclose(tests.frame_ratios(streams).sum(axis=1), expected, atol=1e-3)


def test_each_test_is_selectable():
    model = avbio.load_model("classic")
    scores = [avbio.liveness_score(DEMO, model=model.with_test(test)) for test in (1, 2, 3, 4)]
    assert len(set(scores)) == 4
    assert avbio.liveness_score(DEMO, model="classic") == scores[2]
    with pytest.raises(avbio.InputError, match="1, 2, 3 or 4"):
        model.with_test(5)


def test_the_classic_model_does_not_judge_silence_or_measure_offsets():
    assert (
        avbio.check_liveness(recording(samples=np.zeros(80_000)), model="classic").reason
        == "no_speech"
    )
    with pytest.raises(avbio.InputError, match="not a classic one"):
        avbio.sync_offset(DEMO, model="classic")
