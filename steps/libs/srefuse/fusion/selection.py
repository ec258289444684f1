"""Choosing how much to regularise, on speakers that were not trained on."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from srefuse.arrays import Matrix, Vector
from srefuse.fusion.regression import ROUGH, Regression
from srefuse.numerics.linear import prior_weights, thin
from srefuse.numerics.speakers import speaker_folds

FOLD_TRIALS = 5000  # a fold trains on about this many trials, or a twentieth of a very long list


class Fold(NamedTuple):
    training: Regression  # thinned to the hard trials and a sample of the easy ones
    held_out: Regression
    training_rows: Vector
    held_out_rows: Vector


def make_folds(whole: Regression, pilot: Vector, speakers: Matrix | None, count: int, repeats: int) -> Iterator[Fold]:
    """`pilot`, the coefficients of a fit to all the trials, only says which trials are worth the time.

    Without `speakers` the folds are of trials, which favours weak penalties where speakers recur.
    """
    if speakers is None:
        speakers = np.arange(len(whole.is_target)).repeat(2).reshape(-1, 2)
    errors = whole.errors(pilot)
    for training, held_out in speaker_folds(speakers, whole.is_target, count, repeats):
        weights = prior_weights(whole.is_target[training], whole.prior)
        kept, copies = thin(weights * errors[training], max(FOLD_TRIALS, len(training) // 20))
        yield Fold(
            whole.take(training[kept], weights[kept] * copies)._replace(tolerance=ROUGH),
            whole.take(held_out, prior_weights(whole.is_target[held_out], whole.prior)),
            training[kept],
            held_out,
        )


def simplest_good_choice(losses: Sequence[Sequence[float]], folds_per_repeat: int) -> int:
    """losses: (folds, choices), simplest choice first. The first within a standard error of the best, fold by fold.

    With fewer than two folds nothing can be told apart, and the simplest wins.
    """
    if len(losses) < 2:
        return 0
    table = np.array(losses)
    excess = table - table[:, [table.mean(axis=0).argmin()]]
    standard_error = excess.std(axis=0, ddof=1) / np.sqrt(min(len(table), folds_per_repeat))
    return int(np.argmax(excess.mean(axis=0) <= standard_error))
