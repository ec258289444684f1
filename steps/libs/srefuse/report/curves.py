"""What the plots of one system on one trial list show, as small arrays."""

from typing import NamedTuple

import numpy as np

from srefuse.arrays import Mask, Matrix, Vector
from srefuse.numerics.metrics import Costs, Roc, by_label

SMALLEST_RATE = 1e-5  # that a DET plot shows
TAIL = 0.0005  # the share of a label's scores at each end that a histogram leaves out, so outliers do not squeeze it


class Histogram(NamedTuple):
    edges: Vector
    densities: Matrix  # (targets and non-targets, bins)


def det_corners(curve: Roc, count: int) -> Matrix:
    """The DET curve as (false alarms and misses, corners), thinned to `count` steps that are even as it is drawn."""
    from scipy.special import ndtri

    rates = np.array([curve.false_alarm, curve.miss])
    false_alarm, miss = ndtri(np.clip(rates, SMALLEST_RATE, 1 - SMALLEST_RATE))
    along = miss - false_alarm
    chosen = np.searchsorted(along, np.linspace(along[0], along[-1], count))
    return rates[:, np.unique([*chosen, *np.maximum(chosen - 1, 0)])].astype(np.float32)


def bayes_errors(curve: Roc, llrs: Vector, is_target: Mask, log_odds: Vector, weights: Vector | None = None) -> Matrix:
    """The normalised DCF at unit costs, as (actual and minimum, log_odds), for those log prior odds of a target."""
    targets, nontargets = (part.sorted() for part in by_label(llrs, is_target, weights))
    misses = targets.shares(targets.scores.searchsorted(-log_odds))[0]
    false_alarms = nontargets.shares(nontargets.scores.searchsorted(-log_odds))[1]
    hull, points = curve.hull(), [Costs(1, 1, prior) for prior in 1 / (1 + np.exp(-log_odds))]
    actual = [costs.dcf(*rates) for costs, *rates in zip(points, misses, false_alarms, strict=True)]
    return np.array([actual, [hull.min_dcf(costs) for costs in points]], np.float32)


def histogram(scores: Vector, is_target: Mask, weights: Vector | None = None) -> Histogram:
    parts = by_label(scores, is_target, weights)
    ends = np.array([np.quantile(part.scores, [TAIL, 1 - TAIL], method="nearest") for part in parts])
    low, high = ends.min(), ends.max()
    count = int(np.clip(2 * np.sqrt(min(len(part.scores) for part in parts)), 15, 80))
    levels = np.unique(scores[(low <= scores) & (scores <= high)])
    step = np.diff(levels).min() if len(levels) > 1 else max(abs(low), 1)
    if step < 1e-4 * (high - low):
        edges = np.linspace(low, high, count + 1)
    else:  # rounded scores would make a comb unless each bin held as many of their levels
        width = step * max(1, round((high - low) / count / step))
        edges = low - step / 2 + width * np.arange(int((high - low + step / 2) / width) + 2)
    counts = [np.histogram(part.scores, edges, weights=part.weights)[0] for part in parts]
    totals = [len(part.scores) if part.weights is None else part.weights.sum() for part in parts]
    return Histogram(edges, np.array(counts) / np.outer(totals, np.diff(edges)))
