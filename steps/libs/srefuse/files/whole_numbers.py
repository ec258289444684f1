"""Matrices of small whole numbers, such as alignments, as Kaldi's "CM2" and "CM3" with nothing lost.

The header has a minimum and a range. Each value is a code of two bytes, or of one, that runs linearly over that range.
"""

import numpy as np

from srefuse.arrays import Matrix
from srefuse.files.compressed import HEADER, TWO_BYTE_MARK

LOWEST, HIGHEST = -1, 32510
# With steps of a half, only odd codes above 512 occur. kaldiio reads some of the others wrong in the last digit.
MINIMUM, RANGE = -257.5, 65535 / 2


def fits(matrix: Matrix) -> bool:
    if matrix.ndim != 2 or len(matrix) <= 8 or matrix.size == 0 or (matrix[-2] != np.floor(matrix[-2])).any():
        return False
    return bool((matrix == np.floor(matrix).clip(LOWEST, HIGHEST)).all())


def encode(matrix: Matrix) -> bytes:
    """`matrix` is of bytes, or `fits`."""
    if matrix.dtype == np.uint8:
        return b"\0BCM3 " + HEADER.pack(0, 255, *matrix.shape) + matrix.tobytes()
    return TWO_BYTE_MARK + HEADER.pack(MINIMUM, RANGE, *matrix.shape) + (2 * (matrix - MINIMUM)).astype("<u2").tobytes()
