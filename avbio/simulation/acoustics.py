"""Simulated rooms, microphones, noise and music, to make clean training speech sound like real
use."""

import numpy as np
from scipy import signal

from avbio.core.arrays import Floats
from avbio.media import SAMPLE_RATE

Rng = np.random.Generator


def unit(samples: Floats) -> Floats:
    scaled: Floats = samples / (samples.std() + 1e-9)
    return scaled.astype(np.float32)


def _wander(rng: Rng, count: int, knots: int) -> Floats:
    """A random curve of `count` values through about `knots` standard normal ones."""
    knots = max(knots, 2)
    return np.interp(np.linspace(0, knots - 1, count), np.arange(knots), rng.normal(size=knots))


def equalised(samples: Floats, rng: Rng, decibels: float, tilt: float = 0) -> Floats:
    """Through a random smooth response, with `tilt` decibels an octave on top."""
    hertz = np.linspace(0, SAMPLE_RATE / 2, 129)
    octaves = np.log2(1 + hertz / 150)
    knots = int(rng.integers(4, 12))
    bumps = np.interp(octaves, np.linspace(0, octaves[-1], knots), rng.normal(0, decibels, knots))
    taps = np.fft.fftshift(np.fft.irfft(10 ** ((bumps + tilt * octaves) / 20))) * np.hanning(256)
    filtered: Floats = signal.oaconvolve(samples, taps.astype(np.float32))[128:][: len(samples)]
    return filtered


def noise(count: int, rng: Rng) -> Floats:
    """Hiss, rumble or hum-like noise: steady, swelling or in bursts."""
    samples = equalised(rng.standard_normal(count, np.float32), rng, 5, rng.uniform(-7, 1))
    swell = rng.choice([0, 0, 0.5, 1.5]) * _wander(
        rng, count, int(count / SAMPLE_RATE * rng.uniform(1, 12))
    )
    return unit(samples * np.exp(swell))


def music(count: int, rng: Rng) -> Floats:
    """A few voices of plucked or held notes on a beat, often with drums."""
    mix, beat = np.zeros(count, np.float32), int(SAMPLE_RATE * rng.uniform(0.12, 0.35))
    for _ in range(rng.integers(1, 5)):
        length, base = beat * int(rng.choice([1, 1, 2, 4])), 55 * 2 ** rng.uniform(0, 3.5)
        time = np.arange(length, dtype=np.float32) / SAMPLE_RATE
        attack, release = rng.choice([0.003, 0.05]), np.minimum((time[-1] - time) * 80, 1)
        envelope = np.minimum(time / attack, 1) * np.exp(-time * rng.choice([0, 3, 10])) * release
        harmonics = np.arange(1, max(int(3500 / base), 1) + 1)[: rng.choice([1, 6, 30, 30])]
        cycle = np.zeros(1025, complex)
        cycle[harmonics] = rng.uniform(0.2, 1, len(harmonics)) / harmonics ** rng.uniform(0.5, 2)
        wave = unit(np.fft.irfft(cycle))
        bent = time + rng.choice([0, 0, 3e-4]) * np.sin(2 * np.pi * 5.5 * time)
        for first in range(0, count, length):
            phase = (bent * base * 2 ** (rng.integers(13) / 12) * len(wave)).astype(int)
            mix[first : first + length] += (
                rng.uniform(0.3, 1) * envelope * wave[phase % len(wave)]
            )[: count - first]
    if rng.random() < 0.6:
        hit = noise(beat, rng) * np.exp(-np.arange(beat) / SAMPLE_RATE * rng.uniform(15, 60))
        strikes = rng.choice([0, 0.7, 2], -(-count // beat)) * mix.std()
        mix += np.outer(strikes, hit).ravel()[:count]
    return unit(mix)


def reverberated(samples: Floats, rng: Rng) -> Floats:
    """In a room that rings for 0.15 to 0.8 s, with a few strong early reflections."""
    seconds = rng.uniform(0.15, 0.8)
    time = np.arange(int(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    tail: Floats = rng.normal(size=len(time)) * 10 ** (-3 * time / seconds)
    tail[rng.integers(20, 500, 4)] += rng.normal(0, 5, 4)
    tail = equalised(tail, rng, 2, rng.uniform(-1.5, 0))
    response = tail / np.linalg.norm(tail) * 10 ** (rng.uniform(-14, 4) / 20)
    response[0] += 1
    echoed: Floats = signal.fftconvolve(samples, response.astype(np.float32))[: len(samples)]
    return echoed


def band_limited(samples: Floats, rng: Rng) -> Floats:
    """Through a telephone line or a small microphone."""
    band = rng.uniform(80, 450), rng.choice([rng.uniform(3000, 4000), rng.uniform(4000, 7500)])
    sections = signal.butter(rng.integers(2, 7), band, "bandpass", fs=SAMPLE_RATE, output="sos")
    return unit(signal.sosfilt(sections, samples))


def mixed(samples: Floats, background: Floats, decibels_below: float) -> Floats:
    total: Floats = unit(samples) + unit(background) * np.float32(10 ** (-decibels_below / 20))
    return total


def degraded(samples: Floats, rng: Rng) -> Floats:
    """A random room, background and device. Timing is unchanged."""
    if rng.random() < 0.65:
        samples = reverberated(samples, rng)
    if rng.random() < 0.25:
        samples = mixed(samples, music(len(samples), rng), rng.uniform(5, 25))
    samples = mixed(samples, noise(len(samples), rng), rng.uniform(8, 40))
    samples = unit(equalised(samples, rng, 4, rng.uniform(-1.5, 1.5)))
    if rng.random() < 0.3:
        samples = band_limited(samples, rng)
    if rng.random() < 0.2:
        samples = np.tanh(samples * np.float32(rng.uniform(0.2, 1)))
    return 0.05 * unit(samples)


def at_speed(samples: Floats, speed: float) -> Floats:
    """Faster and higher, or slower and lower, as a smaller or larger speaker would be."""
    changed: Floats = signal.resample_poly(samples, 40, round(40 * speed)).astype(np.float32)
    return changed


def by_telephone(samples: Floats, rng: Rng) -> Floats:
    """At 8 kHz and in eight bits of mu-law, with some of the low notes lost."""
    band = rng.uniform(100, 350), rng.uniform(3200, 3800)
    sections = signal.butter(rng.integers(3, 7), band, "bandpass", fs=SAMPLE_RATE, output="sos")
    narrow = signal.resample_poly(signal.sosfilt(sections, samples), 1, 2)
    narrow *= rng.uniform(0.1, 1) / (np.abs(narrow).max() + 1e-9)
    steps = np.round(127 * np.log1p(255 * np.abs(narrow)) / np.log(256))
    coded = np.sign(narrow) * np.expm1(steps * np.log(256) / 127)
    return 0.05 * unit(signal.resample_poly(coded, 2, 1)[: len(samples)])
