"""The bundled model's members, each with the training speakers that it never saw."""

import itertools
from dataclasses import replace

import numpy as np

import avbio
from avbio.capture.observation import Observation
from avbio.features.encoder_inputs import relative_mel_power
from avbio.timeline.offset import synchronise
from avbio.training.corpus import by_speaker
from avbio.training.learned import fit_coupling, splits
from avbio.training.material import Material
from avbio.training.members import Member, export


def offsets_of(clips):
    """The seconds by which each clip's sound is late."""
    model = avbio.load_model()
    found = (synchronise(model, Observation([c.track], c.sound), 0.25).offset for c in clips)
    return {clip: offset or 0 for clip, offset in zip(clips, found, strict=True)}


def split_model(clips, offsets):
    """Each member as a model of its own, the clips that it saw, and those that it did not."""
    whole = avbio.load_model()
    for number, (seen, held_out) in enumerate(splits(clips)):
        encoders = export([Member(0, whole.encoders, number)])
        plain = [
            Material(c, [relative_mel_power(c.sound.samples)], None, [c.track], []) for c in seen
        ]
        coupling = fit_coupling(encoders, plain, offsets, np.random.default_rng(0))
        yield replace(whole, encoders=encoders, coupling=coupling), seen, held_out


def same_sentence(clips):
    """Each Javanese clip beside each take of its sentence by its speaker, its own included. They
    are named speaker-sentence-emotion."""
    for name, own in by_speaker(clips).items():
        for seen, heard in itertools.product(own if name.startswith("javanese") else [], repeat=2):
            if seen.path.name[:5] == heard.path.name[:5]:
                yield seen, heard
