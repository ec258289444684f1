"""Choosing how much to regularise, on speakers that were not trained on."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from srefuse.arrays import Matrix, Vector
from srefuse.fusion.regression import ROUGH, Regression
from srefuse.numerics.linear import class_weights, thin
from srefuse.numerics.speakers import speaker_folds

FOLD_TRIALS = 5000  # a fold trains on about this many trials, or a twentieth of a very long list


class Fold(NamedTuple):
    training: Regression  # thinned to the hard trials and a sample of the easy ones
    held_out: Regression
    training_rows: Vector
    held_out_rows: Vector

    def on(self, design: Matrix) -> "Fold":
        """The same trials of another design of the whole list."""
        training = self.training._replace(design=design[self.training_rows])
        return self._replace(training=training, held_out=self.held_out._replace(design=design[self.held_out_rows]))


def make_folds(whole: Regression, pilot: Vector, speakers: Matrix | None, count: int, repeats: int) -> Iterator[Fold]:
    """`pilot`, the coefficients of a fit to all the trials, only says which trials are worth the time.

    Without `speakers` the folds are of trials, which favours weak penalties where speakers recur.
    """
    if speakers is None:
        speakers = np.arange(len(whole.is_target)).repeat(2).reshape(-1, 2)
    errors = whole.errors(pilot)

    def weights_of(rows: Vector) -> Vector:
        return class_weights(whole.weights[rows, None], whole.is_target[rows], whole.prior)[:, 0]

    for training, held_out in speaker_folds(speakers, whole.is_target, count, repeats):
        weights = weights_of(training)
        kept, copies = thin(weights * errors[training], max(FOLD_TRIALS, len(training) // 20))
        yield Fold(
            whole.take(training[kept], weights[kept] * copies)._replace(tolerance=ROUGH),
            whole.take(held_out, weights_of(held_out)),
            training[kept],
            held_out,
        )


def good_choices(losses: Sequence[Sequence[float]] | Matrix, folds_per_repeat: int) -> list[int]:
    """losses: (folds, choices). The choices that lie within a standard error of the best, fold by fold.

    With fewer than two folds nothing can be told apart, and the first alone is good.
    """
    if len(losses) < 2:
        return [0]
    table = np.array(losses)
    excess = table - table[:, [table.mean(axis=0).argmin()]]
    standard_error = excess.std(axis=0, ddof=1) / np.sqrt(min(len(table), folds_per_repeat))
    return np.flatnonzero(excess.mean(axis=0) <= standard_error).tolist()


def simplest_good_choice(losses: Sequence[Sequence[float]] | Matrix, folds_per_repeat: int) -> int:
    """The first of `good_choices`, where the simplest choice comes first."""
    return good_choices(losses, folds_per_repeat)[0]
