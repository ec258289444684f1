"""Operations along time on a (frames, coefficients) matrix."""

from functools import cache

import numpy as np

from srefuse.arrays import Matrix, Vector
from srefuse.numerics.cepstra import dct_basis


def _filtered(frames: Matrix, taps: Matrix, before: int) -> Matrix:
    if frames.size == 0:
        return np.zeros((len(frames), frames.shape[1] * len(taps)), np.float32)
    from srefuse.numerics.trajectory_kernels import filtered  # numba is slow to import

    return filtered(frames, taps, before)


def with_deltas(frames: Matrix, order: int, width: int) -> Matrix:
    """Append `order` successive regression slopes, each over `width` frames to either side, as Kaldi does."""
    return _filtered(frames, _delta_taps(order, width), order * width) if order else frames


@cache
def _delta_taps(order: int, width: int) -> Matrix:
    lags, filters = np.arange(-width, width + 1), [np.ones(1)]
    for _ in range(order):
        filters.append(np.convolve(filters[-1], lags / (lags @ lags)))
    return np.array([np.pad(taps, (order - level) * width) for level, taps in enumerate(filters)], np.float32)


def temporal_dct(frames: Matrix, block: int, count: int) -> Matrix:
    """The lowest `count` DCT coefficients of each stream, over the `block` frames around each frame."""
    return _filtered(frames, dct_basis(block, count).T, block // 2)


def normalise(frames: Matrix, kept: Vector, speech: Vector, mean: bool, variance: bool) -> Matrix:
    """The rows `kept`, without the mean and the variance that the rows `speech` have."""
    from srefuse.numerics.trajectory_kernels import normalised

    return normalised(frames, kept, speech, mean, variance)


def warp(frames: Matrix, window: int) -> Matrix:
    """Feature warping: map each coefficient by rank to a standard normal, in stretches of about `window` frames."""
    from scipy.special import ndtri

    stretches = []
    for stretch in np.array_split(frames, max(round(len(frames) / window), 1)):
        quantiles = ndtri((np.arange(len(stretch)) + 0.5) / len(stretch))
        warped = np.empty_like(stretch)
        np.put_along_axis(warped, np.argsort(stretch, axis=0), quantiles[:, None], axis=0)
        stretches.append(warped)
    return np.concatenate(stretches)
