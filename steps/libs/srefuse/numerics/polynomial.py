"""The mean over frames of every monomial up to degree three (the GLDS expansion, Campbell 2002)."""

from functools import cache

import numpy as np

from srefuse.arrays import Matrix, Vector

BLOCK = 1024


@cache
def _lexicographic_order(size: int) -> Vector:
    """From triples i <= j <= k listed by j, i, k to the same listed by i, j, k."""
    triples = [(i, j, k) for j in range(size) for i in range(j + 1) for k in range(j, size)]
    return np.lexsort(np.transpose(triples)[::-1])


def cubic_mean(frames: Matrix) -> Vector:
    """Mean of z[i] z[j] z[k] for i <= j <= k, with z = [1, frame].

    Fixing the middle index makes the rest one matrix product, so no frame is ever expanded.
    """
    size = frames.shape[1] + 1
    order = _lexicographic_order(size)
    total = np.zeros(len(order))
    for start in range(0, len(frames), BLOCK):
        block = frames[start : start + BLOCK]
        z = np.ones((size, len(block)), np.float32)
        z[1:] = block.T
        products = [
            (z[: j + 1] * z[j]) @ z[j:].T if 2 * j < size else z[: j + 1] @ (z[j:] * z[j]).T for j in range(size)
        ]
        total += np.concatenate(products, axis=None)
    return (total[order] / len(frames)).astype(np.float32)
