"""The majority vote of the IIR 2006 system description, section 7."""

import numpy as np

from srefuse.arrays import Mask, Model, Vector
from srefuse.fusion.base import Combiner, Inputs
from srefuse.fusion.calibration import costs_at
from srefuse.numerics.metrics import best_threshold


class Vote(Combiner, kw_only=True):
    """Each system decides at the threshold of its own minimum DCF, and the majority wins.

    A tie is accepted if the standardised scores lie, on average, above their thresholds. The fused score is half
    the lead in votes, plus that average squeezed into (-1/2, 1/2), so its sign is the decision.
    """

    def train(self, inputs: Inputs, is_target: Mask) -> Model:
        thresholds = [best_threshold(scores, is_target, costs_at(self.prior)) for scores in inputs.scores.T]
        # A system whose cheapest course is one answer to all gets a finite threshold just outside its scores.
        return {"thresholds": np.clip(thresholds, inputs.scores.min(axis=0) - 1e-6, inputs.scores.max(axis=0) + 1e-6)}

    def combine(self, model: Model, inputs: Inputs) -> Vector:
        margins = inputs.scores - model["thresholds"]
        mean = margins.mean(axis=1)
        return (margins >= 0).sum(axis=1) - margins.shape[1] / 2 + 0.499 * mean / (1 + np.abs(mean))

    def _tune(self, inputs: Inputs, is_target: Mask) -> None:
        super()._tune(inputs, is_target)
        self.calibration_ = self.calibration_._replace(threshold=1e-12)
