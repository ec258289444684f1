"""A run's measures, and the tables of results that follow from them."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from srefuse.arrays import Matrix
from srefuse.errors import unknown
from srefuse.numerics.bootstrap import interval
from srefuse.report.measures import DRAWN, WHOLE, Measured, metrics_of, read_measures, system_names, trial_lists
from srefuse.report.settings import report_settings
from srefuse.report.tables import MISSING, Row, Table, aligned, with_interval
from srefuse.stages.work import Work

CORE_CONDITIONS = ("1side-1side", "1conv4w-1conv4w")
MAIN = DRAWN[:3]


class Place(NamedTuple):
    set: str
    condition: str
    trials: str = WHOLE  # or a part of the list


class Results:
    def __init__(self, work: Work) -> None:
        self.work, self.settings = work, report_settings(work.config)
        names = system_names(work)
        self.reference = self.settings.reference if self.settings.reference in names else names[0]
        self.names = sorted(names, key=lambda name: name != self.reference)
        places: dict[Place, dict[str, Measured]] = defaultdict(dict)
        for set_name, condition in trial_lists(work):
            for name in self.names:
                for part, measured in read_measures(work, name, set_name, condition).items():
                    places[Place(set_name, condition, part)][name] = measured
        self.at = dict(places)

    @cached_property
    def focus(self) -> Place:
        """The list that plots show. There is always one, as stage 9 needs labels on `dev`."""
        wanted, known = self.settings.condition, {condition for _, condition in trial_lists(self.work)}
        if wanted and wanted not in known:
            raise unknown("condition in [report]", wanted, known)
        return max(
            (place for place in self.at if place.trials == WHOLE),
            key=lambda place: (place.condition == wanted, place.set == "eval", place.condition in CORE_CONDITIONS),
        )

    def conditions(self, set_name: str, trials: str = WHOLE) -> dict[str, dict[str, Measured]]:
        return {at.condition: systems for at, systems in self.at.items() if (at.set, at.trials) == (set_name, trials)}


def figures(measured: Measured, keys: Sequence[str] = MAIN) -> Row:
    return _with_intervals("", keys, measured.values, measured.draws)


def differences(measured: Measured, baseline: Measured, keys: Sequence[str] = MAIN) -> Row:
    """A system's figures minus a baseline's, with paired intervals. Both must be of the same trials."""
    return _with_intervals("delta_", keys, measured.values - baseline.values, measured.draws - baseline.draws)


def results_tables(results: Results) -> tuple[Table, Table]:
    """The table of whole lists, and the table of their parts."""
    whole, parts = [], []
    for name in results.names:
        for place, systems in results.at.items():
            if name in systems:
                row = {
                    "system": name,
                    **place._asdict(),
                    **metrics_of(systems[name])._asdict(),
                    **figures(systems[name]),
                }
                if place.trials == WHOLE:
                    whole.append({key: value for key, value in row.items() if key != "trials"})
                else:
                    parts.append(row)
    note = "Actual DCF and Cllr are of scores calibrated on dev."
    return (
        Table("results", "All figures", whole, note, ("set", "condition")),
        Table("subsets", "Subsets of the trials, such as NIST's common condition", parts, note, Place._fields),
    )


def overview_table(results: Results) -> Table:
    rows = [
        {"set": set_name, "metric": metric, "system": name}
        | {c: format(systems[name].values[index], form) for c, systems in results.conditions(set_name).items()}
        for set_name in dict.fromkeys(place.set for place in results.at)
        for index, (metric, form) in enumerate([("EER %", ".2f"), ("minDCF", ".3f"), ("actDCF", ".3f")])
        for name in results.names
    ]
    return Table("overview", "Every condition", rows, by=("set", "metric"), is_formatted=True)


def differences_table(results: Results) -> Table:
    rows = [
        {"system": name, **place._asdict(), **differences(measured, systems[results.reference])}
        for place, systems in results.at.items()
        for name, measured in systems.items()
        if name != results.reference and results.reference in systems
    ]
    note = "Both systems meet the same draws. Above 0 is worse, and bold marks an interval that leaves out 0."
    return Table("differences", f"Each system minus {results.reference}", rows, note, Place._fields)


def summary_text(results: Results, trials: str = WHOLE) -> str:
    """The printed table of EER and minDCF, with systems down and conditions across."""
    conditions = results.conditions(results.focus.set, trials)

    def cell(measured: Measured | None) -> str:
        return "{:.2f} {:.3f}".format(*measured.values) if measured else MISSING

    rows = [["system", *conditions]]
    rows += [[name, *(cell(systems.get(name)) for systems in conditions.values())] for name in results.names]
    title = f"EER % and normalised minDCF on {results.focus.set}" + f", {trials} trials" * (trials != WHOLE)
    return f"{title}\n{aligned(rows, [False] + [True] * len(conditions))}"


def _with_intervals(prefix: str, keys: Sequence[str], values: Matrix, draws: Matrix) -> Row:
    row: Row = {}
    for key in keys:
        row |= with_interval(prefix + key, float(values[DRAWN.index(key)]), interval(draws[DRAWN.index(key)]))
    return row
