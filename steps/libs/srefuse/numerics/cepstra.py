"""Short-time spectra and the cepstra made from them. Matrices are (frames, coefficients)."""

from functools import cache

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from srefuse.arrays import HOP, RATE, WINDOW, Matrix, Vector

FFT_SIZE = 256
BINS = FFT_SIZE // 2 + 1
PRE_EMPHASIS = np.float32(0.97)
POWER_FLOOR = np.float32(1e-10)  # below the quantisation noise of 16-bit audio
BLOCK = 256  # frames that stay in the processor's cache
HAMMING = np.hamming(WINDOW).astype(np.float32)


def frames_of(samples: Vector) -> Matrix:
    if len(samples) < WINDOW:
        return np.zeros((0, WINDOW), samples.dtype)
    return sliding_window_view(samples, WINDOW)[::HOP]


def power_spectrum(samples: Vector) -> Matrix:
    """(frames, BINS), after pre-emphasis and a Hamming window."""
    emphasised = np.zeros_like(samples)
    np.multiply(samples[:-1], -PRE_EMPHASIS, out=emphasised[1:])
    emphasised += samples
    frames = frames_of(emphasised)
    power = np.empty((len(frames), BINS), np.float32)
    padded = np.zeros((BLOCK, FFT_SIZE), np.float32)
    for start in range(0, len(frames), BLOCK):
        block = frames[start : start + BLOCK]
        np.multiply(block, HAMMING, out=padded[: len(block), :WINDOW])
        parts = scipy.fft.rfft(padded[: len(block)]).view(np.float32).ravel()
        parts *= parts
        np.add(parts[::2], parts[1::2], out=power[start : start + BLOCK].ravel())
    return power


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
    """(length, count): the lowest vectors of the orthonormal DCT-II."""
    return np.ascontiguousarray(scipy.fft.dct(np.eye(length), norm="ortho")[:, :count], np.float32)


def filterbank_cepstra(power: Matrix, bank: Matrix, count: int, root: float = 0) -> Matrix:
    """c0 to c[count]. A `root` above 0 replaces the logarithm, which magnifies the noise in quiet bands."""
    energies = power @ bank
    np.maximum(energies, POWER_FLOOR, out=energies)
    if root:  # a channel's gains would now scale the features, where no mean removal could undo them
        energies /= np.ones(len(energies), np.float32) @ energies / len(energies)
    np.log(energies, out=energies)
    if root:
        np.exp(energies * np.float32(root), out=energies)
    return energies @ dct_basis(bank.shape[1], count + 1)


def linear_prediction_cepstra(power: Matrix, order: int, count: int) -> Matrix:
    """c0 (the log prediction error) to c[count] of each frame's all-pole model."""
    weights = np.full(BINS, 2.0)
    weights[[0, -1]] = 1
    cosines = np.cos(np.outer(np.arange(order + 1), np.arange(BINS)) * 2 * np.pi / FFT_SIZE) * weights
    correlation = cosines @ power.T  # lags down the rows, so each step below runs along all frames
    correlation[0] = correlation[0] * (1 + 1e-6) + POWER_FLOOR  # keeps band-limited audio well conditioned

    predictor = np.zeros((max(order, count) + 1, len(power)))
    error = correlation[0].copy()
    for step in range(1, order + 1):  # Levinson-Durbin
        predicted = np.einsum("kt,kt->t", predictor[1:step], correlation[step - 1 : 0 : -1])
        reflection = (correlation[step] - predicted) / error
        predictor[1:step] -= reflection * predictor[step - 1 : 0 : -1]
        predictor[step] = reflection
        error *= 1 - reflection**2

    scaled = np.empty((count + 1, len(power)))  # n times c[n]
    scaled[0] = np.log(error)
    for n in range(1, count + 1):
        scaled[n] = n * predictor[n] + np.einsum("kt,kt->t", scaled[1:n], predictor[n - 1 : 0 : -1])
    return np.ascontiguousarray(scaled.T / np.maximum(np.arange(count + 1), 1), np.float32)
