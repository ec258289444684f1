"""Sparse vectors as Kaldi matrices: a row [index, value] for each entry, then [length, 0]."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from srefuse.arrays import Array, Matrix, Vector

MAX_LENGTH = 2**24  # float32 holds whole numbers exactly up to here


def pack(indices: Vector, values: Vector, length: int) -> Matrix:
    """`indices` ascend. A vector with no entries packs to no rows, which means no evidence."""
    if length > MAX_LENGTH:
        raise ValueError(f"a sparse vector has at most {MAX_LENGTH} dimensions, not {length}")
    if len(indices) == 0:
        return np.zeros((0, 2), np.float32)
    return np.column_stack([np.append(indices, length), np.append(values, 0)]).astype(np.float32)


def is_packed(array: Array) -> bool:
    return array.ndim == 2 and array.shape[1] == 2 and array[-1, 1] == 0


def stack(vectors: Sequence[Array]) -> Matrix | csr_array:
    """One row for each vector, all dense or all packed, none empty."""
    if not is_packed(vectors[0]):
        return np.stack([vector.ravel() for vector in vectors], dtype=np.float32)
    starts = np.cumsum([0] + [len(vector) - 1 for vector in vectors], dtype=np.int32)
    indices = np.concatenate([vector[:-1, 0] for vector in vectors], dtype=np.int32, casting="unsafe")
    values = np.concatenate([vector[:-1, 1] for vector in vectors])
    return csr_array((values, indices, starts), shape=(len(vectors), int(vectors[0][-1, 0])))


def inner_products(left: Matrix | csr_array, right: Matrix | csr_array) -> Matrix:
    """left @ right.T, dense. Sparse rows are made dense a few at a time, which is far quicker than sparse @ sparse."""
    if not isinstance(left, csr_array):
        return left @ right.T
    blocks = [right @ left[start : start + 32].toarray(order="F").T for start in range(0, left.shape[0], 32)]
    return np.ascontiguousarray(np.hstack(blocks).T)
