"""Which frames are a voice, which are background, and which are an intrusion such as a tone or music.

The detector has no trained weights. It rests on two facts: a voice has harmonics, and they never stay still, whereas
the partials of tones and instruments do. Its thresholds were set on LibriTel's background, real rooms and hold music.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from srefuse.arrays import HOP, RATE, WINDOW, Mask, Matrix, Vector
from srefuse.numerics.vad import BACKGROUND, INTRUSION, SILENT_DB, VOICE, floor_and_peak, frame_levels, widened

STEP = 4  # frames. The spectra are 40 ms apart, and all counts below are of such steps
BAND = (100, 3400)  # Hz
BLOCK = 1500  # steps that are analysed together, and that share an estimate of hum and steady noise
LONG, SHORT = 1024, 512  # samples: one window resolves partials, the other follows a moving pitch
PERIODS = (RATE // 450, RATE // 65)  # of a voice, in samples
FLOOR_BINS = 31  # over which the floor is smoothed
HARMONIC_BINS = 110  # up to 1,800 Hz, where harmonics outlast noise and codecs

HELD_LAG = 3  # the two long windows that are compared barely overlap
VOICING_WEIGHT, CHANCE_VOICING = 0.4, 0.3  # a monotonous voice is held too, but has one clear pitch
DIP_WEIGHT, DIP_DB, DIP_STEPS = 0.3, 30.0, 12  # speech falls quiet between syllables, and most music does not
SWITCH_COST = 2.5  # of a change between music and the rest, in summed likeness
VOICED, BUZZ = 0.42, 0.7
CLICK = 0.15  # of a window's energy in one sample
REACH = 6  # how far consonants and short pauses lie from a voiced sound
MARGIN = 2  # around an intrusion, for the width of the windows
PURE, PEAK_BINS = 0.93, 4  # a tone has this share of its power in two peaks of this half-width
KEYPAD = np.array([[697, 770, 852, 941], [1209, 1336, 1477, 1633]])  # Hz. These tones can be too short to seem steady
STEADY = 0.01  # the squared relative change of a tone's spectrum in a step
BURST_DB = 5.0  # above the voiced peak
DROPOUT_DB = 10.0  # below the pauses of the speech


def classify_sounds(samples: Vector) -> Vector:
    """BACKGROUND, VOICE or INTRUSION for each frame."""
    levels = frame_levels(samples)
    is_silent = levels <= SILENT_DB
    if is_silent.all():
        return np.full(len(levels), INTRUSION)
    held, voicing, is_tone = _measures(samples, is_silent[::STEP])
    lean = held - VOICING_WEIGHT * np.maximum(voicing - CHANCE_VOICING, 0) - DIP_WEIGHT * _dips(levels[::STEP])
    is_foreign = widened(best_stretches(np.where(is_tone, 1, lean), SWITCH_COST) | is_tone, MARGIN)
    is_voiced = _in_pairs((voicing > VOICED) & ~is_foreign)
    is_voice = widened(is_voiced, REACH) & ~is_foreign
    is_foreign = _runs_holding(~is_voice, is_foreign)  # with the gaps of a ring, and a drum before the first note

    masks = is_voiced, is_voice, is_foreign
    is_voiced, is_voice, is_foreign = (np.repeat(steps, STEP)[: len(levels)] for steps in masks)
    if is_voice.any():
        floor, peak = floor_and_peak(levels[is_voice])
        is_silent |= levels < floor - DROPOUT_DB
        # A burst would outweigh the speech. Next to a voiced sound it must be louder than any consonant.
        is_burst = levels > np.where(is_voice, floor_and_peak(levels[is_voiced])[1] + BURST_DB, peak)
        is_foreign |= widened(is_burst & ~is_voiced, MARGIN * STEP)
    return np.where(is_foreign | is_silent, INTRUSION, np.where(is_voice, VOICE, BACKGROUND))


def best_stretches(gains: Vector, switch_cost: float) -> Mask:
    """The choice of steps whose gains, less the cost of each change between chosen and not, have the highest sum."""
    from srefuse.numerics.sounds_kernels import path_leads

    leads = path_leads(gains.astype(np.float64), float(switch_cost))
    is_settled = np.abs(leads) > switch_cost
    is_settled[-1] = True
    settled = np.flatnonzero(is_settled)
    return leads[settled[np.searchsorted(settled, np.arange(len(leads)))]] > 0


def _measures(samples: Vector, is_silent: Mask) -> tuple[Vector, Vector, Mask]:
    """For each step: how alike the partials before and after it are, how clear its pitch is, and if it is a tone."""
    from srefuse.numerics.sounds_kernels import ripple  # numba is slow to import

    emphasised = np.pad(samples[1:] - np.float32(0.9) * samples[:-1], LONG)
    centre = LONG + WINDOW // 2 + (STEP - 1) * HOP // 2

    blocks = []
    for steps in np.array_split(np.arange(len(is_silent)), -(-len(is_silent) // BLOCK)):
        block, first = slice(steps[0], steps[-1] + 1), centre + steps[0] * STEP * HOP
        long_windows, short_windows = emphasised[first - LONG // 2 :], emphasised[first - SHORT // 2 :]
        partials = ripple(_foreground(long_windows, LONG, is_silent[block]), 7)
        held = np.zeros(len(steps))
        held[HELD_LAG // 2 : HELD_LAG // 2 - HELD_LAG] = np.einsum(
            "bs,bs->s", partials[:, HELD_LAG:], partials[:, :-HELD_LAG]
        )
        short = _foreground(short_windows, SHORT, is_silent[block])
        voicing = (_combs().T @ ripple(short[:HARMONIC_BINS], 21)).max(axis=0)
        voicing[_are_clicks(sliding_window_view(short_windows, SHORT)[:: STEP * HOP][: len(steps)])] = 0
        blocks.append((held, voicing, _tones(np.ascontiguousarray(short.T), voicing > BUZZ) & ~is_silent[block]))
    held, voicing, is_tone = map(np.concatenate, zip(*blocks, strict=True))
    return held, voicing, is_tone


def _bins(size: int) -> slice:
    return slice(*(size * hertz // RATE for hertz in BAND))


@cache
def _window(size: int) -> Vector:
    return (np.hanning(size) / np.sqrt(size)).astype(np.float32)


def _foreground(samples: Vector, size: int, is_silent: Mask) -> Matrix:
    """Magnitudes (bins, steps), with a smooth floor in place of what sounds throughout, so that hum is no partial."""
    from srefuse.numerics.cepstra_kernels import frame_powers

    spectra = np.sqrt(frame_powers(samples, len(is_silent), 0, _window(size), size, STEP * HOP)[_bins(size)])
    sounding = np.flatnonzero(is_silent if is_silent.all() else ~is_silent)
    sounding = sounding[:: len(sounding) // 150 + 1]
    steady = np.sort(spectra.take(sounding, axis=1))[:, len(sounding) // 5]
    floor = np.convolve(np.pad(steady, FLOOR_BINS // 2, "edge"), np.ones(FLOOR_BINS, np.float32), "valid") / FLOOR_BINS
    spectra -= 1.5 * steady[:, None]
    np.maximum(spectra, 0, out=spectra)
    spectra += 0.5 * floor[:, None] + 1e-9
    return spectra


@cache
def _combs() -> Matrix:
    """(bins, periods): the ripple that the harmonics of each pitch make."""
    bins = np.arange(SHORT)[_bins(SHORT)][:HARMONIC_BINS]
    combs = np.cos(2 * np.pi * np.outer(bins, np.arange(*PERIODS, 0.5)) / SHORT)
    return (combs / np.linalg.norm(combs, axis=0)).astype(np.float32)


def _are_clicks(windows: Matrix) -> Mask:
    """Two clicks in a window make the same ripple as a pitch."""
    return np.abs(windows).max(axis=1) ** 2 > CLICK * np.vecdot(windows, windows)


def _tones(spectra: Matrix, has_harmonics: Mask) -> Mask:
    """Steps with a keypad's two sines, or with sines or harmonics that are steadier than a voice can be."""
    power = np.pad(np.square(spectra), ((0, 0), (PEAK_BINS, PEAK_BINS)))
    total, rows, bins, shares = power.sum(axis=1), np.arange(len(power))[:, None], [], []
    for _ in range(2):
        bins.append(power[:, PEAK_BINS:-PEAK_BINS].argmax(axis=1))
        peak = rows, bins[-1][:, None] + np.arange(2 * PEAK_BINS + 1)
        shares.append(power[peak].sum(axis=1) / total)
        power[peak] = 0
    hertz = (np.sort(bins, axis=0) + _bins(SHORT).start) * RATE / SHORT
    is_key = (np.abs(hertz[:, :, None] - KEYPAD[:, None]).min(axis=2) < RATE / SHORT).all(axis=0) & (shares[1] > 0.05)
    change = np.diff(spectra, axis=0)
    is_steady = _in_pairs(np.vecdot(change, change) < STEADY * total[1:])
    is_steady = np.append(is_steady, False) | np.append(False, is_steady)
    is_pure = shares[0] + shares[1] > PURE
    return (is_pure & is_key) | (is_steady & (is_pure | has_harmonics))


def _dips(levels: Vector) -> Vector:
    """From 0 to 1: how far each step lies below the loudest near it."""
    loudest = sliding_window_view(np.pad(levels, DIP_STEPS, "edge"), 2 * DIP_STEPS + 1).max(axis=1)
    return np.minimum((loudest - levels) / DIP_DB, 1)


def _in_pairs(is_set: Mask) -> Mask:
    """Without the steps that stand alone, which noise gives by chance."""
    return is_set & (np.append(is_set[1:], False) | np.append(False, is_set[:-1]))


def _runs_holding(is_set: Mask, is_seed: Mask) -> Mask:
    """The runs of `is_set` that hold a seed."""
    run = np.cumsum(~is_set)
    return is_set & np.isin(run, run[is_seed & is_set])
