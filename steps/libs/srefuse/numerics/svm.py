"""One SVM per speaker against a shared background, by sequential minimal optimisation on a shared Gram matrix."""

import numba
import numpy as np

from srefuse.arrays import Mask, Matrix, Vector

TOLERANCE = 1e-3  # on the margin, as in LIBSVM
MAX_STEPS_PER_VECTOR = 200


def train_svm(
    gram: Matrix, cross: Matrix, own: Matrix, usable: Mask, cost: float, target_cost: float
) -> tuple[Vector, float]:
    """Signed dual coefficients (the background's, then the speaker's) and the bias.

    Kernels, in float32: `gram` (background, background), `cross` (speaker, background), `own` (speaker, speaker).
    Background vectors that are not `usable` are left out.
    """
    lower = np.concatenate([np.where(usable, -cost, 0), np.zeros(len(own))]).astype(np.float32)
    upper = np.concatenate([np.zeros(len(gram)), np.full(len(own), target_cost)]).astype(np.float32)
    diagonal = np.concatenate([gram.diagonal(), own.diagonal()])
    return _optimise(gram, np.hstack([cross, own]), diagonal, lower, upper)


@numba.njit(cache=True)
def _kernel_row(gram: Matrix, speaker_rows: Matrix, index: int, row: Vector) -> None:
    background = len(gram)
    if index >= background:
        source = speaker_rows[index - background]
    else:
        source = gram[index]
        for k in range(len(speaker_rows)):
            row[background + k] = speaker_rows[k, index]
    for k in range(len(source)):
        row[k] = source[k]


@numba.njit(cache=True)
def _argmax(values: Vector) -> int:
    """Of non-negative float32 values, whose bits order as integers do; an integer maximum vectorises."""
    bits = values.view(np.int32)
    best = np.int64(0)
    for k in range(len(bits)):
        best = max(best, (np.int64(bits[k]) << 32) | k)
    return int(best & 0xFFFFFFFF)


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _optimise(
    gram: Matrix, speaker_rows: Matrix, diagonal: Vector, lower: Vector, upper: Vector
) -> tuple[Vector, float]:
    """Second-order working-set selection (Fan, Chen and Lin 2005). `slack` is the label minus the output."""
    size = len(diagonal)
    zero, two, shift = np.float32(0), np.float32(2), np.float32(64)  # shift keeps slack above 0 for _argmax
    least_curvature = np.float32(1e-7 * diagonal.mean() + 1e-30)
    coefficients = np.zeros(size, np.float32)
    slack = np.full(size, -1, np.float32)
    slack[len(gram) :] = 1
    rising_row, falling_row, merit = np.empty(size, np.float32), np.empty(size, np.float32), np.empty(size, np.float32)
    top = np.float32(1)
    for _ in range(MAX_STEPS_PER_VECTOR * size):
        for k in range(size):
            merit[k] = max(slack[k] + shift, zero) * np.float32(coefficients[k] < upper[k])
        rising = _argmax(merit)
        top = slack[rising]
        _kernel_row(gram, speaker_rows, rising, rising_row)
        own, violations = diagonal[rising], 0
        for k in range(size):
            gap = max(top - slack[k], zero) * np.float32(coefficients[k] > lower[k])
            violations += int(gap > np.float32(TOLERANCE))
            merit[k] = gap * gap / max(own + diagonal[k] - two * rising_row[k], least_curvature)
        if violations == 0:
            break
        falling = _argmax(merit)
        _kernel_row(gram, speaker_rows, falling, falling_row)
        room_up, room_down = upper[rising] - coefficients[rising], coefficients[falling] - lower[falling]
        curvature = max(own + diagonal[falling] - two * rising_row[falling], least_curvature)
        step = min((top - slack[falling]) / curvature, room_up, room_down)
        coefficients[rising] = upper[rising] if step == room_up else coefficients[rising] + step
        coefficients[falling] = lower[falling] if step == room_down else coefficients[falling] - step
        for k in range(size):
            slack[k] -= step * (rising_row[k] - falling_row[k])

    free = (coefficients > lower) & (coefficients < upper)
    if free.any():
        return coefficients, float(slack[free].mean())
    return coefficients, float(top + slack[coefficients > lower].min()) / 2
