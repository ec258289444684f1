"""Rank normalisation (Stolcke et al. 2008): a value becomes the share of its column's background values below it."""

import numpy as np
from scipy.sparse import csr_array

from srefuse.arrays import Matrix, Vector

BLOCK_COLUMNS = 128  # whose temporary arrays stay in the processor's cache


def rank_table(background: Matrix | csr_array) -> tuple[Vector, Vector]:
    """Each column's values in ascending order, end to end, and the bounds of the columns."""
    if not isinstance(background, csr_array):
        columns = np.sort(background.T.astype(np.float32, order="C"))
        return columns.ravel(), np.arange(len(columns) + 1) * len(background)
    by_column = background.tocsc().astype(np.float32)
    for start, end in zip(by_column.indptr.tolist(), by_column.indptr[1:].tolist(), strict=False):
        by_column.data[start:end].sort()
    return by_column.data, by_column.indptr


def ranks(vectors: Matrix | csr_array, table: Vector, bounds: Vector, rows: int) -> Matrix | csr_array:
    """`rows` is the size of the table's background. A sparse vector is non-negative, and its zeros stay zero."""
    from srefuse.numerics.vector_kernels import count_at_or_above  # numba is slow to import

    if isinstance(vectors, csr_array):
        by_column = vectors.tocsc()
        counts = count_at_or_above(table, bounds, by_column.data, by_column.indptr)
        by_column.data = 1 - counts.astype(np.float32) / np.float32(rows)
        return by_column.tocsr()
    shares = np.empty(vectors.shape, np.float32)
    for start in range(0, vectors.shape[1], BLOCK_COLUMNS):
        keys = vectors[:, start : start + BLOCK_COLUMNS].T
        own = np.arange(len(keys) + 1)
        counts = count_at_or_above(table, bounds[start + own], keys.ravel(), own * len(vectors))
        shares[:, start : start + BLOCK_COLUMNS] = 1 - counts.reshape(keys.shape).T.astype(np.float32) / np.float32(
            rows
        )
    return shares
