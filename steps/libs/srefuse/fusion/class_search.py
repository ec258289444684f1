"""Which classes a combiner should have, and each class's own weights. Held-out speakers decide both."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from srefuse.arrays import Matrix, Vector
from srefuse.fusion.classes import trial_classes
from srefuse.fusion.regression import Regression
from srefuse.fusion.selection import Fold, simplest_good_choice
from srefuse.fusion.smooth import Fit
from srefuse.fusion.views import View
from srefuse.numerics.clusters import Mixture, train_mixture
from srefuse.numerics.linear import with_constant

NEGLIGIBLE = 1e-2  # a trial with less of its posterior in a class is left out of that class's training
OFFSET_SHRINKAGE = 1.0  # at most: most of what classes gain lies in their offsets, which are few
SCREENING_SHRINKAGE = 10.0  # with which clusterings are compared
FIXED = 1e6  # a penalty that holds a coefficient where it is
CLUSTERED_SIDES = 400
STARTS = 2  # random ones


class Clustering(NamedTuple):
    view: View
    mixture: Mixture

    def posteriors(self, sides: Matrix) -> Matrix:
        """(sides, clusters), from the (sides, values) of the view's stream."""
        return self.mixture.expect(self.view.project(sides))[0]

    def classes(self, vectors: Matrix) -> Matrix:
        models, tests = (self.posteriors(vectors[:, int(self.view.stream), end]) for end in (0, 1))
        return trial_classes(models, tests)


def clusterings(view: View, sides: Matrix, counts: Sequence[int]) -> Iterator[Clustering]:
    points = view.project(np.random.default_rng(0).permutation(sides)[:CLUSTERED_SIDES])
    for count in counts:
        if 2 * count <= len(points):
            yield Clustering(view, train_mixture(points, count, STARTS))


class ClassFits(NamedTuple):
    """Moves a fitted combiner's weights and offset, for each class, to suit that class's trials."""

    scores: Matrix  # (trials, systems) of the whole training list
    nonnegative: bool

    def changes(
        self, regression: Regression, rows: Vector, fit: Fit, classes: Matrix, shrinkages: Sequence[float]
    ) -> Matrix:
        """(classes, shrinkages, systems + 1): what to add to the weights and the offset.

        `regression` weighs the given `rows` of the list. An infinite shrinkage changes nothing.
        """
        systems, scores = self.scores.shape[1], self.scores[rows]
        centre = np.r_[fit.base[:systems], 1, 0]  # the weights themselves, so that they can be held above 0
        design = with_constant(np.column_stack([scores, fit.outputs[rows] - scores @ centre[:systems]]))
        fits = np.tile(centre, (classes.shape[1], len(shrinkages), 1))
        for posterior, own in zip(classes[rows].T, fits, strict=True):
            members = np.flatnonzero(posterior > NEGLIGIBLE)
            part = regression._replace(design=design).take(members, (regression.weights * posterior)[members])
            start = centre
            for number, shrinkage in enumerate(shrinkages):
                if shrinkage < np.inf:
                    penalties = np.r_[np.full(systems, shrinkage), FIXED, min(shrinkage, OFFSET_SHRINKAGE)]
                    own[number] = start = part.fit_near(centre, penalties, start, systems * self.nonnegative)
        return np.delete(fits - centre, systems, axis=2)

    def losses(self, fold: Fold, fit: Fit, classes: Matrix, shrinkages: Sequence[float]) -> list[float]:
        """The loss on the fold's held-out trials, with each shrinkage."""
        rows = fold.held_out_rows
        outputs, design = np.tile(fit.outputs[rows], (len(shrinkages), 1)), with_constant(self.scores[rows])
        changes = self.changes(fold.training, fold.training_rows, fit, classes, shrinkages)
        for posterior, change in zip(classes[rows].T, changes, strict=True):
            outputs += posterior * (change @ design.T)
        return [fold.held_out.loss(row) for row in outputs]

    def best(self, folds: Sequence[Fold], fits: Sequence[Fit], candidates: Sequence[Matrix]) -> int:
        """Of several (trials, classes), the best of the fewest classes that do about as well as any."""
        if len(candidates) == 1 or not folds:
            return 0
        pairs = list(zip(folds, fits, strict=True))
        losses = np.array([[self.losses(*pair, c, [SCREENING_SHRINKAGE])[0] for c in candidates] for pair in pairs])
        sizes, means = np.array([classes.shape[1] for classes in candidates]), losses.mean(axis=0)
        best_of_size = [int(np.where(sizes == size, means, np.inf).argmin()) for size in np.unique(sizes)]
        return best_of_size[simplest_good_choice(losses[:, best_of_size], len(folds))]
