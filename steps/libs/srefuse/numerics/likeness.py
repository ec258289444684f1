"""Which labels sound like one person, judged with no trained threshold.

Two yardsticks come from the corpus itself: how alike the two halves of one label are, and how alike a label and its
near neighbours are, who are other people.
"""

from typing import NamedTuple

import numpy as np

from srefuse.arrays import Array, Matrix
from srefuse.numerics.subspaces import principal_axes

BROAD_AXES = 15  # the main directions among the labels, which tell gender and microphone, not who speaks
NEIGHBOUR = 5  # the nearest ones may be the same person; this many further on stands for other people
BLOCK = 256  # labels


class Pair(NamedTuple):
    first: int
    second: int
    closeness: float  # 0: as alike as near neighbours are; 1: as alike as one label's halves
    deviations: float  # by which it exceeds near neighbours, in those of all pairs


def nearest_pairs(halves: Array) -> list[Pair]:
    """Each label with its nearest others. halves: (labels, 2, dimensions), of at least eight labels."""
    count = len(halves)
    vectors = _flattened(halves.reshape(2 * count, -1), min(BROAD_AXES, count // 8))
    own = np.vecdot(vectors[::2], vectors[1::2])
    own = np.maximum(own, np.median(own))  # a label whose halves differ would make any neighbour look close
    rank = min(NEIGHBOUR, count // 3)
    nearest, likeness, scatter = np.empty((count, rank + 1), int), np.empty((count, rank + 1)), np.empty(count)
    for start in range(0, count, BLOCK):
        rows = np.arange(start, min(start + BLOCK, count))
        # The least of four, since two people who read one text match in a half or two.
        block = (vectors[2 * start : 2 * (start + BLOCK)] @ vectors.T).reshape(len(rows), 2, count, 2).min(axis=(1, 3))
        block[rows - start, rows] = -1
        scatter[rows] = 1.48 * np.median(np.abs(block - np.median(block, axis=1, keepdims=True)), axis=1)
        nearest[rows] = np.argsort(-block, axis=1)[:, : rank + 1]
        likeness[rows] = np.take_along_axis(block, nearest[rows], axis=1)
    pairs, deviation = {}, max(float(np.median(scatter)), 1e-6)
    for first, place in np.ndindex(count, rank):
        ends = sorted([first, int(nearest[first, place])])
        others = likeness[ends, rank].mean()
        excess = float(likeness[first, place] - others)
        pairs[*ends] = Pair(
            min(ends), max(ends), excess / max(float(own[ends].mean() - others), 0.05), excess / deviation
        )
    return list(pairs.values())


def _flattened(vectors: Matrix, axes_count: int) -> Matrix:
    """Centred unit vectors, whose leading axes are shrunk to the size of the next."""
    vectors = _unit(vectors - vectors.mean(axis=0))
    axes, variances = principal_axes(vectors, axes_count + 1)
    shrinkage = (1 - np.sqrt(variances[-1:] / variances)).astype(np.float32)
    return _unit(vectors - (vectors @ axes.T * shrinkage) @ axes)


def _unit(vectors: Matrix) -> Matrix:
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-20))
