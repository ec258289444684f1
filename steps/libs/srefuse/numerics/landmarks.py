"""Stretches of sound that two recordings share, found by matching pairs of spectral peaks (Wang 2003)."""

from functools import cached_property

import numpy as np

from srefuse.arrays import HOP, Mask, Matrix, Vector
from srefuse.compiling import cached_njit
from srefuse.numerics.cepstra_kernels import frame_powers

SIZE = 512
BINS = 256  # a peak is stored as frame * BINS + bin
LOWEST_BIN, HIGHEST_BIN = 16, 216  # the telephone's band
NEAR_BINS, NEAR_FRAMES = 7, 5  # a peak is the highest point this near
BLOCK = 6000  # frames
PARTNERS, MAX_FRAMES_APART = 8, 50  # each peak is paired with so many later ones
MAX_REPEATS = 50  # of one pair in a recording; a commoner one says nothing
MIN_PEAKS = 7  # that must agree on one alignment
MAX_GAP = 100  # frames between two of them
MARGIN = 40  # frames, for the sound before the first matched peak and after the last


def find_peaks(samples: Vector, is_used: Mask) -> Vector:
    """The peaks in the frames that `is_used` marks, in order of time."""
    window, peaks = np.hanning(SIZE).astype(np.float32), [np.zeros(0, np.int32)]
    padded = np.pad(samples, (SIZE // 3, SIZE))
    for start in range(0, len(is_used), BLOCK):
        used = is_used[start : start + BLOCK]
        power = frame_powers(padded[start * HOP :], len(used), 0.97, window, SIZE)[LOWEST_BIN:HIGHEST_BIN]
        is_peak = (power == _highest(_highest(power, NEAR_BINS).T, NEAR_FRAMES).T) & used
        is_peak &= power > 10 * np.median(power[:, :: len(used) // 100 + 1], axis=1, keepdims=True)  # over the noise
        bins, frames = np.divmod(np.flatnonzero(is_peak), len(used))
        peaks.append(np.sort((start + frames) * BINS + bins).astype(np.int32))
    return np.concatenate(peaks)


class Landmarks:
    def __init__(self, peaks: Vector) -> None:
        self.peaks = peaks

    @cached_property
    def pairs(self) -> Vector:
        """Sorted numbers whose high half holds two peaks' bins and distance, and whose low half the first's index."""
        frames, bins = np.divmod(self.peaks.astype(np.int64), BINS)
        first = np.repeat(np.arange(len(frames)), PARTNERS)
        second = (np.searchsorted(frames, frames + 2)[:, None] + np.arange(PARTNERS)).ravel()
        first, second = first[second < len(frames)], second[second < len(frames)]
        apart = frames[second] - frames[first]
        keys = (bins[first] * BINS + bins[second]) * (MAX_FRAMES_APART + 1) + apart
        return np.sort((keys << 32 | first)[apart <= MAX_FRAMES_APART])

    def shared_with(self, other: "Landmarks") -> list[tuple[int, int]]:
        """The first frame and the end of each stretch of this recording that is also in the other."""
        found = _shared(self.pairs, other.pairs, self.peaks // BINS, other.peaks // BINS)
        return [(max(start - MARGIN, 0), end + MARGIN) for start, end in found]

    def share_within(self, stretches: list[tuple[int, int]]) -> float:
        """The share of the peaks that lie in the stretches."""
        is_within = np.zeros(len(self.peaks), bool)
        for start, end in stretches:
            is_within[slice(*np.searchsorted(self.peaks, [start * BINS, end * BINS]))] = True
        return float(is_within.mean())


def _highest(values: Matrix, reach: int) -> Matrix:
    """The maximum over the rows within `reach`, by doubling."""
    values, width = np.pad(values, ((reach, reach), (0, 0))), 1
    while width <= 2 * reach:
        shift = min(width, 2 * reach + 1 - width)
        values, width = np.maximum(values[shift:], values[:-shift]), width + shift
    return values


@cached_njit()
def _shared(pairs: Vector, others: Vector, frames: Vector, other_frames: Vector) -> list[tuple[int, int]]:
    low, votes, first = 0xFFFFFFFF, [np.int64(0) for _ in range(0)], 0
    for pair in pairs:
        while first < len(others) and others[first] >> 32 < pair >> 32:
            first += 1
        if first + MAX_REPEATS < len(others) and others[first + MAX_REPEATS] >> 32 == pair >> 32:
            continue
        at = first
        while at < len(others) and others[at] >> 32 == pair >> 32:
            shift = np.int64(frames[pair & low] - other_frames[others[at] & low])
            # The true shift lies between two frames, so a match votes for both of its neighbours.
            votes.append(shift << 32 | pair & low)
            votes.append((shift + 1) << 32 | pair & low)
            at += 1
    votes.sort()
    stretches, start, count = [(0, 0) for _ in range(0)], 0, 0
    for at in range(len(votes)):
        count += at == start or votes[at] != votes[at - 1]
        frame = frames[votes[at] & low]
        if (
            at + 1 == len(votes)
            or votes[at + 1] >> 32 != votes[at] >> 32
            or frames[votes[at + 1] & low] > frame + MAX_GAP
        ):
            if count >= MIN_PEAKS:
                stretches.append((int(frames[votes[start] & low]), int(frame)))
            start, count = at + 1, 0
    return stretches
