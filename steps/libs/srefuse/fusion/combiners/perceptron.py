"""The neural network combiner of Ferrer et al. 2005, section 2.4."""

from srefuse.arrays import Mask, Model
from srefuse.fusion.base import Inputs, LinearCombiner, Penalty, Prior
from srefuse.fusion.combiners.least_squares import PAPER_PRIOR
from srefuse.fusion.regression import ROUGH, WEAK_PENALTY, Regression
from srefuse.numerics.linear import sigmoid_squared_loss


class Perceptron(LinearCombiner, kw_only=True):
    """One layer, trained by squared error through a sigmoid and applied without it."""

    prior: Prior = PAPER_PRIOR
    penalty: Penalty = WEAK_PENALTY / 10  # this loss curves about ten times less than the logistic one

    def train(self, inputs: Inputs, is_target: Mask) -> Model:
        regression = Regression.of(inputs.scores, is_target, self.prior)
        # The squared error is not convex; the logistic loss is, and has its minimum nearby.
        start = regression._replace(tolerance=ROUGH).fit(WEAK_PENALTY)
        return {"shared": regression.fit(self.penalty, start=start, loss=sigmoid_squared_loss)}
