"""Who speaks in each trial, and folds that share no speaker.

`speakers` is (trials, 2): the model's speaker and the test's, as names or numbers.
"""

from collections.abc import Iterator

import numpy as np

from srefuse.arrays import Mask, Matrix, Vector


def numbered(speakers: Matrix) -> Matrix:
    """The same speakers as 0, 1, 2... in sorted order."""
    speakers = np.asarray(speakers)
    return np.searchsorted(np.unique(speakers), speakers)


def linked(count: int, pairs: Matrix) -> Vector:
    """A speaker number for each of `count` items, given (links, 2) pairs of items that share a speaker."""
    from scipy.sparse import coo_array, csgraph  # slow to import, and scoring never needs it

    graph = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(count, count))
    return csgraph.connected_components(graph, directed=False)[1]


def deal(speakers: Matrix, is_target: Mask, folds: int, seed: int) -> Matrix:
    """Each trial's two folds, (trials, 2). Speakers are dealt by their number of target trials, to even the folds."""
    speakers = numbered(speakers)
    targets = np.bincount(speakers[is_target, 0], minlength=speakers.max() + 1)
    random = np.random.default_rng(seed)
    order = np.lexsort((random.random(len(targets)), -targets))
    rounds = random.permuted(np.tile(np.arange(folds), (len(order) // folds + 1, 1)), axis=1)
    fold = np.empty(len(order), np.int16)
    fold[order] = rounds.ravel()[: len(order)]
    return fold[speakers]


def speaker_folds(speakers: Matrix, is_target: Mask, folds: int, repeats: int = 1) -> Iterator[tuple[Vector, Vector]]:
    """(training rows, held-out rows) with no speaker in common. Trials that cross the two are in neither.

    A fold is left out if either part lacks a label, so a tiny list may give none.
    """
    for seed in range(repeats):
        model_fold, test_fold = deal(speakers, is_target, folds, seed).T
        for fold in range(folds):
            training = np.flatnonzero((model_fold != fold) & (test_fold != fold))
            held_out = np.flatnonzero((model_fold == fold) & (test_fold == fold))
            if all(0 < is_target[rows].sum() < len(rows) for rows in (training, held_out)):
                yield training, held_out
