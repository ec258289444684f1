"""Features for audio that is not the corpus's, to match a stream that the corpus has.

The stream may come from any front end, or from a user's own archive. So it is not computed again but predicted, by a
linear map from standard cepstra that is fitted on a few background sides.
"""

from collections.abc import Callable, Sequence

import numpy as np

from srefuse.arrays import RATE, Matrix, Vector
from srefuse.errors import InputError
from srefuse.kinds.base import Side
from srefuse.numerics import cepstra, trajectories, vad

FITTING_FRAMES = 30_000
EDGE_FRAMES = 3  # by which two front ends may differ in a side's length


def standard_features(samples: Vector) -> Matrix:
    """Rich enough to predict the usual front ends: 20 cepstra with their slopes, normalised in two ways, and a 1."""
    speech = vad.speech_frames(vad.frame_levels(samples), margin=3, depth=35, contrast=0)
    if not speech.any():
        return np.zeros((0, 0), np.float32)
    bank = cepstra.filterbank(27, 100, RATE / 2 - 200, True)
    frames = trajectories.with_deltas(cepstra.filterbank_cepstra(cepstra.power_spectrum(samples), bank, 19), 2, 2)
    rows = np.arange(len(frames))
    normalised = [trajectories.normalise(frames, rows, rows[speech], True, variance) for variance in (False, True)]
    return np.column_stack([*normalised, np.ones(len(frames), np.float32)])


def front_end_like(stream: str, sides: Sequence[Side]) -> Callable[[Vector], Matrix]:
    """From samples to frames like those of `stream`. There are none for audio without speech."""
    inputs, outputs = list[Matrix](), list[Matrix]()
    for side in sides:
        if sum(map(len, inputs)) >= FITTING_FRAMES:
            break
        standard, wanted = standard_features(side.samples()), side[stream]
        if length := min(len(standard), len(wanted)):
            if abs(len(standard) - len(wanted)) > EDGE_FRAMES:
                raise InputError(f"phone models need every frame, 100 a second, and '{stream}' does not keep them all")
            inputs.append(standard[:length])
            outputs.append(wanted[:length])
    if not inputs:
        raise InputError(f"no background side has speech in '{stream}'")
    known = np.concatenate(inputs, dtype=np.float64)
    ridge = np.eye(known.shape[1])  # over few sides, the two normalisations are nearly the same
    weights = np.linalg.solve(known.T @ known + ridge, known.T @ np.concatenate(outputs)).astype(np.float32)

    def features(samples: Vector) -> Matrix:
        standard = standard_features(samples)
        return standard @ weights if len(standard) else standard

    return features
