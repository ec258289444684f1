"""The mean over frames of every monomial up to degree three (the GLDS expansion, Campbell 2002)."""

from functools import cache

import numpy as np

from srefuse.arrays import Matrix, Vector

FRAMES_IN_FLOAT32 = 4096  # that are summed before the sums go to float64


def cubic_mean(frames: Matrix) -> Vector:
    """Mean of z[i] z[j] z[k] for i <= j <= k, in that order, with z = [1, frame]."""
    from srefuse.numerics.polynomial_kernels import LANES, cubic_sums  # numba is slow to import

    places = _places(frames.shape[1] + 1, LANES)
    total = np.zeros(len(places))
    for start in range(0, len(frames), FRAMES_IN_FLOAT32):
        total += cubic_sums(frames[start : start + FRAMES_IN_FLOAT32]).take(places)
    return (total / len(frames)).astype(np.float32)


@cache
def _places(size: int, lanes: int) -> Vector:
    """Where each monomial stands in the flattened result of `cubic_sums`."""
    i, j, k = np.transpose([(i, j, k) for i in range(size) for j in range(i, size) for k in range(j, size)])
    panel, lane = np.divmod(j * (j + 1) // 2 + i, lanes)
    return (panel * size + k) * lanes + lane
