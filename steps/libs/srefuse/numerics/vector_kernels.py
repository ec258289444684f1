"""The compiled loops over whole vectors: products of sparse ones, their indices, and ranks."""

import numpy as np
from scipy.sparse import csr_array

from srefuse.arrays import Array, Matrix, Vector
from srefuse.numerics import lanes
from srefuse.numerics.lanes import LANES, compiled, full, load, store

BLOCK_VALUES = 2**16  # of the dense copy that products are taken with, which stays in the processor's cache


def sparse_products(left: csr_array, right: csr_array) -> Matrix:
    """left @ right.T, dense. Each entry of `right` meets LANES rows of `left` at once."""
    if left.shape[1] != right.shape[1]:
        raise ValueError(f"vectors of {left.shape[1]} and of {right.shape[1]} dimensions have no inner product")
    products = np.empty((left.shape[0], right.shape[0]), np.float32)
    (*entries, starts), (*other_entries, other_starts) = _sorted_parts(left), _sorted_parts(right)
    block = lanes.zeros(BLOCK_VALUES // LANES)
    for first in range(0, len(products), LANES):
        skipped = first if left is right else 0  # a Gram matrix is symmetric
        rows, found = slice(first, first + LANES), lanes.zeros(right.shape[0] - skipped)
        bounds = starts[first : first + LANES + 1]
        _add_products(*entries, bounds, *other_entries, other_starts[skipped:], left.shape[1], block, found)
        products[rows, skipped:] = found.T[: len(bounds) - 1]
        if skipped:
            products[rows, :skipped] = products[:skipped, rows].T
    return products


def count_at_or_above(table: Vector, bounds: Vector, keys: Vector, key_bounds: Vector) -> Vector:
    """For each key of group g, how many values of the ascending run table[bounds[g] : bounds[g + 1]] are as high.

    The keys of group g are keys[key_bounds[g] : key_bounds[g + 1]].
    """
    if len(bounds) != len(key_bounds) or bounds[-1] > len(table) or key_bounds[-1] != len(keys):
        raise ValueError("the groups do not fit the table and the keys")
    counts, (bounds, key_bounds) = (
        np.empty(len(keys), np.int32),
        (_read_only(b, np.int64) for b in (bounds, key_bounds)),
    )
    _count(lanes.as_input(table), bounds, lanes.as_input(keys), key_bounds, counts)
    return counts


def summed_gaps(gaps: Vector, starts: Vector, skip: int) -> Vector:
    """The running sums of each row's gaps, as int32. A gap of `skip` counts in the sums, but gives none of its own."""
    if starts[0] != 0 or (np.diff(starts) < 0).any() or np.count_nonzero(gaps != skip) != starts[-1]:
        raise ValueError("the gaps do not fit the rows")
    indices = np.empty(starts[-1], np.int32)
    _sum_gaps(_read_only(gaps, np.uint8), _read_only(starts, np.uint64), skip, indices)
    return indices


def _read_only(array: Array, kind: type) -> Array:
    view: Array = np.ascontiguousarray(array, kind).view()
    view.flags.writeable = False
    return view


def _sorted_parts(vectors: csr_array) -> tuple[Vector, Vector, Vector]:
    vectors = vectors if vectors.has_sorted_indices else vectors.sorted_indices()
    return lanes.as_input(vectors.data), _read_only(vectors.indices, np.int32), vectors.indptr.astype(np.uint64)


@compiled
def _add_products(
    values: Vector,
    indices: Vector,
    starts: Vector,
    other_values: Vector,
    other_indices: Vector,
    other_starts: Vector,
    length: int,
    block: Matrix,
    products: Matrix,
) -> None:
    """`block` holds zeros before and after. In between it holds some columns of the rows that `starts` marks."""
    places, other_places, one = starts[:-1].copy(), other_starts[:-1].copy(), np.uint64(1)
    for first in range(0, length, len(block)):
        for lane in range(len(places)):
            at = places[lane]
            while at < starts[lane + 1] and 0 <= indices[at] - first < len(block):
                block[np.uint64(indices[at] - first), lane] += values[at]
                at += one
            places[lane] = at
        for row in range(len(other_places)):
            at, end, total = other_places[row], other_starts[row + 1], full(0)
            while at < end and np.uint64(other_indices[at] - first) < np.uint64(len(block)):
                total = load(block, other_indices[at] - first) * other_values[at] + total
                at += one
            other_places[row] = at
            store(products, row, load(products, row) + total)
        for column in range(len(block)):
            store(block, column, full(0))


@compiled
def _sum_gaps(gaps: Vector, starts: Vector, skip: int, indices: Vector) -> None:
    at = np.uint64(0)
    for row in range(len(starts) - 1):
        place, end, index = starts[row], starts[row + 1], 0
        while place < end:
            index += gaps[at]
            indices[place] = index
            place += np.uint64(gaps[at] != skip)
            at += np.uint64(1)


@compiled
def _count(table: Vector, bounds: Vector, keys: Vector, key_bounds: Vector, counts: Vector) -> None:
    """A group's binary searches advance in step, so that none waits for a branch or for another's memory."""
    for group in range(len(bounds) - 1):
        run = table[bounds[group] : bounds[group + 1]]
        sought, below = (
            keys[key_bounds[group] : key_bounds[group + 1]],
            counts[key_bounds[group] : key_bounds[group + 1]],
        )
        below[:] = 0
        left = len(run)
        while left > 0:
            step = max(left // 2, 1)
            for k in range(len(sought)):
                below[k] += step & -np.int64(run[np.uint64(below[k] + step - 1)] < sought[k])
            left -= step
        for k in range(len(sought)):
            below[k] = len(run) - below[k]
