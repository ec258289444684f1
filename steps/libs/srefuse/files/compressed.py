"""Kaldi's compressed matrix of one byte a value, "CM". kaldiio's code for it takes longer than making the features.

After the matrix's range and shape, each column has its minimum, quartiles and maximum as 16-bit steps of that range.
Then come the bytes, column by column. They run linearly from each of those four values to the next.
"""

import struct

import numpy as np

from srefuse.arrays import Matrix

MARK = b"\0BCM "
HEADER = struct.Struct("<ffii")  # minimum, range, rows, columns
STEPS = 65535
KNOTS = np.array([0, 64, 192, 255], np.float32)  # the bytes that stand for the four values
SHARES = np.array([np.interp(np.arange(256), KNOTS, knot) for knot in np.eye(4)], np.float32)  # of each, in a byte


def encode(matrix: Matrix) -> bytes:
    """`matrix` is float32, with at least five rows."""
    from srefuse.files.compressed_kernels import to_codes  # numba is slow to import

    columns, rows = np.array(matrix.T, order="C"), len(matrix)
    marks = np.sort(columns)[:, [0, rows // 4, 3 * (rows // 4), rows - 1]].astype(np.float64)
    low, span = marks.min(), np.float32(np.ptp(marks) or 1 + abs(marks.min()))
    # The four must rise strictly, which is that they never fall once 0, 1, 2 and 3 are taken off.
    steps = np.maximum.accumulate(np.rint((marks - low) / span * STEPS) - np.arange(4), axis=1)
    steps = (np.minimum(steps, STEPS - 3) + np.arange(4)).astype("<u2")
    values, codes = _values(low, span, steps), np.empty(columns.shape, np.uint8)
    to_codes(columns, values, np.diff(KNOTS) / np.maximum(np.diff(values), np.float32(1e-30)), codes)
    return b"".join([MARK, HEADER.pack(low, span, *matrix.shape), steps.tobytes(), codes.tobytes()])


def decode(entry: bytes) -> Matrix:
    from srefuse.files.compressed_kernels import from_codes

    low, span, rows, columns = HEADER.unpack_from(entry, len(MARK))
    steps = np.frombuffer(entry, "<u2", 4 * columns, len(MARK) + HEADER.size).reshape(columns, 4)
    codes = np.frombuffer(entry, np.uint8, rows * columns, len(MARK) + HEADER.size + steps.nbytes)
    matrix = np.empty((rows, columns), np.float32)
    from_codes(codes.reshape(columns, rows), _values(low, span, steps) @ SHARES, matrix)
    return matrix


def _values(low: float, span: float | np.float32, steps: Matrix) -> Matrix:
    return (low + steps * (float(span) / STEPS)).astype(np.float32)
