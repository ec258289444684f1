"""The compiled loops of `compressed`. They check no index, so the arrays' shapes must agree."""

import numpy as np

from srefuse.arrays import Matrix
from srefuse.compiling import cached_njit

BLOCK_ROWS = 64  # that stay in the processor's cache while each column passes over them


@cached_njit()
def to_codes(columns: Matrix, values: Matrix, slopes: Matrix, codes: Matrix) -> None:
    """Fill in the bytes of `columns` (columns, rows). Each has four `values`, and three `slopes` between those."""
    for c in range(len(columns)):
        (low, first, third, high), (below, inside, above) = values[c], slopes[c]
        for t in range(columns.shape[1]):
            x = columns[c, t]
            code = (min(max(x, low), first) - low) * below + (min(max(x, first), third) - first) * inside
            codes[c, t] = np.int32(code + (min(max(x, third), high) - third) * above + np.float32(0.5))


@cached_njit()
def from_codes(codes: Matrix, tables: Matrix, matrix: Matrix) -> None:
    """Fill in `matrix` (rows, columns) from its `codes` (columns, rows) and each column's 256 values."""
    for start in range(0, len(matrix), BLOCK_ROWS):
        for c in range(len(codes)):
            for t in range(np.uint64(start), np.uint64(min(start + BLOCK_ROWS, len(matrix)))):
                matrix[t, c] = tables[c, codes[c, t]]
