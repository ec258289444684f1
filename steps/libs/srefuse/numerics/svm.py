"""One SVM per speaker against a shared background, by sequential minimal optimisation on a shared Gram matrix."""

import numpy as np

from srefuse.arrays import Mask, Matrix, Vector
from srefuse.compiling import cached_njit

TOLERANCE = 1e-3  # on the margin, as in LIBSVM
MAX_STEPS_PER_VECTOR = 200
FIRST_CANDIDATES = 160


def train_svm(
    gram: Matrix, cross: Matrix, own: Matrix, usable: Mask, cost: float, target_cost: float
) -> tuple[Vector, float]:
    """Signed dual coefficients (the background's, then the speaker's) and the bias.

    Kernels, in float32: `gram` (background, background), `cross` (speaker, background), `own` (speaker, speaker).
    Background vectors that are not `usable` are left out.

    Few negatives end as support vectors. So the nearest are tried first, and those that the solution leaves inside the
    margin are added until there are none.
    """
    speaker_rows, labels = np.hstack([cross, own]), np.repeat(np.array([-1, 1], "f4"), [len(gram), len(own)])
    lower = np.append(np.where(usable, -cost, 0), np.zeros(len(own))).astype(np.float32)
    upper = np.where(labels > 0, np.float32(target_cost), np.float32(0))
    coefficients, slack, is_member, top = np.zeros_like(labels), labels, labels > 0, 1.0
    candidates = np.flatnonzero(usable)
    urgency, room = cross.sum(axis=0)[candidates], FIRST_CANDIDATES
    while len(candidates):
        chosen = candidates if len(candidates) < 2 * room else candidates[np.argpartition(-urgency, room)[:room]]
        is_member[chosen] = True
        members = np.flatnonzero(is_member)
        solved = coefficients[members]
        top = _optimise(gram, speaker_rows, members, lower[members], upper[members], solved, slack[members])
        coefficients[members], slack = solved, labels.copy()
        _subtract_outputs(gram, speaker_rows, members, solved, slack)
        candidates = np.flatnonzero((slack < top - TOLERANCE) & (lower < 0) & ~is_member)
        urgency, room = -slack[candidates], len(members)
    if (is_free := (coefficients > lower) & (coefficients < upper)).any():
        return coefficients, float(slack[is_free].mean())
    return coefficients, float(top + slack[coefficients > lower].min()) / 2


@cached_njit(fastmath=True)
def _subtract_outputs(gram: Matrix, speaker_rows: Matrix, members: Vector, coefficients: Vector, slack: Vector) -> None:
    for place in np.flatnonzero(coefficients):
        index, coefficient = members[place], coefficients[place]
        source = speaker_rows[index - len(gram)] if index >= len(gram) else gram[index]
        for k in range(len(source)):
            slack[k] -= coefficient * source[k]
        for k in range(len(source), len(slack)):
            slack[k] -= coefficient * speaker_rows[k - len(gram), index]


@cached_njit()
def _gather_row(gram: Matrix, speaker_rows: Matrix, members: Vector, index: int, row: Vector) -> None:
    """The kernel of one vector with the members, of which the speaker's come last."""
    negatives = len(members) - len(speaker_rows)
    source = speaker_rows[index - len(gram)] if index >= len(gram) else gram[index]
    for k in range(negatives):
        row[k] = source[np.uint64(members[k])]
    for k in range(len(speaker_rows)):
        row[negatives + k] = speaker_rows[k, index]


@cached_njit()
def _argmax(values: Vector) -> int:
    """Of non-negative float32 values, whose bits order as integers do; an integer maximum vectorises."""
    bits = values.view(np.int32)
    best = np.int64(0)
    for k in range(len(bits)):
        best = max(best, (np.int64(bits[k]) << 32) | k)
    return int(best & 0xFFFFFFFF)


@cached_njit(fastmath=True, error_model="numpy")
def _optimise(
    gram: Matrix,
    speaker_rows: Matrix,
    members: Vector,
    lower: Vector,
    upper: Vector,
    coefficients: Vector,
    slack: Vector,
) -> float:
    """Improve the members' coefficients, by second-order working-set selection (Fan, Chen and Lin 2005).

    `slack` is the label minus the output. Returns its highest value among the coefficients that can rise.
    """
    size = len(members)
    diagonal = np.array([gram[m, m] if m < len(gram) else speaker_rows[m - len(gram), m] for m in members])
    zero, two, shift = np.float32(0), np.float32(2), np.float32(64)  # shift keeps slack above 0 for _argmax
    least_curvature = np.float32(1e-7 * diagonal.mean() + 1e-30)
    rows, has_row, merit = np.empty((size, size), np.float32), np.zeros(size, np.bool_), np.empty(size, np.float32)

    def kernel_row(place: int) -> Vector:
        if not has_row[place]:
            _gather_row(gram, speaker_rows, members, members[place], rows[place])
            has_row[place] = True
        return rows[place]

    top = np.float32(1)
    for _ in range(MAX_STEPS_PER_VECTOR * size):
        for k in range(size):
            merit[k] = max(slack[k] + shift, zero) * np.float32(coefficients[k] < upper[k])
        rising = _argmax(merit)
        top = slack[rising]
        rising_row = kernel_row(rising)
        own, violations = diagonal[rising], 0
        for k in range(size):
            gap = max(top - slack[k], zero) * np.float32(coefficients[k] > lower[k])
            violations += int(gap > np.float32(TOLERANCE))
            merit[k] = gap * gap / max(own + diagonal[k] - two * rising_row[k], least_curvature)
        if violations == 0:
            break
        falling = _argmax(merit)
        falling_row = kernel_row(falling)
        room_up, room_down = upper[rising] - coefficients[rising], coefficients[falling] - lower[falling]
        curvature = max(own + diagonal[falling] - two * rising_row[falling], least_curvature)
        step = min((top - slack[falling]) / curvature, room_up, room_down)
        coefficients[rising] = upper[rising] if step == room_up else coefficients[rising] + step
        coefficients[falling] = lower[falling] if step == room_down else coefficients[falling] - step
        for k in range(size):
            slack[k] -= step * (rising_row[k] - falling_row[k])
    return float(top)
