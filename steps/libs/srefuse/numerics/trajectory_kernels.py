"""The compiled loops of `trajectories`. They read and write whole rows of lanes, so arrays have values to spare."""

import numpy as np

from srefuse.arrays import Matrix, Vector
from srefuse.numerics import lanes
from srefuse.numerics.lanes import LANES, compiled, full, load, store

BLOCK_FRAMES = 64  # that stay in the processor's cache, and whose sums lose no digits in float32


def filtered(frames: Matrix, taps: Matrix, before: int) -> Matrix:
    """(frames, filters x width): each filter of `taps` (filters, length) on each column, from `before` frames back.

    The first and the last frame repeat beyond the ends.
    """
    (count, width), (filters, length) = frames.shape, taps.shape
    padded = np.zeros((count + length - 1) * width + LANES, np.float32)
    rows = padded[:-LANES].reshape(count + length - 1, width)
    rows[:before], rows[before : before + count], rows[before + count :] = frames[:1], frames, frames[-1:]
    result = np.empty(count * filters * width + LANES, np.float32)
    planes = lanes.zeros(filters, width * BLOCK_FRAMES // LANES + 1)
    _filter(padded, count, width, lanes.as_input(taps), planes.reshape(filters, -1), result)
    return result[:-LANES].reshape(count, filters * width)


def normalised(frames: Matrix, kept: Vector, speech: Vector, mean: bool, variance: bool) -> Matrix:
    """As `trajectories.normalise`."""
    (count, width), (kept, speech) = frames.shape, (np.array(rows, np.int64) for rows in (kept, speech))
    if not len(speech) or min(kept.min(initial=0), speech.min()) < 0 or max(kept.max(initial=0), speech.max()) >= count:
        raise ValueError(f"the rows are not among {count} frames, or none is speech")
    values, result = np.empty(frames.size + LANES, np.float32), np.empty(len(kept) * width + LANES, np.float32)
    values[:-LANES].reshape(frames.shape)[:], values[-LANES:] = frames, 0
    centre, scale = np.zeros(width + LANES, np.float32), np.ones(width + LANES, np.float32)
    centre[:width] = _mean_power(values, width, speech, centre, False)
    if variance:
        scale[:width] = 1 / np.sqrt(_mean_power(values, width, speech, centre, True) + 1e-10)
    _select(values, width, kept, centre * np.float32(mean), scale, result)
    return result[:-LANES].reshape(len(kept), width)


@compiled
def _filter(padded: Vector, count: int, width: int, taps: Matrix, planes: Matrix, result: Vector) -> None:
    for start in range(0, count, BLOCK_FRAMES):
        frames = min(BLOCK_FRAMES, count - start)
        for k in range(len(taps)):
            for at in range(0, frames * width, LANES):
                total = full(0)
                for tap in range(taps.shape[1]):
                    if taps[k, tap] != 0:
                        total = load(padded, (start + tap) * width + at) * taps[k, tap] + total
                store(planes, (k, at), total)
        for t in range(frames):
            for k in range(len(taps)):
                for d in range(0, width, LANES):  # each row writes over the spare lanes of the one before
                    store(result, ((start + t) * len(taps) + k) * width + d, load(planes, (k, t * width + d)))


@compiled
def _mean_power(values: Vector, width: int, rows: Vector, centre: Vector, squared: bool) -> Vector:
    totals, found = np.zeros(width + LANES), np.empty(LANES, np.float32)
    for start in range(0, len(rows), 4 * BLOCK_FRAMES):
        for d in range(0, width, LANES):
            total, middle = full(0), load(centre, d)
            for row in rows[start : start + 4 * BLOCK_FRAMES]:
                offset = load(values, row * width + d) - middle
                total = offset * offset + total if squared else offset + total
            store(found, 0, total)
            for lane in range(LANES):
                totals[d + lane] += found[lane]
    return totals[:width] / len(rows)


@compiled
def _select(values: Vector, width: int, rows: Vector, centre: Vector, scale: Vector, result: Vector) -> None:
    for t, row in enumerate(rows):
        for d in range(0, width, LANES):
            store(result, t * width + d, (load(values, row * width + d) - load(centre, d)) * load(scale, d))
