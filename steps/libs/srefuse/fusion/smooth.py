"""A combiner whose offset and scale vary smoothly with the coordinates of the two sides.

Several small models are fitted, each with some of the terms. Those that held-out speakers cannot tell from the best
are averaged, since with a few dozen speakers the very best is largely luck.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from srefuse.arrays import Mask, Matrix, Vector
from srefuse.fusion.regression import ROUGH, WEAK_PENALTY, Regression
from srefuse.fusion.selection import Fold, good_choices
from srefuse.fusion.views import TERMS, View, quadratic_terms

UNIT = 5.0  # nats: in this unit, the shared combiner's output has about the size of the other inputs
CLASS_PENALTY, QUALITY_PENALTY, TERM_PENALTY = 1.0, 3.0, 5.0


def smooth_terms(views: Sequence[View], vectors: Matrix) -> Matrix:
    """(trials, terms) of all the views; NaN where a side is not known."""
    return np.column_stack([np.empty((len(vectors), 0)), *(quadratic_terms(v.coordinates(vectors)) for v in views)])


class Fit(NamedTuple):
    """A trial's row of coefficients is `base`, plus its classes' offsets, plus its terms times `by_term`."""

    base: Vector  # over the scores, the quality measures and 1
    class_offsets: Vector  # (classes,)
    by_term: Matrix  # (terms, coefficients)
    outputs: Vector  # (trials,) of the whole training list


class SmoothDesign:
    """The regression on all that a model may use: `shared`'s output, scores, quality, classes, and each term twice.

    `plain` and `shared` are the class-independent regression and its coefficients. Its output has a free
    coefficient here, so `penalty` holds back only a change in the systems' proportions.
    """

    def __init__(
        self, plain: Regression, shared: Vector, systems: int, classes: Matrix, terms: Matrix, penalty: float
    ) -> None:
        self.shared = shared / UNIT
        self.shared[systems:-1] = 0  # what the quality measures told may now come from the terms
        output = (plain.design @ self.shared)[:, None]
        blocks = {
            "output": (output, WEAK_PENALTY),
            "scores": (plain.design[:, :systems], penalty),
            "quality": (plain.design[:, systems:-1], QUALITY_PENALTY),
            "classes": (classes, CLASS_PENALTY),
            "offsets": (terms, TERM_PENALTY),
            "scales": (terms * output, TERM_PENALTY),
            "constant": (plain.design[:, -1:], 0.0),
        }
        widths = [block.shape[1] for block, _ in blocks.values()]
        self.whole = plain._replace(design=np.column_stack([block for block, _ in blocks.values()]), tolerance=ROUGH)
        self.block = np.repeat(list(blocks), widths)
        self.penalties = np.repeat([penalty for _, penalty in blocks.values()], widths)

    def models(self, views: Sequence[View]) -> list[Mask]:
        """The columns of each model: no more than `shared` has; the classes; and the terms of each view and of all.

        Terms are tried for the first coordinate alone, and for all.
        """
        view_of_term = np.repeat(np.arange(len(views)), [len(view.low) * TERMS for view in views])
        is_first = np.concatenate([np.arange(len(view.low) * TERMS) < TERMS for view in views])
        always = np.isin(self.block, ["output", "scores", "quality", "constant"])
        models = [always, always | (self.block == "classes")]
        for of_views in (view_of_term >= 0, *(view_of_term == number for number in range(len(views)))):
            for terms in (of_views & is_first, of_views):
                models.append(always.copy())
                models[-1][np.isin(self.block, ["offsets", "scales"])] = np.tile(terms, 2)
        return list({model.tobytes(): model for model in models}.values())

    def fit(self, regression: Regression, columns: Mask, start: Vector | None, nonnegative: bool) -> Vector:
        """Coefficients of the whole design, which are 0 outside `columns`."""
        start = UNIT * (self.block == "output") if start is None else start
        bounded = nonnegative * np.isin(self.block, ["output", "scores"]).sum()
        part, coefficients = regression._replace(design=regression.design[:, columns]), np.zeros(len(columns))
        coefficients[columns] = part.fit_near(0, self.penalties[columns], start[columns], bounded)
        return coefficients

    def as_rows(self, coefficients: Vector) -> Fit:
        def of(*blocks: str) -> Vector:
            return coefficients[np.isin(self.block, blocks)]

        by_term = np.outer(of("scales"), self.shared)
        by_term[:, -1] += of("offsets")
        base = of("output") * self.shared + of("scores", "quality", "constant")
        return Fit(base, of("classes"), by_term, self.whole.design @ coefficients)


def averaged_fits(
    design_for: Callable[[Fold | None], SmoothDesign],
    views: Sequence[View],
    folds: Sequence[Fold],
    folds_per_repeat: int,
    nonnegative: bool,
) -> list[Fit]:
    """The mean of the good models: fitted to all the trials, and then to each fold's training trials.

    There is none if the model without classes or terms is among the good ones. `design_for` gives the design whose
    axes were found on a fold's training trials, or on all.
    """
    design = design_for(None)
    models, fits, losses = design.models(views), [], []
    latest: Sequence[Vector | None] = [None] * len(models)
    for fold in folds:
        own = design_for(fold)
        fold = fold.on(own.whole.design)
        fitted = [own.fit(fold.training, *pair, nonnegative) for pair in zip(models, latest, strict=True)]
        fits.append([own.as_rows(coefficients) for coefficients in fitted])
        losses.append([fold.held_out.loss(fit.outputs[fold.held_out_rows]) for fit in fits[-1]])
        latest = fitted
    good = good_choices(losses, folds_per_repeat)
    if good[0] == 0:
        return []
    whole = [design.as_rows(design.fit(design.whole, models[n], latest[n], nonnegative)) for n in good]
    return [_mean(whole), *(_mean([of_fold[n] for n in good]) for of_fold in fits)]


def _mean(fits: Sequence[Fit]) -> Fit:
    return Fit(*(np.mean(field, axis=0) for field in zip(*fits, strict=True)))
