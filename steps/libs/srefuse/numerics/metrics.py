"""Detection metrics. scores: (trials,), finite; is_target: (trials,), with both labels present.

A trial is accepted when its score is at least the threshold, so equal scores always share a decision. Where `weights`
are given, each trial counts by its weight, which is above 0, among the trials of its label.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from srefuse.arrays import Mask, Vector
from srefuse.errors import InputError


@dataclass(frozen=True)
class Costs:
    """An operating point. The defaults are NIST's before 2010."""

    miss: float = 10.0
    false_alarm: float = 1.0
    target_prior: float = 0.01

    def __post_init__(self) -> None:
        if not 0 < self.target_prior < 1:
            raise InputError(f"the target prior must lie between 0 and 1, not {self.target_prior}")
        if not (self.miss > 0 and self.false_alarm > 0 and 0 < self.effective_prior < 1):
            raise InputError(f"costs must be above 0 and comparable, not {self.miss} and {self.false_alarm}")

    @property
    def effective_prior(self) -> float:
        """The prior that gives the same decisions at unit costs."""
        miss = self.miss * self.target_prior
        return miss / (miss + self.false_alarm * (1 - self.target_prior))

    @property
    def threshold(self) -> float:
        """The Bayes threshold on a natural log-likelihood ratio."""
        return math.log((1 - self.effective_prior) / self.effective_prior)

    @property
    def trivial_cost(self) -> float:
        """The cost of always giving the cheaper answer. A normalised DCF times this is the raw one."""
        return min(self.miss * self.target_prior, self.false_alarm * (1 - self.target_prior))

    def dcf(self, miss: Vector | float, false_alarm: Vector | float) -> Vector:
        """The cost of error rates, as a multiple of that of always giving the cheaper answer."""
        prior = self.effective_prior
        return np.asarray(prior * miss + (1 - prior) * false_alarm) / min(prior, 1 - prior)


NIST_COSTS = Costs()


class Roc(NamedTuple):
    """The corners of the ROC, from accepting every trial to rejecting every trial; straight lines join them."""

    miss: Vector
    false_alarm: Vector
    threshold: Vector  # halfway between the highest rejected score and the lowest accepted one

    def eer(self) -> float:
        gap = self.miss - self.false_alarm
        after = int(np.argmax(gap >= 0))
        around = slice(after - 1, after + 1)
        return 100 * float(np.interp(0, gap[around], self.miss[around]))

    def cheapest(self, costs: Costs = NIST_COSTS) -> int:
        """The index of the corner with the minimum DCF."""
        return int(np.argmin(costs.dcf(self.miss, self.false_alarm)))

    def min_dcf(self, costs: Costs = NIST_COSTS) -> float:
        return float(costs.dcf(self.miss, self.false_alarm).min())

    def hull(self) -> "Roc":
        """The corners of the convex hull, which are all that a minimum cost or the best calibration can use.

        scipy's isotonic regression finds the same, but takes longer to import than most lists take to evaluate.
        """
        kept = np.arange(len(self.miss))
        while True:
            targets, nontargets = np.diff(self.miss[kept]), -np.diff(self.false_alarm[kept])
            is_convex = targets[:-1] * nontargets[1:] < targets[1:] * nontargets[:-1]
            if is_convex.all():
                return Roc(*(values[kept] for values in self))
            kept = kept[np.concatenate([[True], is_convex, [True]])]

    def min_cllr(self) -> float:
        hull = self.hull()
        shares = np.array([np.diff(hull.miss), -np.diff(hull.false_alarm)])  # of each label, in each run of scores
        posteriors = shares / shares.sum(axis=0)
        return abs(float(shares[shares > 0] @ np.log2(posteriors[shares > 0]))) / 2


class Distribution(NamedTuple):
    """The scores of one label."""

    scores: Vector
    weights: Vector | None

    def sorted(self) -> "Distribution":
        if self.weights is None:
            return Distribution(np.sort(self.scores), None)
        order = np.argsort(self.scores)
        return Distribution(self.scores[order], self.weights[order])

    def mean_of(self, values: Vector) -> float:
        return float(np.average(values, weights=self.weights))

    def shares(self, counts: Vector) -> tuple[Vector, Vector]:
        """For each count, the share of the weight that so many of the first trials have, and that of the others."""
        if self.weights is None:
            first, whole = counts, len(self.scores)
        else:
            totals = np.concatenate([[0], np.cumsum(self.weights)])
            first, whole = totals[counts], totals[-1]
        return first / whole, (whole - first) / whole


class Metrics(NamedTuple):
    """The columns of results.tsv. EER is in percent and the DCFs are normalised."""

    targets: int
    nontargets: int
    eer: float
    min_dcf: float
    act_dcf: float
    cllr: float
    min_cllr: float


def target_mask(labels: Vector) -> Mask:
    """Check labels given as booleans, 1/0 or +1/-1."""
    labels = np.asarray(labels)
    is_target = labels == 1
    if labels.dtype != bool and not any((is_target | (labels == other)).all() for other in (0, -1)):
        raise InputError("labels must be True/False, 1/0 or +1/-1")
    if is_target.all() or not is_target.any():
        raise InputError(f"there are no {'non-target' if is_target.any() else 'target'} trials; both kinds are needed")
    return is_target


