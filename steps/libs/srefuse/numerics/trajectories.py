"""Operations along time on a (frames, coefficients) matrix."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from srefuse.arrays import Matrix
from srefuse.numerics.cepstra import dct_basis


def _repeat_edges(frames: Matrix, before: int, after: int) -> Matrix:
    return np.concatenate([frames[:1]] * before + [frames] + [frames[-1:]] * after)


def with_deltas(frames: Matrix, order: int, width: int) -> Matrix:
    """Append `order` successive regression slopes, each over `width` frames to either side."""
    count = len(frames)
    parts = [frames]
    scale = 1 / (2 * sum(lag**2 for lag in range(1, width + 1)))
    for _ in range(order):
        padded = _repeat_edges(parts[-1], width, width)
        slope = np.zeros(frames.shape, frames.dtype)
        for lag in range(1, width + 1):
            slope += lag * scale * (padded[width + lag :][:count] - padded[width - lag :][:count])
        parts.append(slope)
    return np.hstack(parts)


def temporal_dct(frames: Matrix, block: int, count: int) -> Matrix:
    """The lowest `count` DCT coefficients of each stream, over the `block` frames around each frame."""
    if len(frames) == 0:
        return np.zeros((0, frames.shape[1] * count), frames.dtype)
    blocks = sliding_window_view(_repeat_edges(frames, block // 2, (block - 1) // 2), block, axis=0)
    return (dct_basis(block, count).T @ blocks.transpose(0, 2, 1)).reshape(len(frames), -1)


def normalise(frames: Matrix, speech: Matrix, mean: bool, variance: bool) -> Matrix:
    """Remove from `frames` the mean and the variance that `speech` has."""
    average = np.full(len(speech), 1 / len(speech), speech.dtype)  # BLAS sums columns faster than np.mean
    centre = average @ speech
    centred = speech - centre
    result = frames if not mean else centred if frames is speech else frames - centre
    if variance:
        result = result / np.sqrt(average @ np.square(centred) + 1e-10)
    return result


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
