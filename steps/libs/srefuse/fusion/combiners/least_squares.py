"""The class-independent least-squares combiner of Ferrer et al. 2005."""

import numpy as np

from srefuse.arrays import Mask, Model
from srefuse.fusion.base import Inputs, LinearCombiner, Prior
from srefuse.numerics.linear import least_squares, prior_weights, with_constant

PAPER_PRIOR = 0.09


class LeastSquares(LinearCombiner, kw_only=True):
    """Predicts +1 for a target and -1 for an impostor."""

    prior: Prior = PAPER_PRIOR

    def train(self, inputs: Inputs, is_target: Mask) -> Model:
        labels, weights = np.where(is_target, 1.0, -1.0), prior_weights(is_target, self.prior)
        return {"shared": least_squares(with_constant(inputs.scores), labels, weights)}
