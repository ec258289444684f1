"""One system's figures on one trial list, and their form in JSON."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from srefuse.arrays import Mask, Vector
from srefuse.numerics.metrics import Costs, cllr, error_rates, roc
from srefuse.report.evaluation.lists import TrialList

if TYPE_CHECKING:
    from srefuse.numerics.bootstrap import SpeakerBootstrap

# Each cost's name for its mean over several operating points, and for NIST's primary cost.
MEANS = {"min_dcf": "mean_min_dcf", "act_dcf": "mean_act_dcf", "submitted_dcf": "mean_submitted_dcf"}
PRIMARIES = {"min_dcf": "min_cprimary", "act_dcf": "act_cprimary", "submitted_dcf": "submitted_cprimary"}


class Figure(NamedTuple):
    value: float  # NaN where the list lacks targets or non-targets
    draws: Vector | None = None  # from the bootstrap; all systems meet the same draws

    def minus(self, other: "Figure") -> "Figure":
        return Figure(self.value - other.value, None if self.draws is None else self.draws - other.draws)

    @property
    def interval(self) -> tuple[float, float]:
        from srefuse.numerics.bootstrap import interval  # numba is slow to import

        return interval(np.zeros(0) if self.draws is None else self.draws)


Figures = Mapping[str, Figure]


@dataclass(frozen=True)
class Result:
    by: str
    group: str
    targets: int
    nontargets: int
    figures: Figures
    at: Mapping[Costs, Figures] = field(default_factory=dict)  # the figures at each operating point


def measured(
    trials: TrialList, scores: Vector, decisions: Mask | None, bootstrap: "SpeakerBootstrap | None", is_primary: bool
) -> Result:
    """One system's figures on one list. `decisions` are those of a NIST submission."""
    is_target, weights, points = trials.is_target, trials.weights, trials.track.points
    at: dict[Costs, dict[str, Figure]] = {}
    eer = cost = least_cost = Figure(math.nan)
    if trials.has_both_labels:
        curve = roc(scores, is_target, weights)
        hull = curve.hull()
        cost, least_cost = Figure(cllr(scores, is_target, weights)), Figure(hull.min_cllr())
        for costs in points:
            eer_draws, least_draws, actual_draws = bootstrap.metrics(scores, costs) if bootstrap else [None] * 3
            miss, false_alarm = error_rates(scores, is_target, costs.threshold, weights)
            eer = Figure(curve.eer(), eer_draws)
            at[costs] = {
                "min_dcf": Figure(hull.min_dcf(costs), least_draws),
                "act_dcf": Figure(float(costs.dcf(miss, false_alarm)), actual_draws),
                "min_dcf_threshold": Figure(float(hull.threshold[hull.cheapest(costs)])),
                "misses_percent": Figure(100 * miss),
                "false_alarms_percent": Figure(100 * false_alarm),
            }
            if decisions is not None:
                at[costs]["submitted_dcf"] = Figure(float(costs.dcf(*error_rates(decisions, is_target, 0.5, weights))))
    else:
        at = {costs: dict.fromkeys(["min_dcf", "act_dcf"], Figure(math.nan)) for costs in points}

    names = PRIMARIES if is_primary else MEANS if len(points) > 1 else {name: name for name in MEANS}
    means = {names[name]: mean([at[costs][name] for costs in points]) for name in names if name in at[points[0]]}
    least, actual, *submitted = means.items()
    figures = dict([("eer", eer), least, actual, ("cllr", cost), ("min_cllr", least_cost), *submitted])
    targets = int(is_target.sum())
    return Result(trials.by, trials.group, targets, len(is_target) - targets, figures, at)


def mean(figures: Sequence[Figure]) -> Figure:
    draws = [figure.draws for figure in figures if figure.draws is not None]
    count = min(map(len, draws), default=0)  # tracks may have lost different numbers of draws
    value = float(np.mean([figure.value for figure in figures]))
    return Figure(value, np.mean([own[:count] for own in draws], axis=0) if draws else None)


def over_tracks(tracks: Sequence[Result]) -> Result:
    """A primary cost that is the mean of its tracks'. Their scores share no threshold, so it has no other figure."""
    costs = [name for name in PRIMARIES.values() if name in tracks[0].figures]
    figures = {name: mean([track.figures[name] for track in tracks]) for name in costs}
    return Result("", "", sum(track.targets for track in tracks), sum(track.nontargets for track in tracks), figures)


def as_json(results: Sequence[Result], baseline: Sequence[Result] | None) -> dict[str, Any]:
    """One system's results, of which the first is of all trials. Differences are from the system `baseline`."""
    whole, *groups = (_result_json(result, baseline and baseline[n]) for n, result in enumerate(results))
    named = [
        {"by": result.by, "group": result.group} | group for result, group in zip(results[1:], groups, strict=True)
    ]
    return whole | ({"groups": named} if named else {})


def _result_json(result: Result, baseline: Any) -> dict[str, Any]:
    points = [
        {"c_miss": costs.miss, "c_fa": costs.false_alarm, "p_target": costs.target_prior, "threshold": costs.threshold}
        | _figures_json(figures, baseline.at[costs] if baseline else None)
        | {f"raw_{name}": _number(figures[name].value * costs.trivial_cost) for name in MEANS if name in figures}
        for costs, figures in result.at.items()
    ]
    figures = _figures_json(result.figures, baseline.figures if baseline else None)
    return {"targets": result.targets, "nontargets": result.nontargets, **figures, "operating_points": points}


def _figures_json(figures: Figures, baseline: Figures | None) -> dict[str, Any]:
    found: dict[str, Any] = {name: _number(figure.value) for name, figure in figures.items()}
    for name, figure in figures.items():
        if figure.draws is not None:
            found[f"{name}_interval"] = list(map(_number, figure.interval))
            if baseline:
                found[f"{name}_difference_interval"] = list(map(_number, figure.minus(baseline[name]).interval))
    return found


def _number(value: float) -> float | None:
    """A number for JSON, which has no NaN or infinity."""
    return value if math.isfinite(value) else None
