"""A linear SVM for far more examples than dimensions, where a Gram matrix would not fit."""

import numpy as np

from srefuse.arrays import Matrix, Vector
from srefuse.compiling import cached_njit


@cached_njit(fastmath=True)
def hinge_weights(features: Matrix, labels: Vector, costs: Vector, tolerance: float, epochs: int) -> Vector:
    """Minimise |w|^2 / 2 + sum_i costs_i max(0, 1 - labels_i w . features_i), with labels of +1 and -1.

    Coordinate descent on the dual. An example whose multiplier is held at a bound by a wide gap is set aside,
    and all are checked again before stopping. features: (examples, dimensions), float32, with no row of zeros.
    """
    np.random.seed(0)
    count, dimensions = features.shape
    weights = np.zeros(dimensions, np.float32)
    multipliers = np.zeros(count)
    norms = np.array([np.sum(features[i] ** 2) for i in range(count)])
    active, wide_gap = np.arange(count), 1e30
    for _ in range(epochs):
        np.random.shuffle(active)
        kept, violation = 0, 0.0
        for i in active:
            output = np.float32(0)
            for d in range(dimensions):
                output += weights[d] * features[i, d]
            slope = labels[i] * output - 1
            is_held = (multipliers[i] == 0 and slope > 0) or (multipliers[i] == costs[i] and slope < 0)
            if is_held and abs(slope) > wide_gap:
                continue
            active[kept] = i
            kept += 1
            if not is_held:
                violation = max(violation, abs(slope))
                moved = min(max(multipliers[i] - slope / norms[i], 0.0), costs[i])
                change = np.float32((moved - multipliers[i]) * labels[i])
                multipliers[i] = moved
                for d in range(dimensions):
                    weights[d] += change * features[i, d]
        if violation > tolerance:
            active, wide_gap = active[:kept], violation
        elif len(active) == count:
            break
        else:
            active, wide_gap = np.arange(count), 2 * tolerance
    return weights
