"""From what is known of sides to what is known of trials."""

from collections.abc import Mapping

import numpy as np

from srefuse.arrays import Array, Matrix, Vector
from srefuse.errors import InputError

MAX_VALUES = 16  # a side; the classes number its square


def side_matrix(vectors: Mapping[str, Array], are_posteriors: bool) -> Matrix:
    """A checked row for each utterance's vector. An empty one, which means no evidence, becomes NaNs."""
    length = next((vector.size for vector in vectors.values() if vector.size), 1)
    if length > MAX_VALUES:
        raise InputError(f"it has {length} values an utterance; the limit for clusters and measures is {MAX_VALUES}")
    matrix = np.full((len(vectors), length), np.nan)
    for row, (name, vector) in zip(matrix, vectors.items(), strict=True):
        if vector.size not in (0, length):
            raise InputError(f"utterance '{name}' has {vector.size} values, but others have {length}")
        if vector.size:
            row[:] = vector.ravel()
    is_given = np.array([vector.size > 0 for vector in vectors.values()], bool)
    is_valid, wanted = np.isfinite(matrix).all(axis=1), "finite"
    if are_posteriors:
        is_valid, wanted = (matrix >= 0).all(axis=1) & (abs(matrix.sum(axis=1) - 1) < 0.02), "posteriors that sum to 1"
    if len(bad := np.flatnonzero(is_given & ~is_valid)):
        raise InputError(f"the values of utterance '{list(vectors)[bad[0]]}' are not {wanted}: {matrix[bad[0]]}")
    return matrix / matrix.sum(axis=1, keepdims=True) if are_posteriors else matrix


def model_mean(sides: Matrix) -> Vector:
    """A model's posteriors or quality measures: the mean over those of its (sides, values) that have no NaN."""
    known = sides[~np.isnan(sides).any(axis=1)]
    return known.mean(axis=0) if len(known) else np.full(sides.shape[1], np.nan)


def trial_classes(models: Matrix, tests: Matrix, hard: bool = False) -> Matrix:
    """Ferrer et al. 2005, section 3.3: class (m, n) has the product of the two posteriors, in column m * N + n.

    models: (trials, M); tests: (trials, N). `hard` gives all to each side's likeliest cluster.
    A side of NaNs has no known cluster, and its trials get a row of zeros.
    """

    def shares(posterior: Matrix) -> Matrix:
        posterior = np.nan_to_num(np.asarray(posterior, np.float64))
        if hard:
            return np.eye(posterior.shape[1])[posterior.argmax(axis=1)] * posterior.any(axis=1, keepdims=True)
        return posterior

    models, tests = shares(models), shares(tests)
    return (models[:, :, None] * tests[:, None, :]).reshape(len(models), models.shape[1] * tests.shape[1])


def trial_quality(models: Matrix, tests: Matrix) -> Matrix:
    """Each (trials, measures) of the model and of the test, and how far apart the two are."""
    return np.column_stack([models, tests, np.abs(models - tests)])