def equal_weights(partitions: Vector, is_target: Mask) -> Vector:
    """The weights by which all partitions count alike, among the targets and among the non-targets.

    partitions: (trials,), numbers from 0. A partition without one of the labels counts only for the other.
    """
    cells = 2 * partitions.astype(np.int64) + is_target
    return 1 / np.bincount(cells)[cells]


def by_label(scores: Vector, is_target: Mask, weights: Vector | None = None) -> tuple[Distribution, Distribution]:
    """The targets, and the non-targets."""
    scores, is_target = np.asarray(scores, dtype=np.float64), target_mask(is_target)
    if scores.ndim != 1 or scores.shape != is_target.shape:
        raise InputError(f"need one score a label, not shapes {scores.shape} and {is_target.shape}")
    if not np.isfinite(scores).all():
        raise InputError(f"the score at index {np.argmin(np.isfinite(scores))} is not finite")
    if weights is None:
        return Distribution(scores[is_target], None), Distribution(scores[~is_target], None)
    weights = np.asarray(weights, dtype=np.float64)
    if weights.shape != scores.shape or not (np.isfinite(weights) & (weights > 0)).all():
        raise InputError("need one finite weight above 0 for each score")
    return Distribution(scores[is_target], weights[is_target]), Distribution(scores[~is_target], weights[~is_target])


def roc(scores: Vector, is_target: Mask, weights: Vector | None = None) -> Roc:
    targets, nontargets = (part.sorted() for part in by_label(scores, is_target, weights))
    # The curve can only turn just below or just above a target's score.
    levels = targets.scores[np.append(targets.scores[1:] != targets.scores[:-1], True)]

    def rejected(ordered: Vector) -> Vector:
        turns = np.column_stack([ordered.searchsorted(levels, side) for side in ("left", "right")])
        return np.concatenate([[0], turns.ravel(), [len(ordered)]])

    misses, rejections = rejected(targets.scores), rejected(nontargets.scores)
    is_new = np.diff(misses + rejections, prepend=-1) > 0
    misses, rejections = misses[is_new], rejections[is_new]

    padded_targets, padded_nontargets = (np.concatenate([[-np.inf], x.scores, [np.inf]]) for x in (targets, nontargets))
    below = np.maximum(padded_targets[misses], padded_nontargets[rejections])
    above = np.minimum(padded_targets[misses + 1], padded_nontargets[rejections + 1])
    threshold = np.maximum(below / 2 + above / 2, np.nextafter(below, np.inf))
    threshold[0] = -np.inf
    return Roc(targets.shares(misses)[0], nontargets.shares(rejections)[1], threshold)


def eer(scores: Vector, is_target: Mask) -> float:
    """The equal error rate in percent, with ties grouped and the crossing interpolated."""
    return roc(scores, is_target).eer()


def min_dcf(scores: Vector, is_target: Mask, costs: Costs = NIST_COSTS) -> float:
    """The normalised cost at the best threshold, counting accepting all and rejecting all."""
    return roc(scores, is_target).min_dcf(costs)


def best_threshold(scores: Vector, is_target: Mask, costs: Costs = NIST_COSTS) -> float:
    """The threshold that gives `min_dcf`. It is infinite where one answer to every trial is cheapest."""
    curve = roc(scores, is_target)
    return float(curve.threshold[curve.cheapest(costs)])


def error_rates(
    scores: Vector, is_target: Mask, threshold: float, weights: Vector | None = None
) -> tuple[float, float]:
    """The shares of misses and of false alarms."""
    targets, nontargets = by_label(scores, is_target, weights)
    return targets.mean_of(targets.scores < threshold), nontargets.mean_of(nontargets.scores >= threshold)


def act_dcf(llrs: Vector, is_target: Mask, costs: Costs = NIST_COSTS, weights: Vector | None = None) -> float:
    """The normalised cost of Bayes decisions on natural log-likelihood ratios."""
    return float(costs.dcf(*error_rates(llrs, is_target, costs.threshold, weights)))


def softplus(x: Vector) -> Vector:
    """log(1 + exp(x)); several times faster than numpy's logaddexp."""
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


def cllr(llrs: Vector, is_target: Mask, weights: Vector | None = None) -> float:
    """The logarithmic cost in bits of natural log-likelihood ratios."""
    targets, nontargets = by_label(llrs, is_target, weights)
    nats = targets.mean_of(softplus(-targets.scores)) + nontargets.mean_of(softplus(nontargets.scores))
    return nats / (2 * math.log(2))


def min_cllr(scores: Vector, is_target: Mask) -> float:
    """Cllr after the best monotone calibration."""
    return roc(scores, is_target).min_cllr()


def evaluate(
    scores: Vector,
    is_target: Mask,
    costs: Costs = NIST_COSTS,
    llrs: Vector | None = None,
    weights: Vector | None = None,
) -> Metrics:
    """Every metric. Actual DCF and Cllr come from `llrs`, the calibrated scores, or else from `scores` as they are."""
    is_target = target_mask(is_target)
    curve = roc(scores, is_target, weights)
    llrs = scores if llrs is None else llrs
    targets = int(is_target.sum())
    return Metrics(
        targets=targets,
        nontargets=len(is_target) - targets,
        eer=curve.eer(),
        min_dcf=curve.min_dcf(costs),
        act_dcf=act_dcf(llrs, is_target, costs, weights),
        cllr=cllr(llrs, is_target, weights),
        min_cllr=curve.min_cllr(),
    )
