"""The figure of `evaluate --plot`: a row of panels for each set of curves that belong together."""

from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from srefuse.arrays import Matrix, Vector
from srefuse.errors import InputError, unknown
from srefuse.files.atomic import replacing
from srefuse.numerics.metrics import error_rates, roc
from srefuse.report import curves, plots
from srefuse.report.evaluation.lists import TrialList

PANELS = ("det", "bayes", "scores")
SUFFIXES = (".pdf", ".svg", ".png")
COLUMN_WIDTH, PAGE_WIDTH = 3.4, 7.0  # inches, in a paper of two columns
STRIP_HEIGHT = 0.55  # of one histogram
CURVES, MAX_ROWS = 8, 24  # in a row of panels, and in the figure
DET_CORNERS = 500

Place = tuple[int, TrialList]  # a system's number, and a trial list


class Drawn(NamedTuple):
    det: plots.Curve
    log_odds: Vector
    bayes: Matrix
    histogram: curves.Histogram


class Row(NamedTuple):
    title: str
    curves: list[tuple[str, Place]]


class Plotter:
    """Gathers each system's curves as its scores are read. A mistake in its arguments shows before that."""

    def __init__(self, paths: Sequence[Path], panels: str, names: Sequence[str], lists: Sequence[TrialList]) -> None:
        self.paths = paths
        self.panels = list(dict.fromkeys(panels.lower().replace(",", " ").split())) or list(PANELS)
        for path in paths:
            if path.suffix.lower() not in SUFFIXES or path.is_dir():
                raise InputError(f"--plot {path}: give a file whose name ends in {', '.join(SUFFIXES)}")
        for panel in self.panels:
            if panel not in PANELS:
                raise unknown("panel", panel, PANELS)
        self.rows = _rows(names, lists)
        self.drawn: dict[Place, Drawn] = {}

    def add(self, system: int, trials: TrialList, scores: Vector) -> None:
        if trials.has_both_labels:
            self.drawn[system, trials] = _drawn(trials, scores)

    def save(self) -> None:
        with plots.for_paper():
            figure = _figure(self.rows, self.panels, self.drawn)
            for path in self.paths:
                with replacing(path) as temporary:
                    plots.save(figure, temporary, path.suffix.lower()[1:])


def short_names(paths: Sequence[Path]) -> list[str]:
    """A name for each file: its path without the first and last parts that all the paths share."""
    parts = [path.absolute().parts for path in paths]
    start, end = (
        len(list(takewhile(lambda names: len(set(names)) == 1, zip(*ordered, strict=False))))
        for ordered in (parts, map(reversed, parts))
    )
    return ["/".join(own[start : len(own) - end]) or own[-1] for own in parts]


def _rows(names: Sequence[str], lists: Sequence[TrialList]) -> list[Row]:
    """The rows of panels. Several systems are compared on each list, and a single system across the groups."""
    lists = [trials for trials in lists if trials.has_both_labels]
    wholes = {trials.track: trials for trials in lists if trials.is_whole}
    rows: dict[object, Row] = {}
    for trials in lists:
        whole = wholes[trials.track]
        if len(names) > 1 or not any(other.track is trials.track and other is not whole for other in lists):
            title = f"{trials.by}: {trials.group}" if trials.by else "all trials" * (len(lists) > 1)
            rows[trials] = Row(title, [(name, (number, trials)) for number, name in enumerate(names)])
        elif trials is not whole:
            row = Row(f"by {trials.by}", [(whole.group or "all", (0, whole))])
            rows.setdefault((trials.track, trials.by), row).curves.append((trials.group, (0, trials)))
    planned = []
    for title, members in rows.values():
        count = -(-len(members) // CURVES)
        planned += [Row(title, [members[n] for n in part]) for part in np.array_split(range(len(members)), count)]
    if len(planned) > MAX_ROWS:
        raise InputError(
            f"the plot would have {len(planned)} rows; the limit is {MAX_ROWS}. Give fewer files or groups"
        )
    return planned


def _drawn(trials: TrialList, scores: Vector) -> Drawn:
    is_target, weights, points = trials.is_target, trials.weights, trials.track.points
    curve, marks = roc(scores, is_target, weights), []
    for costs in points:
        best = curve.cheapest(costs)
        marks += [(curve.miss[best], curve.false_alarm[best]), error_rates(scores, is_target, costs.threshold, weights)]
    odds = [-costs.threshold for costs in points]
    log_odds = np.linspace(max(min(-7, min(odds) - 1), -30), min(max(2, max(odds) + 1), 30), 181)
    return Drawn(
        plots.Curve(curves.det_corners(curve, DET_CORNERS), np.array(marks).T[::-1]),
        log_odds,
        curves.bayes_errors(curve, scores, is_target, log_odds, weights),
        curves.histogram(scores, is_target, weights),
    )


def _figure(rows: Sequence[Row], panels: Sequence[str], made: dict[Place, Drawn]) -> Figure:
    width = COLUMN_WIDTH if len(panels) == 1 else PAGE_WIDTH
    heights = [max(0.97 * width / len(panels), STRIP_HEIGHT * len(row.curves) * ("scores" in panels)) for row in rows]
    heights = [height + 0.2 * bool(row.title) for height, row in zip(heights, rows, strict=True)]
    figure = Figure((width, sum(heights)), layout="constrained")
    grid = figure.add_gridspec(len(rows), len(panels), height_ratios=heights)
    limits = plots.det_limits([one.det for one in made.values()])
    for number, row in enumerate(rows):
        shown = [(name, made[place]) for name, place in row.curves]
        thresholds = [costs.threshold for costs in row.curves[0][1][1].track.points]
        for column, panel in enumerate(panels):
            if panel == "scores":
                strips = grid[number, column].subgridspec(len(shown), 1, hspace=0)
                axes = [figure.add_subplot(strips[strip]) for strip in range(len(shown))]
                plots.draw_histograms(axes, [(name, one.histogram) for name, one in shown], thresholds)
                plot = axes[0]
            else:
                plot = figure.add_subplot(grid[number, column], box_aspect=1, anchor="N")
            if panel == "det":
                plots.draw_det(plot, [(name, one.det) for name, one in shown], limits, stands_alone=True)
            elif panel == "bayes":
                errors = [(name, one.bayes) for name, one in shown]
                plots.draw_bayes_errors(plot, shown[0][1].log_odds, errors, thresholds, is_named="det" not in panels)
            if column == 0:
                plot.set_title(row.title)
    return figure
