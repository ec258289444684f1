"""Long vectors at about a byte a value, and their indices at about a byte each.

Each run of BLOCK values shares a scale, so rounding moves a vector by under 1% of its length, as a rule.
"""

import numpy as np

from srefuse.arrays import Array, Vector

BLOCK = 32
LONG = 2048  # values. A shorter vector is not worth rounding, and its errors would not average out
EXACT = 32  # values at each end of a model, where it keeps its impostor statistics and its bias
SKIP = 255  # the gap that moves on without marking an index
HEADER_BYTES = 12


def to_codes(values: Vector) -> tuple[Array, Array]:
    """The codes, int8 (blocks, BLOCK), and each block's step, float32 (blocks, 1). Zeros fill the last block."""
    blocks = np.pad(values.astype(np.float32, copy=False), (0, -len(values) % BLOCK)).reshape(-1, BLOCK)
    peaks = np.abs(blocks).ravel()
    for _ in range(BLOCK.bit_length() - 1):  # numpy is slow to reduce short rows
        peaks = np.maximum(peaks[::2], peaks[1::2])
    steps = np.maximum(peaks / 127, np.float32(1e-30))[:, None]
    return np.rint(blocks / steps).astype(np.int8), steps


def from_codes(codes: Array, steps: Array, count: int) -> Vector:
    return (codes * steps).ravel()[:count]


def to_gaps(indices: Vector, starts: Vector) -> Vector:
    """Rows of ascending indices as bytes, each one's distance from the one before. `starts` bounds the rows."""
    gaps = np.diff(indices, prepend=indices.dtype.type(0))
    firsts = starts[:-1][np.diff(starts) > 0]
    gaps[firsts] = indices[firsts]
    far = np.flatnonzero(gaps >= SKIP)
    skips, gaps[far] = np.divmod(gaps[far], SKIP)
    return np.insert(gaps.astype(np.uint8), np.repeat(far, skips), SKIP)


def from_gaps(gaps: Vector, starts: Vector) -> Vector:
    from srefuse.numerics.vector_kernels import summed_gaps  # numba is slow to import

    return summed_gaps(gaps, starts, SKIP)


def pack_model(model: Vector) -> Vector:
    """An enrolled model as bytes. Its two ends stay exact.

    So do the indices of an SVM in its dual form, which ends in minus infinity, and all that stands before them.
    """
    model = np.ascontiguousarray(model, np.float32)
    first, end = _run_of_indices(model) if len(model) and model[-1] == -np.inf else (EXACT, EXACT)
    rounded = (len(model) - end - EXACT) // BLOCK * BLOCK
    if rounded <= 0:
        first = end = rounded = 0
    codes, steps = to_codes(model[end : end + rounded])
    gaps = to_gaps(model[first:end].astype(np.int32), np.array([0, end - first]))
    exact = np.concatenate([model[:first], model[end + rounded :]])
    parts = np.array([first, len(exact), rounded], np.int32), exact, steps, codes, gaps
    return np.concatenate([part.ravel().view(np.uint8) for part in parts])


def unpack_model(packed: Vector) -> Vector:
    first, exact_count, rounded = packed[:HEADER_BYTES].view(np.int32).tolist()
    bounds = np.cumsum([HEADER_BYTES, 4 * exact_count, 4 * rounded // BLOCK, rounded])
    _, exact, steps, codes, gaps = np.split(packed, bounds)
    values = from_codes(codes.view(np.int8).reshape(-1, BLOCK), steps.view(np.float32)[:, None], rounded)
    indices = from_gaps(gaps, np.array([0, np.count_nonzero(gaps != SKIP)])) if len(gaps) else gaps
    exact = exact.view(np.float32)
    return np.concatenate([exact[:first], indices, values, exact[first:]], dtype=np.float32, casting="unsafe")


def _run_of_indices(model: Vector) -> tuple[int, int]:
    """The bounds of the longest run of ascending whole numbers."""
    is_index = (model == np.floor(model)) & (model >= 0) & (model < 2**24)
    breaks = np.flatnonzero(~(is_index[:-1] & is_index[1:] & (model[:-1] < model[1:]))) + 1
    bounds = np.concatenate([[0], breaks, [len(model)]])
    longest = np.diff(bounds).argmax()
    first, end = bounds[longest : longest + 2].tolist()
    return (first, end) if end - first > BLOCK else (len(model), len(model))
