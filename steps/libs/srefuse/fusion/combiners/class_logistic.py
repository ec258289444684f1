"""Soft classes under the logistic loss, each drawn towards the shared combiner."""

from collections.abc import Iterator, Sequence

import numpy as np

from srefuse.arrays import Mask, Matrix, Model, Vector
from srefuse.fusion.base import Inputs
from srefuse.fusion.combiners.logistic import Logistic, Penalties
from srefuse.fusion.regression import Regression, log_odds
from srefuse.fusion.selection import Fold, make_folds, simplest_good_choice

NEGLIGIBLE = 1e-3  # a trial with less of its posterior in a class is left out of that class's training


class ClassLogistic(Logistic, kw_only=True):
    """Adds quality measures, then classes, to the shared combiner, each only if held-out speakers show a clear gain.

    The model's `shrinkage` is the chosen one, or infinity where every class took the shared combiner.
    """

    shrinkages: Penalties = (300.0, 30.0, 3.0, 0.3)  # on a class's squared distance from the shared combiner

    uses_classes = True

    def train(self, inputs: Inputs, is_target: Mask) -> Model:
        systems, measures = inputs.scores.shape[1], inputs.quality.shape[1]
        whole = Regression.of(inputs.scores, is_target, self.prior)
        penalty, shared = self.regularised(whole, inputs)

        def folds_of(regression: Regression, start: Vector) -> list[tuple[Fold, Vector]]:
            folds = make_folds(regression, start, inputs.speakers, self.folds, self.repeats)
            return [(fold, self.solve(fold.training, penalty, systems, start)) for fold in folds]

        folds = folds_of(whole, shared)
        if measures:
            wider = Regression.of(np.column_stack([inputs.scores, inputs.quality]), is_target, self.prior)
            start = np.insert(shared, systems, np.zeros(measures))
            wider_folds = folds_of(wider, start)
            pairs = zip(folds, wider_folds, strict=True)
            losses = [[fold.held_out.loss(fold.held_out.design @ fit) for fold, fit in pair] for pair in pairs]
            if simplest_good_choice(losses, self.folds):
                whole, shared, folds = wider, self.solve(wider, penalty, systems, start), wider_folds

        shrinkages = [np.inf, *sorted(self.shrinkages, reverse=True)]
        losses = [_held_out_losses(fold, fit, inputs.classes, shrinkages) for fold, fit in folds]
        shrinkage = shrinkages[simplest_good_choice(losses, self.folds)] if inputs.classes.shape[1] > 1 else np.inf
        rows = np.vstack([shared, *_class_fits(whole, shared, inputs.classes, [shrinkage])])
        rows[:, -1] -= log_odds(self.prior)
        unused = np.zeros((systems + measures + 1 - len(shared), 1))
        rows = np.insert(rows, systems, unused, axis=1)
        return {"shared": rows[0], "by_class": rows[1:], "penalty": np.array(penalty), "shrinkage": np.array(shrinkage)}


def _class_fits(
    regression: Regression, shared: Vector, classes: Matrix, shrinkages: Sequence[float]
) -> Iterator[Matrix]:
    """For each class, its (shrinkages, coefficients)."""
    for posterior in classes.T:
        rows = np.flatnonzero(posterior > NEGLIGIBLE)
        part = regression.take(rows, regression.weights[rows] * posterior[rows])
        fits = [shared]
        for shrinkage in shrinkages:
            fits.append(part.fit_near(shared, shrinkage, start=fits[-1]) if shrinkage < np.inf else shared)
        yield np.array(fits[1:])


def _held_out_losses(fold: Fold, shared: Vector, classes: Matrix, shrinkages: Sequence[float]) -> list[float]:
    design = fold.held_out.design
    outputs = np.tile(design @ shared, (len(shrinkages), 1))
    fits = _class_fits(fold.training, shared, classes[fold.training_rows], shrinkages)
    for posterior, coefficients in zip(classes[fold.held_out_rows].T, fits, strict=True):
        outputs += posterior * ((coefficients - shared) @ design.T)
    return [fold.held_out.loss(row) for row in outputs]
