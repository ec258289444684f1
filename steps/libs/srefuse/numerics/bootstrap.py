"""Is a difference real? Intervals from a bootstrap over speakers, and tests on misses and false alarms.

bootstrap = SpeakerBootstrap(speakers, is_target)      # once a trial list
a, b = bootstrap.metrics(scores_a), bootstrap.metrics(scores_b)
interval(a.eer), interval(a.eer - b.eer)               # every system meets the same draws, so they pair
"""

from typing import NamedTuple

import numpy as np

from srefuse.arrays import Mask, Matrix, Vector
from srefuse.compiling import cached_njit
from srefuse.numerics.metrics import NIST_COSTS, Costs, target_mask
from srefuse.numerics.speakers import numbered


class Draws(NamedTuple):
    """Each metric in each draw, in the units of `metrics.Metrics`."""

    eer: Vector
    min_dcf: Vector
    act_dcf: Vector


class SpeakerBootstrap:
    """Draws speakers with replacement, for both sides of the trials at once.

    A speaker drawn a times has each target trial a times, and each trial against a speaker drawn b times a * b
    times. `speakers` is (trials, 2): the model's speaker and the test's, as names or numbers. Draws that lack
    either label, as happens with very few speakers, are left out. `partitions`, as in `metrics.equal_weights`, are
    equalised anew in each draw.
    """

    def __init__(
        self, speakers: Matrix, is_target: Mask, draws: int = 1000, seed: int = 0, partitions: Vector | None = None
    ) -> None:
        self.is_target = target_mask(is_target)
        self.rows = numbered(speakers)
        count = int(self.rows.max()) + 1
        self.rows[self.rows[:, 0] == self.rows[:, 1], 1] = count  # a row of ones, so one speaker counts once
        random = np.random.default_rng(seed)
        counts = np.ones((count + 1, draws), np.int16)
        for draw in range(draws):
            counts[:count, draw] = np.bincount(random.integers(count, size=count), minlength=count)

        # A cell is one label's trials in one partition. The odd cells hold targets.
        used = 0 if partitions is None else np.unique(partitions, return_inverse=True)[1]
        self.cells = (2 * used + self.is_target).astype(np.int32)
        totals = _totals(counts, self.rows, self.cells, int(self.cells.max() | 1) + 1).reshape(-1, 2, draws)
        filled = np.count_nonzero(totals, axis=0)
        usable = filled.all(axis=0)
        self.counts = np.ascontiguousarray(counts[:, usable])
        shares = 1 / np.maximum(totals * filled, 1)
        self.shares = np.ascontiguousarray(shares.reshape(-1, draws)[:, usable])  # of its label's weight, one trial's

    def rates(self, accepted: Mask) -> tuple[Vector, Vector]:
        """The shares of misses and of false alarms of fixed decisions, in each draw."""
        is_wrong = accepted != self.is_target
        errors = self.shares * _totals(self.counts, self.rows[is_wrong], self.cells[is_wrong], len(self.shares))
        return errors[1::2].sum(axis=0), errors[::2].sum(axis=0)

    def metrics(self, scores: Vector, costs: Costs = NIST_COSTS, llrs: Vector | None = None) -> Draws:
        """The metrics of each draw. Actual DCF comes from `llrs`, the calibrated scores, or else from `scores`."""
        order = np.argsort(scores)[::-1]
        ordered, is_target = scores[order], self.is_target[order]
        # Between two runs of non-targets the ROC goes straight on, so it need not be looked at there.
        ends = np.flatnonzero(np.append(ordered[1:] != ordered[:-1], True)) + 1
        has_target = np.diff(np.cumsum(is_target)[ends - 1], prepend=0) > 0
        corners = ends[has_target | np.append(has_target[1:], True)]
        unit_costs = float(costs.dcf(1.0, 0.0)), float(costs.dcf(0.0, 1.0))
        eer, min_dcf = _sweep(self.counts, self.rows, order, self.cells, corners, self.shares, *unit_costs)
        accepted = (scores if llrs is None else llrs) >= costs.threshold
        return Draws(100 * eer, min_dcf, costs.dcf(*self.rates(accepted)))


