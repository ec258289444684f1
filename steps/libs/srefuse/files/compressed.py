"""Kaldi's compressed matrices. kaldiio's code for them takes longer than making the features.

"CM" has one byte a value. After the matrix's range and shape, each column has its minimum, quartiles and maximum as
16-bit steps of that range. Then come the bytes, column by column. They run linearly from each of those four values to
the next.
"""

import struct

import numpy as np

from srefuse.arrays import Array, Matrix, Vector

MARK, TWO_BYTE_MARK = b"\0BCM ", b"\0BCM2 "
LONG_VECTOR = 2048  # values, which no frame of features has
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


def encode_vector(vector: Vector) -> bytes:
    """Kaldi's "CM2", of two bytes a value. Kaldi compresses no vectors, so it is a matrix of one row."""
    low, span = vector.min(), np.float32(np.ptp(vector) or 1)
    codes = np.rint((vector - low) / span * np.float32(STEPS)).astype("<u2")
    return TWO_BYTE_MARK + HEADER.pack(low, span, 1, len(vector)) + codes.tobytes()


def decode_two_bytes(entry: bytes) -> Array:
    """A long matrix of one row comes back as the vector that it stands for."""
    low, span, rows, columns = HEADER.unpack_from(entry, len(TWO_BYTE_MARK))
    values = np.frombuffer(entry, "<u2", rows * columns, len(TWO_BYTE_MARK) + HEADER.size).astype(np.float32)
    values *= np.float32(span / STEPS)
    values += np.float32(low)
    return values if rows == 1 and columns > LONG_VECTOR else values.reshape(rows, columns)


def _values(low: float, span: float | np.float32, steps: Matrix) -> Matrix:
    return (low + steps * (float(span) / STEPS)).astype(np.float32)
