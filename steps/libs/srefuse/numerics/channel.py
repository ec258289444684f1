"""Random rooms, microphones, noise and codecs, of kinds that any telephone data has."""

import numpy as np
import scipy.fft
import soxr

from srefuse.arrays import RATE, Vector

ROOM_SECONDS = 0.5


def _smooth_response(hertz: Vector, rng: np.random.Generator, spread_db: float) -> Vector:
    """A random gain curve, with anything from a mere tilt to a few resonances."""
    knots = np.linspace(0, RATE / 2, rng.integers(3, 16))
    gains = 10 ** (rng.normal(0, spread_db, len(knots)) / 20)
    return np.interp(hertz, knots, gains).astype(np.float32)


def _room(rng: np.random.Generator) -> Vector:
    """A direct path, then a diffuse tail that decays by 60 dB in the reverberation time."""
    seconds = np.arange(int(ROOM_SECONDS * RATE)) / RATE
    response = rng.standard_normal(len(seconds)) * 10 ** (-3 * seconds / rng.uniform(0.1, 0.7))
    response *= 10 ** (-rng.uniform(0, 20) / 20) / np.linalg.norm(response)
    response[0] = 1
    return response.astype(np.float32)


def _rms(samples: Vector) -> float:
    return float(np.sqrt(samples @ samples / len(samples))) + 1e-12


def _noise(hertz: Vector, size: int, rng: np.random.Generator) -> Vector:
    """Between white and brown, coloured, and slowly changing in level."""
    shape = _smooth_response(hertz, rng, 4) * (hertz + 100) ** np.float32(-rng.uniform(0, 1))
    noise = scipy.fft.irfft(rng.standard_normal(2 * len(hertz), np.float32).view(np.complex64) * shape, size)
    levels = np.exp(rng.normal(0, rng.uniform(0, 0.5), size // RATE + 2))
    return noise * np.interp(np.arange(size) / RATE, np.arange(len(levels)), levels).astype(np.float32)


def _compand(samples: Vector, bits: int) -> Vector:
    """Mu-law quantisation: noise that follows the signal's level, as a waveform codec's does."""
    steps = np.float32(2 ** (bits - 1) / np.log(256))
    return np.sign(samples) * np.expm1(np.round(np.log1p(255 * np.abs(samples)) * steps) / steps) / 255


def degrade(samples: Vector, rng: np.random.Generator) -> Vector:
    """The same speech through a random channel: as long, float32, peaking at half of full scale."""
    if not samples.any():
        return samples
    size = scipy.fft.next_fast_len(len(samples) + int(ROOM_SECONDS * RATE), real=True)
    hertz = np.fft.rfftfreq(size, 1 / RATE).astype(np.float32)
    low, high = rng.uniform(50, 400), rng.uniform(3000, 4000)
    band = 1 / np.sqrt((1 + (low / (hertz + 1)) ** 6) * (1 + (hertz / high) ** 24))
    spectrum = scipy.fft.rfft(samples.astype(np.float32), size) * (_smooth_response(hertz, rng, 4) * band)
    if rng.random() < 0.6:
        spectrum *= scipy.fft.rfft(_room(rng), size)
    result = scipy.fft.irfft(spectrum, size)[: len(samples)]
    result /= _rms(result)
    if rng.random() < 0.3:  # an overdriven microphone
        result = np.tanh(result * rng.uniform(0.1, 0.7))
    if rng.random() < 0.7:
        noise = _noise(hertz, size, rng)[: len(samples)]
        result += noise * (_rms(result) / _rms(noise) * 10 ** (-rng.uniform(8, 35) / 20))
    result *= 0.5 / np.abs(result).max()
    return _compand(result, int(rng.integers(5, 9))).astype(np.float32)


def change_speed(samples: Vector, factor: float) -> Vector:
    """Faster and higher above 1. A few percent shift pitch and formants enough to make another speaker."""
    return soxr.resample(samples, RATE * factor, RATE, "MQ")
