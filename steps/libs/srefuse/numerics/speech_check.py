"""Whether sound that passed the energy VAD is speech, rather than noise, hum or tones."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from srefuse.arrays import HOP, RATE, Vector
from srefuse.numerics.vad import floor_and_peak, frame_levels

WIDTH, SIZE = 384, 512  # samples in a frame, and in its FFT, which leaves room for the longest lag
LAGS = slice(RATE // 400, RATE // 65)  # pitch periods
BANDS = 16
MAX_FRAMES = 500
MIN_VOICED = 0.04  # of the loud frames
MIN_VARIETY = 0.85  # dB
MIN_SPREAD = 0.1


def speech_measures(samples: Vector) -> tuple[float, float, float]:
    """Of the loud frames: the share that is periodic, how much the spectrum's shape varies, and how wide it is."""
    levels = frame_levels(samples)[: max((len(samples) - WIDTH) // HOP, 0)]
    loud = np.flatnonzero(levels > sum(floor_and_peak(levels)) / 2)
    if len(loud) <= BANDS:
        return 0.0, 0.0, 0.0
    frames = sliding_window_view(samples, WIDTH)[loud[:: -(-len(loud) // MAX_FRAMES)] * HOP]
    window = np.hanning(WIDTH).astype(np.float32)
    power = np.abs(np.fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * window, SIZE)) ** 2 + 1e-12

    # On the magnitude spectrum, so that one resonance in noise does not pass for a pitch.
    correlation = np.fft.irfft(np.sqrt(power))
    voiced = float(np.mean(correlation[:, LAGS].max(axis=1) > 0.3 * correlation[:, 0]))

    bands = power[:, 16:208].reshape(len(power), BANDS, -1).sum(axis=2)  # 250 to 3,250 Hz
    shapes = 10 * np.log10(bands / bands.max(axis=1, keepdims=True) + 1e-4)
    shapes -= shapes.mean(axis=1, keepdims=True)
    variety = float(np.sqrt(max(np.linalg.eigvalsh(np.cov(shapes.T))[-3], 0) / BANDS))  # in its third direction
    spread = float(np.mean(power > 1e-3 * power.max(axis=1, keepdims=True)))
    return voiced, variety, spread


def is_speech(samples: Vector) -> bool:
    """Noise is not periodic, a buzz does not change its shape, and tones are narrow."""
    voiced, variety, spread = speech_measures(samples)
    return voiced >= MIN_VOICED and variety >= MIN_VARIETY and spread >= MIN_SPREAD
