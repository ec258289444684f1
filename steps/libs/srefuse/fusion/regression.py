"""Prior-weighted, penalised logistic regression, which calibration and several combiners share."""

import math
from typing import NamedTuple

import numpy as np

from srefuse.arrays import Mask, Matrix, Vector
from srefuse.numerics.linear import Loss, logistic_loss, minimise, prior_weights, with_constant

WEAK_PENALTY = 0.02  # keeps weights finite where few trials are separable, and is lost among a thousand
EXACT, ROUGH = 1e-10, 1e-4  # tolerances on the loss; the last Newton step is still taken, which squares them


def log_odds(prior: float) -> float:
    return math.log(prior / (1 - prior))


def deviations(values: Matrix) -> Vector:
    """Each column's standard deviation; infinity for a constant one, so that dividing by it silences the column."""
    return np.where(np.ptp(values, axis=0) > 1e-12 * np.abs(values[0]) + 1e-100, values.std(axis=0), np.inf)


class Regression(NamedTuple):
    """Weighted trials. `design @ coefficients` are log odds at the prior, whose last coefficient is the offset."""

    design: Matrix
    is_target: Mask
    weights: Vector
    prior: float
    evidence: int  # trials of the rarer kind; a penalty is divided by it, so it fades as data grows
    tolerance: float = EXACT

    @classmethod
    def of(cls, inputs: Matrix, is_target: Mask, prior: float, tolerance: float = EXACT) -> "Regression":
        targets = int(np.count_nonzero(is_target))
        evidence = min(targets, len(is_target) - targets)
        return cls(with_constant(inputs), is_target, prior_weights(is_target, prior), prior, evidence, tolerance)

    def take(self, rows: Vector, weights: Vector) -> "Regression":
        return self._replace(design=self.design[rows], is_target=self.is_target[rows], weights=weights)

    def fit(
        self, penalty: float, nonnegative: int = 0, start: Vector | None = None, loss: Loss = logistic_loss
    ) -> Vector:
        """The offset has no penalty. The first `nonnegative` weights stay at or above 0."""
        inputs = self.design.shape[1] - 1
        ridge = np.append(np.full(inputs, penalty / self.evidence), 0)
        start = np.append(np.zeros(inputs), log_odds(self.prior)) if start is None else start
        is_bounded = np.arange(inputs + 1) < nonnegative
        return minimise(loss, self.design, self.is_target, self.weights, ridge, start, 0, is_bounded, self.tolerance)

    def fit_near(self, centre: Vector | float, penalties: Vector, start: Vector, nonnegative: int = 0) -> Vector:
        """Each coefficient is drawn towards `centre` by its own penalty."""
        ridge, is_bounded = penalties / self.evidence, np.arange(len(start)) < nonnegative
        trials = self.design, self.is_target, self.weights
        return minimise(logistic_loss, *trials, ridge, start, centre, is_bounded, self.tolerance)

    def recalibrated(self, coefficients: Vector) -> Vector:
        """The same direction, with the scale and offset that a strong penalty took from it."""
        outputs = self.design @ coefficients
        deviation = deviations(outputs)
        line = self._replace(design=with_constant(outputs / deviation))
        scale, offset = line.fit(WEAK_PENALTY, 1, np.array([outputs.std(), 0]))
        return scale / deviation * coefficients + offset * np.eye(len(coefficients))[-1]

    def errors(self, coefficients: Vector) -> Vector:
        """How far each trial's posterior is from its label."""
        return np.abs(logistic_loss(self.design @ coefficients, self.is_target)[1])

    def loss(self, outputs: Vector) -> float:
        return float(self.weights @ logistic_loss(outputs, self.is_target)[0])
