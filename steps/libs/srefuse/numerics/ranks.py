"""Rank normalisation (Stolcke et al. 2008): a value becomes the share of its column's background values below it."""

import numpy as np
from scipy.sparse import csr_array

from srefuse.arrays import Matrix, Vector

BLOCK_COLUMNS = 128  # whose temporary arrays stay in the processor's cache


def _keys(columns: Vector, values: Matrix) -> Matrix:
    """Integers that order by column, then by value, so that one search serves all columns."""
    bits = np.ascontiguousarray(values + np.float32(0), np.float32).view(np.int32)  # adding 0 turns -0 into 0
    return (columns.astype(np.int64) << 32) + (bits ^ ((bits >> 31) & 0x7FFFFFFF)) + 2**31


def rank_table(background: Matrix | csr_array) -> Vector:
    if isinstance(background, csr_array):
        return np.sort(_keys(background.indices, background.data))
    return np.sort(_keys(np.arange(background.shape[1]), background), axis=None)


def ranks(vectors: Matrix | csr_array, table: Vector, rows: int) -> Matrix | csr_array:
    """`rows` is the size of the table's background. A sparse vector is non-negative, and its zeros stay zero."""
    from srefuse.numerics.vector_kernels import count_at_or_above  # numba is slow to import

    columns = np.arange(vectors.shape[1] + 1)
    bounds = np.searchsorted(table, columns << 32)
    if isinstance(vectors, csr_array):
        by_column = vectors.tocsc()
        keys = _keys(np.repeat(columns[:-1], np.diff(by_column.indptr)), by_column.data)
        by_column.data = (1 - count_at_or_above(table, bounds, keys, by_column.indptr) / rows).astype(np.float32)
        return by_column.tocsr()
    shares = np.empty(vectors.shape, np.float32)
    for start in range(0, vectors.shape[1], BLOCK_COLUMNS):
        own = columns[start : start + BLOCK_COLUMNS + 1]
        keys = _keys(own[:-1, None], vectors[:, start : own[-1]].T)
        counts = count_at_or_above(table, bounds[own], keys.ravel(), (own - start) * len(vectors))
        shares[:, start : own[-1]] = 1 - counts.reshape(keys.shape).T / rows
    return shares
