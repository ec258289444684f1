"""Rank normalisation (Stolcke et al. 2008): a value becomes the share of its column's background values below it."""

import numpy as np
from scipy.sparse import csr_array

from srefuse.arrays import Matrix, Vector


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
    ends = np.searchsorted(table, (np.arange(vectors.shape[1]) + 1) << 32)
    if isinstance(vectors, csr_array):
        by_column = vectors.tocsc()  # searches that follow the table's order stay in the cache
        columns = np.repeat(np.arange(vectors.shape[1]), np.diff(by_column.indptr))
        at_or_above = ends[columns] - np.searchsorted(table, _keys(columns, by_column.data))
        by_column.data = (1 - at_or_above / rows).astype(np.float32)
        return by_column.tocsr()
    at_or_above = ends[:, None] - np.searchsorted(table, _keys(np.arange(vectors.shape[1])[:, None], vectors.T))
    return np.ascontiguousarray(1 - at_or_above.T / rows, np.float32)
