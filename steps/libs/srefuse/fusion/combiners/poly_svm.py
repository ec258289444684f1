"""The fusion of the IIR 2006 system description, section 6."""

from itertools import combinations_with_replacement
from typing import Annotated

import msgspec
import numpy as np

from srefuse.arrays import Mask, Matrix, Model, Vector
from srefuse.errors import InputError
from srefuse.fusion.base import Combiner, Inputs, Penalty
from srefuse.fusion.regression import ROUGH, WEAK_PENALTY, Regression
from srefuse.numerics.linear import thin

MAX_SYSTEMS = 40  # 12,341 monomials
MAX_VALUES = 12_000_000  # in one expansion of the training trials; past it, easy trials are sampled
MIN_TRIALS = 4000
BLOCK = 1024


def monomials(systems: int, order: int) -> Matrix:
    """(terms, 3) factors of each monomial up to `order`, the constant first. Factor 0 is the number 1."""
    factors = np.array(list(combinations_with_replacement(range(systems + 1), 3)))
    return factors[np.count_nonzero(factors, axis=1) <= order]


class PolySvm(Combiner, kw_only=True):
    """The mean of linear SVMs on the scores' monomials up to each of `orders`.

    The three outputs add up to one cubic form, which is all that is stored.
    """

    orders: Annotated[tuple[Annotated[int, msgspec.Meta(ge=1, le=3)], ...], msgspec.Meta(min_length=1)] = (1, 2, 3)
    c: Penalty = 1.0  # the cost of an average trial's error, where the monomials' mean squared length is 1

    def train(self, inputs: Inputs, is_target: Mask) -> Model:
        from srefuse.numerics.linear_svm import hinge_weights  # numba is slow to import

        trials, systems = inputs.scores.shape
        if systems > MAX_SYSTEMS:
            raise InputError(f"poly_svm takes at most {MAX_SYSTEMS} systems, not {systems}")
        pilot = Regression.of(inputs.scores, is_target, self.prior, ROUGH)
        weights, difficulty = pilot.weights, pilot.weights * pilot.errors(pilot.fit(WEAK_PENALTY))
        form = np.zeros((systems + 1,) * 3)
        for order in self.orders:
            terms = monomials(systems, order)
            rows, copies = thin(difficulty, int(np.clip(MAX_VALUES // len(terms), MIN_TRIALS, 100_000)))
            shares = weights[rows] * copies
            features, scale = _expand(inputs.scores[rows], terms, shares)
            labels = np.where(is_target[rows], 1.0, -1.0)
            form[tuple(terms.T)] += scale * hinge_weights(features, labels, self.c * trials * shares, 0.05, 1000)
        return {"form": form / len(self.orders)}

    def combine(self, model: Model, inputs: Inputs) -> Vector:
        form, fused = model["form"], np.empty(len(inputs.scores))
        for start in range(0, len(fused), BLOCK):
            factors = np.insert(inputs.scores[start : start + BLOCK], 0, 1, axis=1)
            quadratic = (factors @ form.reshape(len(form), -1)).reshape(-1, len(form), len(form))
            fused[start : start + BLOCK] = np.einsum("ti,ti->t", (quadratic @ factors[:, :, None])[:, :, 0], factors)
        return fused


def _expand(scores: Matrix, terms: Matrix, shares: Vector) -> tuple[Matrix, Vector]:
    """The monomials, scaled to equal power and a mean squared length of 1 beside the constant, and the scales."""
    features, power = np.empty((len(scores), len(terms)), np.float32), np.zeros(len(terms))
    for start in range(0, len(scores), BLOCK // 8):
        rows = slice(start, start + BLOCK // 8)
        factors = np.insert(scores[rows], 0, 1, axis=1).T.astype(np.float32)
        block = factors[terms[:, 0]] * factors[terms[:, 1]] * factors[terms[:, 2]]
        features[rows] = block.T
        power += block**2 @ shares[rows].astype(np.float32)
    scale = 1 / np.sqrt(np.where(power > 0, power, np.inf) * (len(terms) - 1))
    scale[0] = 1
    features *= scale.astype(np.float32)
    return features, scale
