"""The class-dependent combiner of Ferrer et al. 2005, section 3.4."""

from typing import Annotated

import msgspec
import numpy as np

from srefuse.arrays import Mask, Model
from srefuse.fusion.base import Inputs
from srefuse.fusion.combiners.least_squares import LeastSquares
from srefuse.numerics.linear import class_weights, least_squares, with_constant


class ClassDependent(LeastSquares, kw_only=True):
    """One weighted least-squares combiner a class, mixed by the trial's posteriors.

    A class with no targets or no non-targets, or less mass of either than `min_trials`, takes the shared
    combiner. The model's `is_own` marks the others. The paper's smallest classes had 38 targets.
    """

    min_trials: Annotated[float, msgspec.Meta(ge=0)] = 20.0

    uses_classes = True

    def train(self, inputs: Inputs, is_target: Mask) -> Model:
        shared = super().train(inputs, is_target)["shared"]
        design, labels = with_constant(inputs.scores), np.where(is_target, 1.0, -1.0)
        mass = np.minimum(is_target @ inputs.classes, ~is_target @ inputs.classes)
        is_own = (mass >= self.min_trials) & (mass > 0)
        by_class = np.tile(shared, (len(is_own), 1))
        for number in np.flatnonzero(is_own):
            weights = class_weights(inputs.classes[:, [number]], is_target, self.prior)[:, 0]
            by_class[number] = least_squares(design, labels, weights)
        return {"shared": shared, "by_class": by_class, "is_own": is_own}