def interval(draws: Vector, level: float = 0.95) -> tuple[float, float]:
    """The central percentile interval; NaN if there is no draw."""
    low, high = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2]) if len(draws) else (np.nan, np.nan)
    return float(low), float(high)


@cached_njit()
def _totals(counts: Matrix, rows: Matrix, cells: Vector, cell_count: int) -> Matrix:
    """How many trials each cell has in each draw, as (cells, draws)."""
    totals = np.zeros((cell_count, counts.shape[1]), np.int32)
    for trial in range(len(rows)):
        model, test, total = counts[rows[trial, 0]], counts[rows[trial, 1]], totals[cells[trial]]
        for draw in range(len(total)):
            total[draw] += model[draw] * test[draw]
    return totals


@cached_njit(error_model="numpy")
def _sweep(
    counts: Matrix,
    rows: Matrix,
    order: Vector,
    cells: Vector,
    corners: Vector,
    shares: Matrix,
    miss_cost: float,
    alarm_cost: float,
) -> tuple[Vector, Vector]:
    """Lower the threshold through the corners, in all draws at once, until none can change."""
    draws = counts.shape[1]
    hits, alarms = np.zeros(draws), np.zeros(draws)
    least_cost = np.full(draws, miss_cost)
    # The last corner with more misses than false alarms, and the first one without.
    miss_before, alarm_before = np.ones(draws), np.zeros(draws)
    miss_after, alarm_after = np.zeros(draws), np.ones(draws)
    start = 0
    for number, corner in enumerate(corners):
        for trial in order[start:corner]:
            model, test, share = counts[rows[trial, 0]], counts[rows[trial, 1]], shares[cells[trial]]
            rate = hits if cells[trial] % 2 else alarms
            for draw in range(draws):
                rate[draw] += np.int32(model[draw] * test[draw]) * share[draw]
        start = corner
        for draw in range(draws):
            miss, alarm = 1 - hits[draw], alarms[draw]
            least_cost[draw] = min(least_cost[draw], miss_cost * miss + alarm_cost * alarm)
            is_before = miss > alarm
            miss_before[draw] = min(miss_before[draw], miss if is_before else 1.0)
            alarm_before[draw] = max(alarm_before[draw], alarm if is_before else 0.0)
            miss_after[draw] = max(miss_after[draw], 0.0 if is_before else miss)
            alarm_after[draw] = min(alarm_after[draw], 1.0 if is_before else alarm)
        if number % 64 == 0 and np.all(alarm_cost * alarms >= least_cost) and np.all(1 - hits <= alarms):
            break
    above, below = miss_before - alarm_before, alarm_after - miss_after
    return miss_before + (miss_after - miss_before) * above / (above + below), np.maximum(least_cost, 0)


class ErrorComparison(NamedTuple):
    """One kind of error of two systems."""

    errors_a: int
    errors_b: int
    p_value: float  # McNemar's exact two-sided test, which takes the trials as independent


def compare_errors(accepted_a: Mask, accepted_b: Mask, is_target: Mask) -> tuple[ErrorComparison, ErrorComparison]:
    """Test the misses and the false alarms apart, as Ferrer et al. 2005 do at the DCF point.

    For that point, accept `scores >= metrics.best_threshold(scores, is_target)`. Trials of one speaker are not
    independent, so the interval of a difference of `SpeakerBootstrap.rates` is the stricter check.
    """
    from scipy.special import bdtr

    def compare(wrong_a: Mask, wrong_b: Mask) -> ErrorComparison:
        only_a, only_b = int((wrong_a & ~wrong_b).sum()), int((wrong_b & ~wrong_a).sum())
        p_value = 1.0 if only_a == only_b else min(1.0, 2 * float(bdtr(min(only_a, only_b), only_a + only_b, 0.5)))
        return ErrorComparison(int(wrong_a.sum()), int(wrong_b.sum()), p_value)

    is_target = target_mask(is_target)
    misses = compare(~accepted_a[is_target], ~accepted_b[is_target])
    return misses, compare(accepted_a[~is_target], accepted_b[~is_target])
