"""From what is known of sides to what is known of trials."""

import numpy as np

from srefuse.arrays import Matrix, Vector

MAX_CLUSTERS = 16  # a side; the classes number its square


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
