"""The liveness paper's pipeline: co-inertia, a coupled HMM, and four hypothesis tests."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from avbio.capture.observation import Observation
from avbio.capture.speech import speech_shortfall
from avbio.core.arrays import Floats, moving_average
from avbio.core.errors import InputError
from avbio.core.forks import cached_property
from avbio.faces import FaceTrack
from avbio.features.activity import is_speech, speech_probability
from avbio.features.dynamics import standardised
from avbio.features.paper import RATE, acoustic_features, visual_features
from avbio.features.spectrum import mel_power
from avbio.liveness.model import Finding, LivenessModel, face_shortfall
from avbio.liveness.result import Evidence
from avbio.stats import CoInertia, CoupledHMM, IndependentHMM
from avbio.stats.calibration import Calibration, Thresholds
from avbio.weights.storage import Arrays, nested, part

TESTS = (1, 2, 3, 4)
BEST_TEST = 3


def paired_features(acoustic: Floats, track: FaceTrack) -> tuple[Floats, Floats, Floats]:
    """The times at which the face is in sight, and the acoustic and visual features then."""
    times = np.arange(len(acoustic)) / RATE
    visible = track.visible(times)
    return (
        times[visible],
        acoustic[visible],
        visual_features(track.crops, track.times, times[visible]),
    )


@dataclass(frozen=True, eq=False)
class HypothesisTests:
    """The paper's models, and its log ratios before any calibration."""

    coinertia: CoInertia
    coupled: CoupledHMM
    independent: IndependentHMM

    @cached_property
    def uncoupled(self) -> CoupledHMM:
        return self.coupled.uncouple()

    def project(self, acoustic: Floats, visual: Floats) -> list[Floats]:
        # The paper does not standardise each clip, but on new speakers it is at chance without.
        return self.coinertia.transform(standardised(acoustic), standardised(visual))

    def frame_ratios(self, streams: Sequence[Floats]) -> Floats:
        """(4, frames) log ratios along the Viterbi paths: the paper's equations 3 to 6."""
        together, rows = self.coupled.align(streams), []
        for rival in (self.independent, self.uncoupled):
            apart = rival.align(streams)
            states_only = together.log_transitions - apart.log_transitions
            rows += [states_only + together.log_emissions - apart.log_emissions, states_only]
        return np.array(rows)


@dataclass(frozen=True, eq=False)
class ClassicModel(LivenessModel):
    """The reference pipeline. It does not search for an offset, nor look for photo attacks."""

    KIND = "classic-liveness"

    tests: HypothesisTests
    calibrations: Sequence[Calibration]  # one for each test
    test_thresholds: Sequence[Thresholds]
    test: int = BEST_TEST

    def __post_init__(self) -> None:
        if self.test not in TESTS:
            raise InputError(f"test must be 1, 2, 3 or 4; got {self.test!r}")

    def with_test(self, test: int) -> "ClassicModel":
        """The same model, deciding by another of the paper's four tests."""
        return replace(self, test=test)

    @property
    def own_thresholds(self) -> Thresholds:
        return self.test_thresholds[self.test - 1]

    def examine(self, observation: Observation, threshold: float) -> list[Finding]:
        speech = speech_probability(mel_power(observation.sound.samples))
        acoustic = acoustic_features(observation.sound.samples)
        return [self._examine(acoustic, speech, track, threshold) for track in observation.tracks]

    def _examine(
        self, acoustic: Floats, speech: Floats, track: FaceTrack, threshold: float
    ) -> Finding:
        visible = track.visible(np.arange(len(speech)) / RATE)
        speaking = is_speech(speech)
        if reason := speech_shortfall(speaking, RATE) or face_shortfall(speaking, visible):
            return Finding(reason)
        times, *features = paired_features(acoustic, track)
        ratios = self.tests.frame_ratios(self.tests.project(*features))[self.test - 1]
        score = float(self.calibrations[self.test - 1]([ratios.mean()]))
        evidence = Evidence(
            times, moving_average(ratios, RATE + 1), speech[visible], np.ones(len(times))
        )
        return Finding("in_step" if score >= threshold else "mismatch", score, None, evidence)

    def to_arrays(self) -> dict[str, Any]:
        arrays = {
            "test": self.test,
            **nested("coinertia", self.tests.coinertia.to_arrays()),
            **nested("coupled", self.tests.coupled.to_arrays()),
            **nested("independent", self.tests.independent.to_arrays()),
        }
        for test in TESTS:
            arrays |= nested(f"calibration/{test}", self.calibrations[test - 1].to_arrays())
            arrays |= nested(f"thresholds/{test}", self.test_thresholds[test - 1].to_arrays())
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "ClassicModel":
        tests = HypothesisTests(
            CoInertia.from_arrays(part("coinertia", arrays)),
            CoupledHMM.from_arrays(part("coupled", arrays)),
            IndependentHMM.from_arrays(part("independent", arrays)),
        )
        return cls(
            tests,
            [Calibration.from_arrays(part(f"calibration/{test}", arrays)) for test in TESTS],
            [Thresholds.from_arrays(part(f"thresholds/{test}", arrays)) for test in TESTS],
            int(arrays["test"]),
        )
