"""Pitch from peaks of the normalised cross-correlation, joined by a Viterbi search with an unvoiced state.

Correlation finds the period from the harmonics, so it needs no fundamental, which the telephone removes. The search
runs twice. The second is drawn to the first's median, which keeps short voiced stretches in the speaker's octave.
"""

import numpy as np

from srefuse.arrays import HOP, RATE, WINDOW, Matrix, Vector
from srefuse.compiling import cached_njit
from srefuse.numerics.lanes import LANES, full, load, store

LOG_PITCH, VOICING, LOG_ENERGY = range(3)  # the columns of a track

LOW_RATE, STEP = RATE // 2, HOP // 2  # periods are sought at half the rate
BLOCKS = 3  # a correlation window spans this many steps, so neighbouring frames share their products
BAND = (120, 1200)  # Hz: above hum, and where harmonics are strong and sharp
TAPS = 65
CANDIDATES = 6
BALLAST = 0.01  # of the side's mean power, added to each window's so that quiet hum does not look voiced
# Costs, in units of correlation.
PER_OCTAVE_DOWN = 0.04  # every multiple of a period correlates as well as the period
PER_OCTAVE_JUMP = 1.0
VOICING_SWITCH = 0.35
PER_OCTAVE_FROM_MEDIAN, FREE_OCTAVES = 0.5, 0.4


