"""The report's plots: which curves and rows each shows."""

from collections.abc import Iterator

import numpy as np

from srefuse.report import plots
from srefuse.report.classes import class_weights, combiners_with_classes
from srefuse.report.measures import LOG_ODDS, Measured
from srefuse.report.page import Plot
from srefuse.report.results import Results, figures
from srefuse.report.sides import side_vectors
from srefuse.report.tables import Table
from srefuse.stages.fusers import tables_of

CURVES = 5  # in one panel, beside the reference
MAX_PANELS = 9
MAX_CLUSTERINGS = 5
KEYS = ("eer", "min_dcf")


def ranking(results: Results) -> Plot:
    rows = [{"system": name, **figures(measured)} for name, measured in _ranked(results).items()]
    figure = plots.intervals(rows, "system", KEYS, results.work.config["combiners"])
    note = "Combiners are orange and subsystems blue. Bars that overlap may still differ: see the paired differences."
    return Plot("intervals", f"Ranked by EER: {_place(results)}", plots.svg(figure), note)


def det_curves(results: Results) -> Plot:
    ranked, reference = _ranked(results), results.reference
    conditions = results.conditions(results.focus.set)
    panels = _panels(f"{reference} by condition", {name: at[reference] for name, at in conditions.items()}, 8)
    for title in ("subsystems", "combiners"):
        chosen = {name: m for name, m in ranked.items() if name in results.work.config[title] and name != reference}
        panels |= {
            key: {reference: ranked[reference], **group} for key, group in _panels(title, chosen, CURVES).items()
        }
    shown = {
        title: {name: plots.Curve(measured.det, measured.points) for name, measured in group.items()}
        for title, group in list(panels.items())[:MAX_PANELS]
    }
    note = "A circle marks the minimum DCF, and a cross the actual decisions. Systems are grouped by their rank in EER."
    note += " The lowest ranks are left out." * (len(panels) > MAX_PANELS)
    return Plot("det", f"DET curves: {_place(results)}", plots.svg(plots.det(shown, reference)), note)


def calibration(results: Results) -> Plot:
    ranked, subsystems = _ranked(results), results.work.config["subsystems"]
    best = [
        [name for name in ranked if (name in subsystems) == wanted and name != results.reference] for wanted in (0, 1)
    ]
    names = [results.reference, *best[0][:1], *best[1]][:3]
    panels = {name: ranked[name].bayes for name in names}
    figure = plots.bayes_errors(panels, LOG_ODDS, results.settings.costs.threshold)
    note = (
        "The cost of Bayes decisions at each prior, against that of the best threshold. The shaded gap is lost to "
        "calibration. The dotted line is the operating point, and at 1 a system is no better than a fixed answer."
    )
    return Plot("calibration", f"Calibration: {_place(results)}", plots.svg(figure), note)


def contributions(table: Table) -> Iterator[Plot]:
    if table.rows:
        figure = plots.intervals(table.rows[1:], "without", [f"delta_{key}" for key in KEYS])
        yield Plot("contributions", "The loss without each subsystem", plots.svg(figure), table.note)


def clusters(results: Results) -> Iterator[Plot]:
    """A scatter plot of the sides, coloured by each clustering that shares the first one's projection."""
    work, set_name = results.work, results.focus.set
    nodes = [work.plan[name] for table in tables_of(work).values() for name in table.streams]
    sources = {node.name: node.settings["vectors"] for node in nodes if node.module == "srefuse.kinds.clusters"}
    for source in list(sources.values())[:1]:
        vectors = {side: vector for side, vector in side_vectors(work, source, set_name).items() if vector.size}
        if not vectors:
            return
        points = np.array([np.append(vector.ravel()[:2], 0)[:2] for vector in vectors.values()])
        colourings = {"gender in the corpus": [work.data(set_name).gender[side] for side in vectors]}
        for name in [name for name in sources if sources[name] == source][:MAX_CLUSTERINGS]:
            shares = side_vectors(work, name, set_name)
            colourings[name] = [str(shares[side].argmax() + 1) if shares[side].size else "none" for side in vectors]
        note = "Each point is a side, coloured by its gender or by its likeliest cluster."
        yield Plot(
            "clusters", f"The sides of {set_name} in {source}", plots.svg(plots.scatter(points, colourings)), note
        )


def weights(results: Results) -> Iterator[Plot]:
    for name in combiners_with_classes(results)[:2]:
        classes, systems, values = class_weights(results.work, name, results.focus.condition)
        totals = np.maximum(np.abs(values).sum(axis=1, keepdims=True), 1e-12)
        figure = plots.weights(100 * values / totals, classes, systems)
        note = "Percent of each class's absolute weights. Small classes back off to the last column's combiner."
        yield Plot(f"weights_{name}", f"Weights of {name}: {results.focus.condition}", plots.svg(figure), note)


def stage_times(table: Table) -> Plot:
    seconds = {f"{row['stage']}  {row['makes']}": row["cpu_seconds"] for row in table.rows}
    return Plot(table.name, table.title, plots.svg(plots.bars(seconds, "CPU seconds")), table.note)


def _ranked(results: Results) -> dict[str, Measured]:
    return dict(sorted(results.at[results.focus].items(), key=lambda item: item[1].values[0]))


def _panels(title: str, curves: dict[str, Measured], size: int) -> dict[str, dict[str, Measured]]:
    names = list(curves)
    groups = np.array_split(np.arange(len(names)), -(-len(names) // size)) if names else []
    return {
        title + f" {group[0] + 1} to {group[-1] + 1}" * (len(groups) > 1): {names[n]: curves[names[n]] for n in group}
        for group in groups
    }


def _place(results: Results) -> str:
    return f"{results.focus.set}, {results.focus.condition}"
