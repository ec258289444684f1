"""From one system's scores to log-likelihood ratios and decisions."""

from typing import NamedTuple

import numpy as np

from srefuse.arrays import Mask, Vector
from srefuse.fusion.regression import WEAK_PENALTY, Regression, deviations, log_odds
from srefuse.numerics.metrics import NIST_COSTS, Costs, best_threshold, target_mask


class Calibration(NamedTuple):
    scale: float
    offset: float
    threshold: float  # on the scores as they are: that of the minimum DCF on the tuning trials

    def llr(self, scores: Vector) -> Vector:
        return self.scale * scores + self.offset

    def decide(self, scores: Vector) -> Mask:
        return scores >= self.threshold


def costs_at(prior: float) -> Costs:
    return Costs(1, 1, prior)


def calibrate(scores: Vector, is_target: Mask, prior: float = NIST_COSTS.effective_prior) -> Calibration:
    """Prior-weighted logistic regression. The scale is never negative, so a useless system gives ratios of 1."""
    scores, is_target = np.asarray(scores, np.float64), target_mask(is_target)
    threshold = best_threshold(scores, is_target, costs_at(prior))
    mean, deviation = scores.mean(), deviations(scores)
    scale, offset = Regression.of((scores - mean) / deviation, is_target, prior).fit(WEAK_PENALTY, nonnegative=1)
    return Calibration(float(scale / deviation), float(offset - log_odds(prior) - scale * mean / deviation), threshold)