def track_pitch(samples: Vector, min_hertz: float, max_hertz: float, threshold: float) -> Matrix:
    """(frames, 3): log pitch in Hz, voicing and log energy.

    Voicing is the correlation at the chosen period, and 0 in unvoiced frames, across which pitch is interpolated.
    `threshold` is the correlation above which a steady stretch counts as voiced.
    """
    frames = max(0, 1 + (len(samples) - WINDOW) // HOP)
    track = np.zeros((frames, 3), np.float32)
    if frames == 0:
        return track
    samples = np.ascontiguousarray(samples, np.float32)
    shortest, longest = int(LOW_RATE / max_hertz), int(np.ceil(LOW_RATE / min_hertz))
    # A window and its copy one typical period later are centred on the frame.
    lead = TAPS // 2 + BLOCKS * STEP + (shortest + longest) // 3 - WINDOW // 2
    padded = np.pad(samples - samples.mean(), (lead, TAPS + 2 * (BLOCKS * STEP + longest + 2)))
    low = _filter_and_halve(padded[::2].copy(), padded[1::2].copy(), _band_pass())
    periods, heights = _candidates(low, frames, shortest, longest, BALLAST * np.mean(low**2) * BLOCKS * STEP + 1e-12)

    octaves = np.log2(LOW_RATE / periods)
    gains = heights - np.float32(PER_OCTAVE_DOWN) * (np.float32(np.log2(max_hertz)) - octaves)
    voiced, chosen = _search(octaves, gains, threshold)
    if len(voiced):
        distance = np.abs(octaves - np.median(octaves[voiced, chosen]))
        gains -= PER_OCTAVE_FROM_MEDIAN * np.maximum(distance - FREE_OCTAVES, 0)
        voiced, chosen = _search(octaves, gains, threshold)
    if len(voiced):
        track[:, LOG_PITCH] = np.interp(np.arange(frames), voiced, octaves[voiced, chosen] * np.log(2))
        track[voiced, VOICING] = np.clip(heights[voiced, chosen], 1e-3, 1)
    else:
        track[:, LOG_PITCH] = np.log(min_hertz * max_hertz) / 2
    windows = np.lib.stride_tricks.sliding_window_view(padded[lead : lead + len(samples)], WINDOW)[::HOP]
    track[:, LOG_ENERGY] = np.log(np.vecdot(windows, windows) / WINDOW + 1e-10)
    return track


def _band_pass() -> Vector:
    time, window = np.arange(TAPS) - TAPS // 2, np.hanning(TAPS + 2)[1:-1]
    lower, upper = (np.sinc(2 * hertz / RATE * time) * window for hertz in BAND)
    return (upper / upper.sum() - lower / lower.sum()).astype(np.float32)


def _search(octaves: Matrix, gains: Matrix, threshold: float) -> tuple[Vector, Vector]:
    """The voiced frames, and the candidate chosen in each."""
    path = _best_path(octaves, gains, threshold)
    voiced = np.flatnonzero(path < CANDIDATES)
    return voiced, path[voiced]


@cached_njit(fastmath=True)
def _filter_and_halve(even: Vector, odd: Vector, taps: Vector) -> Vector:
    result = np.zeros(len(odd) - TAPS // 2, np.float32)
    for first in range(0, len(result), 1024):  # a piece stays in the cache while all taps pass over it
        piece = result[first : first + 1024]
        for tap in range(TAPS):
            source, weight = (odd if tap % 2 else even)[first + tap // 2 :], taps[tap]
            for index in range(len(piece)):
                piece[index] += weight * source[index]
    return result


@cached_njit(fastmath=True, error_model="numpy")
def _candidates(low: Vector, frames: int, shortest: int, longest: int, ballast: float) -> tuple[Matrix, Matrix]:
    """Each frame's highest peaks: their periods in samples, and their heights (-1 where there are too few)."""
    lags, width = longest - shortest + 3, BLOCKS * STEP  # one more lag at each end shows whether that end is a peak
    energies = np.empty(len(low) - width, np.float32)
    energy = np.sum(low[:width].astype(np.float64) ** 2)
    for index in range(len(energies)):
        energies[index] = max(energy, 0) + ballast
        energy += np.float64(low[index + width]) ** 2 - np.float64(low[index]) ** 2
    inverse_norm = np.float32(1) / np.sqrt(energies)

    periods = np.full((frames, CANDIDATES), shortest, np.float32)
    heights = np.full((frames, CANDIDATES), -1, np.float32)
    products = np.zeros((BLOCKS, lags + LANES), np.float32)
    low = np.concatenate((low, np.zeros(LANES, np.float32)))  # the last row of lanes runs past the last lag
    correlation, peaks = np.empty(lags, np.float32), np.empty(lags, np.int64)
    for block in range(frames + BLOCKS - 1):
        for lag in range(0, lags, LANES):
            delay, total = shortest - 1 + lag, full(0)
            for index in range(block * STEP, (block + 1) * STEP):
                total = load(low, index + delay) * low[np.uint64(index)] + total
            store(products, (block % BLOCKS, lag), total)
        frame = block - BLOCKS + 1
        if frame < 0:
            continue
        scale, later = inverse_norm[frame * STEP], inverse_norm[frame * STEP + shortest - 1 :]
        for lag in range(lags):
            total = np.float32(0)
            for part in range(BLOCKS):
                total += products[part, lag]
            correlation[lag] = total * scale * later[lag]
        count = 0
        for lag in range(1, lags - 1):
            peaks[count], value = lag, correlation[lag]
            count += (value > 0.15) & (value > correlation[lag - 1]) & (value >= correlation[lag + 1])
        for number in range(count):
            lag = peaks[number]
            before, value, after = correlation[lag - 1], correlation[lag], correlation[lag + 1]
            shift = (after - before) / (2 * ((value - before) + (value - after)))  # to the top of a parabola
            height = value + shift * (after - before) / 4
            slot = number if number < CANDIDATES else np.argmin(heights[frame])
            if height > heights[frame, slot] + 0.02:  # near ties go to the shorter period
                heights[frame, slot], periods[frame, slot] = height, shortest - 1 + lag + shift
    return periods, heights


@cached_njit(fastmath=True)
def _best_path(octaves: Matrix, gains: Matrix, threshold: float) -> Vector:
    """The state of each frame: a candidate, or CANDIDATES for unvoiced."""
    frames = len(gains)
    came_from = np.empty((frames, CANDIDATES + 1), np.int8)
    score, new = np.zeros(CANDIDATES + 1), np.zeros(CANDIDATES + 1)
    for frame in range(frames):
        previous = max(frame - 1, 0)
        new[CANDIDATES], came_from[frame, CANDIDATES] = score[CANDIDATES], CANDIDATES
        for state in range(CANDIDATES):
            if score[state] - VOICING_SWITCH > new[CANDIDATES]:
                new[CANDIDATES], came_from[frame, CANDIDATES] = score[state] - VOICING_SWITCH, state
            best, origin = score[CANDIDATES] - VOICING_SWITCH, CANDIDATES
            for other in range(CANDIDATES):
                value = score[other] - PER_OCTAVE_JUMP * abs(octaves[frame, state] - octaves[previous, other])
                if value > best:
                    best, origin = value, other
            new[state], came_from[frame, state] = best + gains[frame, state] - threshold, origin
        for state in range(CANDIDATES + 1):
            score[state] = new[state]
    path, state = np.empty(frames, np.int8), int(np.argmax(score))
    for frame in range(frames - 1, -1, -1):
        path[frame] = state
        state = came_from[frame, state]
    return path
