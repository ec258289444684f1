"""Sparse vectors as Kaldi matrices: a row [index, value] for each entry, then [length, 0]."""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.sparse import csr_array

from srefuse.arrays import Array, Matrix, Vector

MAX_LENGTH = 2**24  # float32 holds whole numbers exactly up to here
BLOCK_VALUES = 2**25  # that are made dense at once
# From this share of entries, and so many rows on the other side, BLAS on dense blocks beats a sparse product.
DENSE_SHARE, DENSE_ROWS = 0.06, 32


class MixedVectorsError(ValueError):
    """They are not all dense, or all packed, and of one length that their indices stay below."""


def pack(indices: Vector, values: Vector, length: int) -> Matrix:
    """`indices` ascend. A vector with no entries packs to no rows, which means no evidence."""
    if length > MAX_LENGTH:
        raise ValueError(f"a sparse vector has at most {MAX_LENGTH} dimensions, not {length}")
    if len(indices) == 0:
        return np.zeros((0, 2), np.float32)
    return np.column_stack([np.append(indices, length), np.append(values, 0)]).astype(np.float32)


def is_packed(array: Array) -> bool:
    return array.ndim == 2 and array.shape[1] == 2 and array[-1, 1] == 0


def stack(vectors: Iterable[Array]) -> Matrix | csr_array:
    """One row for each vector, of which none is empty.

    The buffers grow in place, so a background of gigabytes is never held twice.
    """
    values, indices, starts, forms = bytearray(), bytearray(), [0], set()
    for vector in vectors:
        if packed := is_packed(vector):
            indices += vector[:-1, 0].astype(np.int32).data
        values += np.ascontiguousarray(vector[:-1, 1] if packed else vector, np.float32).data
        starts.append(len(values) // 4)
        forms.add((packed, int(vector[-1, 0]) if packed else vector.size))
        if len(forms) > 1:
            raise MixedVectorsError
    packed, length = forms.pop() if forms else (False, 0)
    data, shape = np.frombuffer(values, np.float32), (len(starts) - 1, length)
    if not packed:
        return data.reshape(shape)
    pointers = np.array(starts, np.int32 if len(data) < 2**31 else np.int64)
    if (columns := np.frombuffer(indices, np.int32)).view(np.uint32).max(initial=0) >= length:
        raise MixedVectorsError
    return csr_array((data, columns, pointers), shape=shape)


def inner_products(left: Matrix | csr_array, right: Matrix | csr_array) -> Matrix:
    """left @ right.T, dense."""
    if not isinstance(left, csr_array):
        return left @ right.T
    from srefuse.numerics.vector_kernels import sparse_products  # numba is slow to import

    return sparse_products(left, right)


def add_weighted_sums(totals: Matrix, weights: Matrix, vectors: Matrix | csr_array) -> None:
    """totals += weights @ vectors"""
    if not isinstance(vectors, csr_array):
        totals += (csr_array(weights) if np.mean(weights != 0) < DENSE_SHARE / 2 else weights) @ vectors
    elif not _is_quicker_dense(vectors, len(weights)):
        totals += weights @ vectors
    else:
        for rows, block in _dense_blocks(vectors):
            for start in range(0, totals.shape[1], 4096):
                totals[:, start : start + 4096] += weights[:, rows] @ block[:, start : start + 4096]


def _is_quicker_dense(vectors: csr_array, other_rows: int) -> bool:
    return other_rows >= DENSE_ROWS and vectors.nnz > DENSE_SHARE * vectors.shape[0] * vectors.shape[1]


def _dense_blocks(vectors: csr_array) -> Iterator[tuple[slice, Matrix]]:
    """Each block overwrites the one before."""
    count, length = vectors.shape
    buffer = np.empty((min(max(BLOCK_VALUES // length, 1), count), length), np.float32)
    for start in range(0, count, len(buffer)):
        block, bounds = buffer[: count - start], vectors.indptr[start : start + len(buffer) + 1]
        for row, begin, end in zip(block, bounds, bounds[1:], strict=False):
            row[:] = 0
            row[vectors.indices[begin:end].astype(np.intp)] = vectors.data[begin:end]
        yield slice(start, start + len(block)), block
