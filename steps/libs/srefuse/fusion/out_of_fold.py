"""Scores for a combiner's own training list that do not flatter it."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from srefuse.arrays import Matrix, Vector
from srefuse.fusion.base import Combiner
from srefuse.numerics.speakers import deal

FOLDS = 6  # 15 fits, each on two thirds of the speakers


def out_of_fold_scores(
    combiner: Combiner, inputs: Mapping[str, Matrix], labels: Vector, speakers: Matrix, fallback: Vector
) -> Vector:
    """Score each trial by a fit to the trials in which neither of its speakers' folds takes part.

    `inputs` are keyword arguments of `fit`, and `labels` are 1, 0, or -1 for unknown. A trial within one fold also
    leaves out the next, so that every fit sees as much. Where what is left lacks a label, `fallback` stays.
    """
    folds = deal(speakers, labels == 1, FOLDS, seed=0)
    pairs = folds.copy()
    pairs[:, 1] = np.where(folds[:, 0] == folds[:, 1], (folds[:, 0] + 1) % FOLDS, folds[:, 1])
    low, high = np.sort(pairs, axis=1).T
    fused = fallback.copy()
    for first, second in combinations(range(FOLDS), 2):
        held_out = (low == first) & (high == second)
        training = (labels >= 0) & ((folds != first) & (folds != second)).all(axis=1)
        if held_out.any() and 0 < labels[training].sum() < training.sum():
            seen = {key: values[training] for key, values in inputs.items()}
            combiner.fit(is_target=labels[training], speakers=speakers[training], **seen)
            fused[held_out] = combiner.decision_function(**{key: values[held_out] for key, values in inputs.items()})
    return fused
