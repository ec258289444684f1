"""Kaldi's log-mel filterbank energies, which are what speaker networks were trained on."""

from functools import cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from srefuse.arrays import FRAMES_PER_SECOND, Matrix, Vector

Window = Literal["povey", "hamming"]

WINDOW_SECONDS = 0.025
PRE_EMPHASIS = np.float32(0.97)
LOWEST_HERTZ = 20
ENERGY_FLOOR = np.finfo(np.float32).eps
BLOCK = 128  # frames that stay in the processor's cache


class Fbank(NamedTuple):
    """Kaldi's defaults hold for all that is not named here, but there is no dither."""

    rate: int
    filters: int
    window: Window
    full_scale: float  # what a sample of 1 is multiplied by

    def frames(self, samples: Vector) -> Matrix:
        """A view of the samples, with a row for each 10 ms."""
        width = int(self.rate * WINDOW_SECONDS)
        if len(samples) < width:
            return np.zeros((0, width), np.float32)
        return sliding_window_view(samples, width)[:: self.rate // FRAMES_PER_SECOND]

    def log_energies(self, frames: Matrix) -> Matrix:
        """(frames, filters)."""
        from scipy.fft import rfft

        width = frames.shape[1]
        size = 1 << (width - 1).bit_length()
        window, bank = _window(self.window, width) * np.float32(self.full_scale), _bank(self.rate, size, self.filters)
        energies, padded = np.empty((len(frames), self.filters), np.float32), np.zeros((BLOCK, size), np.float32)
        for start in range(0, len(frames), BLOCK):
            block = frames[start : start + BLOCK]
            block = block - block.mean(axis=1, keepdims=True)
            block[:, 1:] -= PRE_EMPHASIS * block[:, :-1]
            block[:, 0] *= 1 - PRE_EMPHASIS
            np.multiply(block, window, out=padded[: len(block), :width])
            parts = rfft(padded[: len(block)]).view(np.float32)
            np.matmul(np.square(parts, out=parts), bank, out=energies[start : start + BLOCK])
        return np.log(np.maximum(energies, ENERGY_FLOOR, out=energies), out=energies)


@cache
def _window(name: Window, width: int) -> Vector:
    return (np.hamming(width) if name == "hamming" else np.hanning(width) ** 0.85).astype(np.float32)


@cache
def _bank(rate: int, size: int, filters: int) -> Matrix:
    """Mel triangles as columns. Each bin has two equal rows, for the squares of its real and its imaginary part."""
    edges = np.linspace(np.log1p(LOWEST_HERTZ / 700), np.log1p(rate / 2 / 700), filters + 2)
    distance = np.abs(np.log1p(np.fft.rfftfreq(size, 1 / rate) / 700)[:, None] - edges[1:-1])
    return np.maximum(1 - distance / (edges[1] - edges[0]), 0).repeat(2, axis=0).astype(np.float32)
