"""The compiled loops of the front ends. Each works on many frames side by side, one in each lane."""

import numba
import numpy as np

from srefuse.arrays import HOP, Matrix, Vector
from srefuse.numerics import lanes
from srefuse.numerics.lanes import LANES, compiled, full, load, store


def frame_powers(samples: Vector, frames: int, emphasis: float, window: Vector, size: int, hop: int = HOP) -> Matrix:
    """(size / 2 + 1, frames): the power in each bin of an FFT of `size`, a power of two."""
    if len(window) > min(size, LANES * hop):
        raise ValueError(f"a window of {len(window)} samples is too long for an FFT of {size} and a hop of {hop}")
    half, power = size // 2, lanes.empty(size // 2 + 1, -(-frames // LANES))
    order = np.arange(half).reshape([2] * (half.bit_length() - 1)).T.ravel()  # each index with its bits reversed
    turns = np.exp(-2j * np.pi * np.arange(half + 1) / size).astype(np.complex64)
    # Two rows of lanes would do for a hop, but an odd number spreads them over the cache.
    hops, z = lanes.zeros(hop, 3).reshape(hop, -1), lanes.empty(half, 2)
    _powers(lanes.as_input(samples), np.float32(emphasis), window, order, turns, hops, z, power)
    return power.reshape(half + 1, -1)[:, :frames]


@compiled
def _powers(
    samples: Vector,
    emphasis: float,
    window: Vector,
    order: Vector,
    turns: Vector,
    hops: Matrix,
    z: Matrix,
    power: Matrix,
) -> None:
    """A real FFT as a complex one of half the length: even samples are z[:, 0], and odd ones z[:, 1]."""
    half, hop = len(z), len(hops)
    for panel in range(power.shape[1]):
        # With a hop in each column, the n-th samples of successive frames lie side by side.
        for column in range(LANES + len(window) // hop):
            start = (panel * LANES + column) * hop
            before = samples[start - 1] if 0 < start <= len(samples) else np.float32(0)
            for n in range(min(hop, len(samples) - start)):
                sample = samples[np.uint64(start + n)]
                hops[n, column], before = sample - emphasis * before, sample
        for n in range(2 * half):
            windowed = load(hops, (n % hop, n // hop)) * window[n] if n < len(window) else full(0)
            store(z, (order[n // 2], n % 2), windowed)
        span = 1
        while span < half:
            for first in range(0, half, 2 * span):
                for k in range(span):
                    turn, i, j = turns[k * (half // span)], first + k, first + k + span
                    a, b, c, d = load(z, (i, 0)), load(z, (i, 1)), load(z, (j, 0)), load(z, (j, 1))
                    c, d = c * turn.real - d * turn.imag, c * turn.imag + d * turn.real
                    store(z, (i, 0), a + c)
                    store(z, (i, 1), b + d)
                    store(z, (j, 0), a - c)
                    store(z, (j, 1), b - d)
            span *= 2
        for k in range(half + 1):
            turn, i, j = turns[k], k if k < half else 0, half - k if k else 0
            a, b, c, d = load(z, (i, 0)), load(z, (i, 1)), load(z, (j, 0)), load(z, (j, 1))
            real = a + c + (b + d) * turn.real + (a - c) * turn.imag
            imaginary = b - d + (b + d) * turn.imag - (a - c) * turn.real
            store(power, (k, panel), (real * real + imaginary * imaginary) * 0.25)


@compiled
def all_pole_cepstra(correlation: Matrix, cepstra: Matrix) -> None:
    """Fill `cepstra` (frames, 1 + count) with the error, then n x c[n], from autocorrelations (1 + order, frames).

    In float64, since a high order is ill conditioned on band-limited audio.
    """
    order, count, frames = len(correlation) - 1, cepstra.shape[1] - 1, len(cepstra)
    # No loop reads one row of an array and writes another, which would keep it from being vectorised.
    predictor, before = np.zeros((max(order, count) + 1, frames)), np.zeros((max(order, count) + 1, frames))
    error, total, scaled = correlation[0].copy(), np.empty(frames), np.empty((count + 1, frames))
    for step in range(1, order + 1):  # Levinson-Durbin
        predictor, before = before, predictor
        _convolve(before, correlation, step, total)
        for t in range(frames):
            predictor[step, t] = total[t] = (correlation[step, t] - total[t]) / error[t]
            error[t] *= 1 - total[t] ** 2
        for k in range(1, step):
            _reflect(before[k], total, before[step - k], predictor[k])
    for n in range(1, count + 1):
        _convolve(scaled, predictor, n, total)
        for t in range(frames):
            scaled[n, t] = n * predictor[n, t] + total[t]
    for t in range(frames):
        cepstra[t, 0] = error[t]
        for n in range(1, count + 1):
            cepstra[t, n] = scaled[n, t]


@numba.njit
def _convolve(left: Matrix, right: Matrix, n: int, total: Vector) -> None:
    total[:] = 0
    for k in range(1, n):
        for t in range(len(total)):
            total[t] += left[k, t] * right[n - k, t]


@numba.njit
def _reflect(old: Vector, reflection: Vector, mirrored: Vector, new: Vector) -> None:
    for t in range(len(new)):
        new[t] = old[t] - reflection[t] * mirrored[t]
