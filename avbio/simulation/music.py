"""Simulated pieces of music and signal tones, varied enough to teach what is not a voice."""

import numpy as np
from scipy import signal

from avbio.core.arrays import Floats
from avbio.media import SAMPLE_RATE
from avbio.simulation import acoustics
from avbio.simulation.acoustics import Rng

_SCALE = np.array([0, 2, 4, 5, 7, 9, 11])
_TABLE = 2048


def _timbre(rng: Rng, hertz: float) -> Floats:
    """One cycle, with resonances such as those of a body, a filter or a choir."""
    harmonics = np.arange(1, np.clip(int(rng.uniform(1500, 5000) / hertz), 1, 200) + 1)
    octaves = np.log2(harmonics * hertz / 100)
    decibels = np.interp(octaves, np.linspace(0, 6, 12), rng.normal(0, rng.uniform(1, 10), 12))
    cycle = np.zeros(_TABLE // 2 + 1, complex)
    cycle[harmonics] = 10 ** (decibels / 20) / harmonics ** rng.uniform(0.3, 2.2)
    cycle[2::2] *= rng.choice([1, 1, 1, 0.1])
    return np.fft.irfft(cycle).astype(np.float32)


def _part(count: int, beat: int, key: float, rng: Rng) -> Floats:
    """One instrument, which plays single notes or chords."""
    base, length = key * 2 ** rng.integers(4), beat * int(rng.choice([1, 1, 2, 2, 4, 8]))
    time = np.arange(int(length * rng.choice([0.5, 1, 1, 2.5])), dtype=np.float32) / SAMPLE_RATE
    attack, release = rng.choice([0.002, 0.02, 0.1, 0.3]), rng.choice([8, 30, 100])
    envelope = np.minimum(time / attack, 1) * np.minimum((time[-1] - time) * release, 1)
    envelope *= np.exp(-time * rng.choice([0, 0, 2, 6, 15]))
    vibrato = rng.choice([0, 0, 0.005, 0.02]) * np.sin(2 * np.pi * rng.uniform(4, 7) * time)
    slide = rng.choice([0, 0, 0, 1]) * rng.normal(0, 0.08) * np.exp(-25 * time)
    cycles = (1 + vibrato + slide).cumsum() / SAMPLE_RATE
    # A filter that opens or closes makes a note change its colour, as a syllable does.
    blend, timbres = np.exp(-time * rng.uniform(0, 15)), [_timbre(rng, base) for _ in range(2)]
    chord = [(0,), (0,), (0,), (0, 0.03), (0, 4, 7), (0, 3, 7, 10), (0, 7)][rng.integers(7)]
    notes = []
    for semitone in rng.choice(_SCALE, 5):
        phases = [(cycles * base * 2 ** ((semitone + s) / 12) * _TABLE).astype(int) for s in chord]
        first, second = (sum(each[p % _TABLE] for p in phases) for each in timbres)
        notes.append(envelope * (blend * first + (1 - blend) * second))
    return _played(notes, count, length, rng)


def _played(notes: list[Floats], count: int, every: int, rng: Rng) -> Floats:
    sound, rests = np.zeros(count, np.float32), rng.choice([0, 0.2, 0.4])
    for first in range(0, count, every):
        if not first or rng.random() >= rests:
            note = notes[rng.integers(len(notes))][: count - first]
            sound[first : first + len(note)] += rng.uniform(0.4, 1) * note
    return sound


def _drums(count: int, beat: int, rng: Rng) -> Floats:
    time = np.arange(SAMPLE_RATE // 4) / SAMPLE_RATE
    hits = [acoustics.noise(len(time), rng) * np.exp(-time * rng.uniform(12, 70)) for _ in range(3)]
    falling = rng.uniform(50, 200) * (1 + 2 * np.exp(-40 * time))
    kick = 2 * np.sin(2 * np.pi * falling.cumsum() / SAMPLE_RATE) * np.exp(-15 * time)
    return _played([*hits, kick], count, beat, rng)


def _sampler(count: int, beat: int, voice: Floats, rng: Rng) -> Floats:
    """Notes that loop a few periods of a real sound, and so have a real timbre."""
    period, time = int(rng.integers(40, 200)), np.arange(beat * int(rng.choice([1, 2, 4])))
    loud = int(np.abs(voice[:-period]).argmax()) if rng.random() < 0.3 else 0
    cycle = np.roll(voice, -(loud or rng.integers(len(voice))))[:period] * np.hanning(period)
    envelope = np.minimum(np.minimum(time, time[::-1]) / rng.uniform(50, 800), 1)
    notes = [
        envelope * np.interp(time * 2 ** (each / 12), np.arange(period), cycle, period=period)
        for each in rng.choice(_SCALE, 4)
    ]
    return _played(notes, count, len(time), rng)


def _tones(count: int, rng: Rng) -> Floats:
    """Ringing, beeps or dialled digits."""
    time = np.arange(int(SAMPLE_RATE * rng.uniform(0.08, 1.5))) / SAMPLE_RATE
    pairs = rng.uniform(300, 1700, (rng.integers(1, 5), rng.integers(1, 3), 1))
    notes = list(np.sin(2 * np.pi * pairs * time).sum(axis=1))
    return _played(notes, count, int(len(time) * rng.uniform(1, 2.5)), rng)


def piece(count: int, voice: Floats, rng: Rng) -> Floats:
    """`count` samples of unit power. `voice` is any real sound, to take timbres from."""
    if (kind := rng.random()) < 0.2:
        return acoustics.music(count, rng) if kind < 0.13 else acoustics.unit(_tones(count, rng))
    beat, key = int(SAMPLE_RATE * rng.uniform(0.1, 0.4)), 55 * 2 ** rng.random()
    parts = [_part(count, beat, key, rng) for _ in range(rng.integers(1, 5))]
    if rng.random() < 0.25:
        parts[0] = _sampler(count, beat, voice, rng)
    if rng.random() < 0.55:
        parts.append(_drums(count, beat, rng))
    mix = np.sum([acoustics.unit(each) * 10 ** rng.uniform(-0.6, 0) for each in parts], axis=0)
    if rng.random() < 0.3:
        echo = signal.lfilter([1], [1, -0.3], np.roll(mix, 3 * beat // 2))
        mix += rng.uniform(0.2, 0.5) * echo
    return acoustics.unit(np.tanh(acoustics.unit(mix) * rng.choice([0.1, 0.1, 0.6, 2])))
