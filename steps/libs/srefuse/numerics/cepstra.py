"""Short-time spectra and the cepstra made from them. Matrices are (frames, coefficients)."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from srefuse.arrays import HOP, RATE, WINDOW, Matrix, Vector

FFT_SIZE = 256
BINS = FFT_SIZE // 2 + 1
PRE_EMPHASIS = 0.97
POWER_FLOOR = np.float32(1e-10)  # below the quantisation noise of 16-bit audio
BLOCK = 128  # frames that stay in the processor's cache
HAMMING = np.hamming(WINDOW).astype(np.float32)


def frames_of(samples: Vector) -> Matrix:
    if len(samples) < WINDOW:
        return np.zeros((0, WINDOW), samples.dtype)
    return sliding_window_view(samples, WINDOW)[::HOP]


def power_spectrum(samples: Vector) -> Matrix:
    """(frames, BINS), after pre-emphasis and a Hamming window."""
    from srefuse.numerics.cepstra_kernels import frame_powers

    return frame_powers(samples, len(frames_of(samples)), PRE_EMPHASIS, HAMMING, FFT_SIZE).T


@cache
def filterbank(filters: int, low: float, high: float, mel: bool) -> Matrix:
    """(BINS, filters): triangles evenly spaced on the mel scale, or in hertz."""

    def scale(hertz: Vector) -> Vector:
        return np.log1p(hertz / 700) if mel else hertz

    first, last = scale(np.array([low, high]))
    edges = np.linspace(first, last, filters + 2)
    distance = np.abs(scale(np.fft.rfftfreq(FFT_SIZE, 1 / RATE))[:, None] - edges[1:-1])
    return np.maximum(1 - distance / (edges[1] - edges[0]), 0).astype(np.float32)


@cache
def dct_basis(length: int, count: int) -> Matrix:
    """(length, count): the lowest vectors of the orthonormal DCT-II, without the slow import of scipy.fft."""
    basis = np.cos(np.outer(np.arange(length) + 0.5, np.arange(count)) * np.pi / length)
    return (basis / np.linalg.norm(basis, axis=0)).astype(np.float32)


def filterbank_cepstra(power: Matrix, bank: Matrix, count: int, root: float = 0) -> Matrix:
    """c0 to c[count]."""
    return filterbank_levels(power, bank, root) @ dct_basis(bank.shape[1], count + 1)


def filterbank_levels(power: Matrix, bank: Matrix, root: float = 0) -> Matrix:
    """(frames, filters). A `root` above 0 replaces the logarithm, which magnifies the noise in quiet bands."""
    energies = bank.T @ power.T  # a filter a row, as `power_spectrum` stores a bin a row
    np.maximum(energies, POWER_FLOOR, out=energies)
    if root:  # a channel's gains would now scale the features, where no mean removal could undo them
        energies /= energies.mean(axis=1, keepdims=True)
    np.log(energies, out=energies)
    if root:
        energies *= np.float32(root)
        np.exp(energies, out=energies)
    return energies.T


@cache
def _to_correlation(order: int) -> Matrix:
    """(order + 1, BINS): the inverse Fourier transform, from a power spectrum to its first lags."""
    weights = np.full(BINS, 2.0)
    weights[[0, -1]] = 1
    return np.cos(np.outer(np.arange(order + 1), np.arange(BINS)) * 2 * np.pi / FFT_SIZE) * weights


def linear_prediction_cepstra(power: Matrix, order: int, count: int) -> Matrix:
    """c0 (the log prediction error) to c[count] of each frame's all-pole model."""
    from srefuse.numerics.cepstra_kernels import all_pole_cepstra

    cosines = _to_correlation(order)
    cepstra = np.empty((len(power), count + 1), np.float32)
    for start in range(0, len(power), BLOCK):
        correlation = cosines @ power[start : start + BLOCK].T.astype(np.float64)
        correlation[0] = correlation[0] * (1 + 1e-6) + POWER_FLOOR  # keeps band-limited audio well conditioned
        all_pole_cepstra(correlation, cepstra[start : start + BLOCK])
    cepstra[:, 0] = np.log(cepstra[:, 0])
    return cepstra / np.arange(count + 1, dtype=np.float32).clip(1)
