"""Voice activity from frame energy, relative to the side's own noise floor and peak."""

import numpy as np

from srefuse.arrays import Mask, Vector
from srefuse.numerics.cepstra import frames_of

SILENT_DB = -90.0  # one step of 16-bit audio
SMOOTHING = 5  # frames
BACKGROUND, VOICE, INTRUSION = range(3)  # what numerics/sounds.py finds a frame to be


def frame_levels(samples: Vector) -> Vector:
    """Each frame's power in dB relative to full scale, without its DC offset, smoothed over 50 ms."""
    frames = frames_of(samples)
    if len(frames) < SMOOTHING:
        return np.full(len(frames), SILENT_DB)
    width = frames.shape[1]
    power = np.vecdot(frames, frames) / width - (np.vecdot(frames, np.ones(width, frames.dtype)) / width) ** 2
    smoothed = np.convolve(power, np.full(SMOOTHING, 1 / SMOOTHING), "same")
    return np.maximum(10 * np.log10(np.maximum(smoothed, 1e-20)), SILENT_DB)


def floor_and_peak(levels: Vector) -> tuple[float, float]:
    """The noise and speech levels in dB. Digital silence, as from padding, says nothing of the noise."""
    sounding = np.sort(levels[levels > SILENT_DB])
    if len(sounding) == 0:
        return SILENT_DB, SILENT_DB
    return float(sounding[len(sounding) // 25]), float(sounding[-1 - len(sounding) // 100])


def speech_frames(levels: Vector, margin: float, depth: float, contrast: float) -> Mask:
    """Frames `margin` dB above the floor and within `depth` dB of the peak.

    A side whose peak is under `contrast` dB above its floor is steady noise, and has none.
    """
    floor, peak = floor_and_peak(levels)
    return (levels > max(floor + margin, peak - depth)) & (peak - floor >= contrast)


def widened(speech: Vector, context: int) -> Mask:
    """With the `context` frames before and after each stretch."""
    if context == 0 or len(speech) == 0:
        return speech > 0
    return np.convolve(speech > 0, np.ones(2 * context + 1))[context:-context] > 0
