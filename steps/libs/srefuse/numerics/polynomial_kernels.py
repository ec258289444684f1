"""The compiled loop of the GLDS expansion. Only pairs are formed, and a matrix product gives their third factor."""

import numpy as np

from srefuse.arrays import Array, Matrix
from srefuse.numerics import lanes
from srefuse.numerics.lanes import LANES, compiled, load, multiply, store

BLOCK_FRAMES = 64


def cubic_sums(frames: Matrix) -> Array:
    """(panels, k, LANES): the sum over frames of z[i] z[j] z[k] for i <= j <= k, with z = [1, frame].

    The pair (i, j) has lane number j (j + 1) / 2 + i. Places with k < j mean nothing.
    """
    size = frames.shape[1] + 1
    panels = -(-size * (size + 1) // 2 // LANES)
    sums = lanes.zeros(panels, size)
    # Whole rows of lanes are read and written, so both have room to spare. An odd width spreads rows over the cache.
    z = lanes.zeros(BLOCK_FRAMES, -(-size // LANES)).reshape(BLOCK_FRAMES, -1)
    pairs = lanes.zeros(BLOCK_FRAMES, (panels + 1) | 1)
    _add_cubes(lanes.as_input(frames), z, pairs.reshape(BLOCK_FRAMES, -1), lanes.empty(BLOCK_FRAMES), sums)
    return sums


@compiled
def _add_cubes(frames: Matrix, z: Matrix, pairs: Matrix, panel_of_pairs: Matrix, sums: Array) -> None:
    size = sums.shape[1]
    for start in range(0, len(frames), BLOCK_FRAMES):
        count = min(BLOCK_FRAMES, len(frames) - start)
        for t in range(count):
            z[t, 0] = 1
            for d in range(size - 1):
                z[t, np.uint64(1 + d)] = frames[np.uint64(start + t), d]
        for t in range(count):
            for j in range(size):  # each j writes over the spare lanes of the one before
                for i in range(0, j + 1, LANES):
                    store(pairs, (t, j * (j + 1) // 2 + i), load(z, (t, i)) * z[t, j])
        j = 0
        for panel in range(len(sums)):
            while (j + 1) * (j + 2) // 2 <= panel * LANES:
                j += 1
            for t in range(count):
                store(panel_of_pairs, t, load(pairs, (t, panel * LANES)))
            multiply(z[:count, j:size].T, panel_of_pairs, sums[panel, j:], True)
