"""Prior-weighted logistic fusion. With one system it is calibration."""

from typing import Annotated

import msgspec
import numpy as np

from srefuse.arrays import Mask, Matrix, Model, Vector
from srefuse.fusion.base import Inputs, LinearCombiner, Penalty
from srefuse.fusion.regression import WEAK_PENALTY, Regression, log_odds
from srefuse.fusion.selection import make_folds

Penalties = Annotated[tuple[Penalty, ...], msgspec.Meta(min_length=1)]
MIN_SPEAKERS = 20  # among fewer, a measure or a vector tells which of them is speaking, and that does not carry over
MIN_TARGETS = 200  # with fewer, the many weights of side information fit noise


def is_large_enough(is_target: Mask, speakers: Matrix | None) -> bool:
    """Whether a training list can teach what quality measures and raw vectors mean."""
    return int(is_target.sum()) >= MIN_TARGETS and (speakers is None or len(np.unique(speakers)) >= MIN_SPEAKERS)


class Logistic(LinearCombiner, kw_only=True):
    """Gives natural log-likelihood ratios, whose offset follows any quality measures.

    The model's `penalty` is the one that was used.
    """

    penalties: Penalties = (WEAK_PENALTY,)  # on squared weights; of several, the best on held-out speakers is used
    nonnegative: bool = False  # a system that would get a weight below 0 is left out
    folds: Annotated[int, msgspec.Meta(ge=2, le=100)] = 4
    repeats: Annotated[int, msgspec.Meta(ge=1, le=100)] = 2  # of the split into folds

    uses_quality = True
    gives_llr = True

    def train(self, inputs: Inputs, is_target: Mask) -> Model:
        quality = inputs.quality if is_large_enough(is_target, inputs.speakers) else inputs.quality[:, :0]
        whole = Regression.of(np.column_stack([inputs.scores, quality]), is_target, self.prior)
        penalty, shared = self.regularised(whole, inputs)
        shared[-1] -= log_odds(self.prior)
        shared = np.insert(shared, -1, np.zeros(inputs.quality.shape[1] - quality.shape[1]))
        return {"shared": shared, "penalty": np.array(penalty)}

    def regularised(self, whole: Regression, inputs: Inputs) -> tuple[float, Vector]:
        """The chosen penalty, and the coefficients with it. If no fold can be made, the strongest is chosen."""
        systems, penalties = inputs.scores.shape[1], sorted(self.penalties, reverse=True)
        coefficients = self.solve(whole, penalties[-1], systems)
        if len(penalties) == 1:
            return penalties[0], coefficients
        losses = np.zeros(len(penalties))
        for fold in make_folds(whole, coefficients, inputs.speakers, self.folds, self.repeats):
            start = coefficients
            for number in reversed(range(len(penalties))):
                start = self.solve(fold.training, penalties[number], systems, start)
                losses[number] += fold.held_out.loss(fold.held_out.design @ start)
        penalty = penalties[losses.argmin()]
        return penalty, self.solve(whole, penalty, systems, coefficients)

    def solve(self, regression: Regression, penalty: float, systems: int, start: Vector | None = None) -> Vector:
        coefficients = regression.fit(penalty, systems * self.nonnegative, start)
        return regression.recalibrated(coefficients) if penalty > WEAK_PENALTY else coefficients
