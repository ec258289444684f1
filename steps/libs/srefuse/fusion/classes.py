"""From what is known of sides to what is known of trials."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from srefuse.arrays import Array, Matrix, Vector
from srefuse.errors import InputError

MAX_VALUES = 16  # a side; the classes number its square
SUM_TOLERANCE = 0.02  # of posteriors, which may have been rounded


def are_posteriors(vectors: Mapping[str, Array]) -> bool:
    """Whether most of the vectors are, so that `side_matrix` names a few damaged ones and does not take them as raw."""
    given = [vector for vector in vectors.values() if vector.size]
    return 2 * sum(v.size <= MAX_VALUES and v.min() >= 0 and abs(v.sum() - 1) < SUM_TOLERANCE for v in given) > len(
        given
    )


def side_matrix(vectors: Mapping[str, Array], as_posteriors: bool, max_values: int | None = MAX_VALUES) -> Matrix:
    """A checked row for each utterance's vector. An empty one, which means no evidence, becomes NaNs."""
    length = next((vector.size for vector in vectors.values() if vector.size), 1)
    if max_values and length > max_values:
        raise InputError(f"it has {length} values an utterance, and a combiner reads at most {max_values}")
    matrix = np.full((len(vectors), length), np.nan)
    for row, (name, vector) in zip(matrix, vectors.items(), strict=True):
        if vector.size not in (0, length):
            raise InputError(f"utterance '{name}' has {vector.size} values, but others have {length}")
        if vector.size:
            row[:] = vector.ravel()
    is_given = np.array([vector.size > 0 for vector in vectors.values()], bool)
    is_valid, wanted = np.isfinite(matrix).all(axis=1), "finite"
    if as_posteriors:
        is_valid, wanted = (
            (matrix >= 0).all(axis=1) & (abs(matrix.sum(axis=1) - 1) < SUM_TOLERANCE),
            "posteriors that sum to 1",
        )
    if len(bad := np.flatnonzero(is_given & ~is_valid)):
        raise InputError(f"the values of utterance '{list(vectors)[bad[0]]}' are not {wanted}: {matrix[bad[0]]}")
    return matrix / matrix.sum(axis=1, keepdims=True) if as_posteriors else matrix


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


def likeliest_class(classes: Matrix) -> Vector:
    """The number of each trial's likeliest class, or -1 where it has none."""
    return np.where(classes.any(axis=1), classes.argmax(axis=1), -1)


def class_names(classes: int, model_clusters: int = 0) -> list[str]:
    """Each class as "(m,n)", in the order of `trial_classes`. Both sides have as many clusters, unless told."""
    models = model_clusters or math.isqrt(classes)
    return [f"({number // (classes // models) + 1},{number % (classes // models) + 1})" for number in range(classes)]


def trial_quality(models: Matrix, tests: Matrix) -> Matrix:
    """Each (trials, measures) of the model and of the test, and how far apart the two are."""
    return np.column_stack([models, tests, np.abs(models - tests)])


def trial_vectors(models: Sequence[Matrix], tests: Sequence[Matrix]) -> Matrix:
    """(trials, streams, 2, values), from each stream's (trials, values) of the models and of the tests.

    Every stream is padded with zeros to MAX_VALUES. A side that has a NaN is NaN throughout.
    """
    vectors = np.zeros((len(models[0]), len(models), 2, MAX_VALUES), np.float32)
    for stream, pair in enumerate(zip(models, tests, strict=True)):
        for end, sides in enumerate(map(np.asarray, pair)):
            if sides.ndim != 2 or sides.shape[1] > MAX_VALUES:
                raise InputError(f"vectors must be (trials, at most {MAX_VALUES} values), not {sides.shape}")
            vectors[:, stream, end, : sides.shape[1]] = sides
            vectors[np.isnan(sides).any(axis=1), stream, end] = np.nan
    return vectors
