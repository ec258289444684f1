"""A second, linear combiner on a few systems, which takes over as audio becomes unlike the training's."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from srefuse.arrays import Mask, Matrix, Vector
from srefuse.errors import InputError
from srefuse.fusion.calibration import Calibration
from srefuse.fusion.regression import WEAK_PENALTY, Regression, log_odds

Scalar = float | Vector  # a stored number comes back as an array of no dimensions


class Fallback(NamedTuple):
    """The ratio is familiarity * the main combiner's + (1 - familiarity) * this one's."""

    weights: Vector  # (systems,) of the standardised scores; 0 for a system that is not the fallback's
    offset: Scalar
    main_scale: Scalar  # with `main_offset`, it turns the main combiner's scores into log-likelihood ratios
    main_offset: Scalar

    def llr(self, main: Vector, scores: Matrix, familiarity: Vector | None) -> Vector:
        share = _main_share(familiarity, len(main))
        own = scores @ self.weights + self.offset
        return share * (self.main_scale * main + self.main_offset) + (1 - share) * own

    def mixed_weights(self, main: Matrix, familiarity: Vector | None) -> Matrix:
        """Each system's weight in `llr`, from the (trials, systems) weights of a linear main combiner."""
        share = _main_share(familiarity, len(main))[:, None]
        return share * self.main_scale * main + (1 - share) * self.weights


def train_fallback(
    scores: Matrix, is_target: Mask, columns: Sequence[int], prior: float, main: Calibration
) -> Fallback:
    """Logistic regression on `columns` of the standardised scores, with no weight below 0."""
    columns, weights = sorted(set(columns)), np.zeros(scores.shape[1])
    coefficients = Regression.of(scores[:, columns], is_target, prior).fit(WEAK_PENALTY, nonnegative=len(columns))
    weights[columns] = coefficients[:-1]
    return Fallback(weights, coefficients[-1] - log_odds(prior), main.scale, main.offset)


def _main_share(familiarity: Vector | None, trials: int) -> Vector:
    if familiarity is None:
        raise InputError("a combiner with a fallback needs the trials' familiarity")
    share = np.asarray(familiarity, np.float64)
    if share.shape != (trials,) or not ((share >= 0) & (share <= 1)).all():
        raise InputError(f"familiarity must be one number from 0 to 1 for each of the {trials} trials")
    return share
