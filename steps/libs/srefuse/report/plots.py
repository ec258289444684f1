"""Drawing, from arrays or rows. A function named `draw_...` fills a given panel, and the others return a figure."""

import io
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from itertools import cycle
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.special import ndtr, ndtri

from srefuse.arrays import Matrix, Vector
from srefuse.report.curves import SMALLEST_RATE, Histogram
from srefuse.report.tables import Row, heading

# Okabe and Ito's colours, which readers of any colour vision can tell apart.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a5c00", "#888888"]
INK, FAINT = "#1c2430", "#e3e7ec"
WIDTH = 11.0  # inches
MAX_COLUMNS = 3
DASHES: list[Any] = ["-", (0, (4, 1.2)), (0, (1, 1)), (0, (5, 1, 1, 1)), (0, (2, 2)), (0, (7, 1))]  # for print in grey
DET_TICKS = [1, 10, 0.1, 40, 0.01, 0.001, 5, 20, 80, 2, 0.5, 60, 0.2, 0.05, 95, 0.02, 90]  # percent, by precedence
STYLE: dict[Any, Any] = {
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "text.parse_math": False,  # names are the user's
    "svg.fonttype": "none",
    "svg.hashsalt": "srefuse",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#98a2af",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "lines.linewidth": 1.4,
    "grid.color": FAINT,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "legend.fontsize": 8.5,
    "legend.edgecolor": FAINT,
}
PAPER_STYLE: dict[Any, Any] = {
    "font.size": 7.5,
    "axes.titlesize": 8,
    "legend.fontsize": 7,
    "axes.edgecolor": INK,
    "axes.linewidth": 0.6,
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 4.5,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "savefig.dpi": 300,
}
UNDATED = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}  # equal figures are equal files
mpl.rcParams.update(STYLE)


class Curve(NamedTuple):
    """A DET curve. Each matrix holds shares of false alarms in its first row and of misses in its second."""

    line: Matrix
    points: Matrix  # at the minimum DCF and at the actual decisions, for each operating point


def for_paper() -> AbstractContextManager[None]:
    """A context in which figures are made for print at their own size."""
    return mpl.rc_context(PAPER_STYLE)


def save(figure: Figure, file: Path | io.StringIO, form: str) -> None:
    figure.savefig(file, format=form, metadata=UNDATED.get(form))


def svg(figure: Figure) -> str:
    save(figure, text := io.StringIO(), "svg")
    return text.getvalue()


def det(panels: Mapping[str, Mapping[str, Curve]], reference: str) -> Figure:
    """DET curves in panels that share their axes. The curve named `reference` is black wherever it stands."""
    figure, axes = _grid(len(panels), 3.7)
    limits = det_limits([curve for curves in panels.values() for curve in curves.values()])
    for plot, (title, curves) in zip(axes, panels.items(), strict=True):
        draw_det(plot, list(curves.items()), limits, reference)
        plot.set_title(title)
    return figure


def det_limits(curves: Sequence[Curve]) -> Matrix:
    """The axes' ends, (false alarms and misses, lowest and highest), with room around every EER and minimum DCF."""
    crossings = np.array([curve.line.max(axis=0).min() for curve in curves])
    lines, cheapest = np.hstack([c.line for c in curves]), np.hstack([c.points[:, ::2] for c in curves])
    smallest = np.where(lines > 0, lines, 1).min(axis=1)
    wanted = np.minimum(np.where(cheapest > 0, cheapest, 1).min(axis=1) / 4, crossings.min() / np.array([50, 20]))
    low = np.clip(np.maximum(smallest * 0.8, wanted), SMALLEST_RATE, 0.015)
    high = np.maximum(_probit(crossings.max()) + 1.3, _probit(cheapest.max(axis=1)) + 0.3)
    return np.column_stack([low, ndtr(np.clip(high, ndtri(0.25), ndtri([0.65, 0.97])))])


def draw_det(
    plot: Axes, curves: Sequence[tuple[str, Curve]], limits: Matrix, reference: str = "", stands_alone: bool = False
) -> None:
    """Draw DET curves. A circle marks each minimum DCF, and a cross the actual decisions.

    A plot that `stands_alone` says so in its legend, and can be read in grey.
    """
    colours, lines = cycle(COLOURS), []
    for (name, (line, points)), dashes in zip(curves, cycle(DASHES if stands_alone else "-")):
        colour = INK if name == reference else next(colours)
        lines += plot.plot(*_probit(line), color=colour, linestyle=dashes, label=name)
        plot.plot(*_probit(points[:, ::2]), "o", color=colour, markerfacecolor="none")
        plot.plot(*_probit(points[:, 1::2]), "x", color=colour)
    for axis, (low, high) in zip((plot.xaxis, plot.yaxis), _probit(limits), strict=True):
        ticks = _det_ticks(low, high, axis is plot.xaxis)
        axis.set_ticks(list(ticks.values()), list(ticks))
    if stands_alone:
        for marker, label in (("o", "minDCF"), ("x", "actDCF")):
            lines.append(Line2D([], [], color=INK, marker=marker, markerfacecolor="none", linestyle="", label=label))
    plot.set(xlim=_probit(limits[0]), ylim=_probit(limits[1]), xlabel="false alarms, %", ylabel="misses, %")
    plot.axline((0, 0), slope=1, color=FAINT, zorder=1)
    _legend(plot, "upper right" if _is_low(curve for _, curve in curves) else "lower left", lines)


def intervals(rows: Sequence[Row], label: str, keys: Sequence[str], marked: Sequence[str] = ()) -> Figure:
    """A point and a bar for each row and key. Rows whose label is `marked` get another colour."""
    height = 0.75 + 0.23 * len(rows)
    figure = Figure((WIDTH, height))
    axes = figure.subplots(1, len(keys), sharey=True, squeeze=False)[0]
    names = [row[label] for row in rows]
    figure.subplots_adjust(_label_room(names), 0.55 / height, 0.985, 1 - 0.1 / height, wspace=0.07)
    colours, places = [COLOURS[name in marked] for name in names], range(len(rows))
    for plot, key in zip(axes, keys, strict=True):
        values, low, high = ([row[key + suffix] for row in rows] for suffix in ("", "_low", "_high"))
        plot.hlines(places, low, high, colours, linewidth=2, alpha=0.55)
        plot.scatter(values, places, 24, colours, zorder=3)
        plot.axvline(0, color=INK, linewidth=0.8)
        plot.set_xlabel(heading(key))
    axes[0].set_yticks(places, names)
    axes[0].set_ylim(len(rows) - 0.4, -0.6)
    return figure


def bayes_errors(panels: Mapping[str, Matrix], log_odds: Vector, threshold: float) -> Figure:
    """A panel of Bayes errors for each title, from an array of (actual and minimum DCF, log_odds)."""
    figure, axes = _grid(len(panels), 3.0)
    for plot, (title, errors) in zip(axes, panels.items(), strict=True):
        draw_bayes_errors(plot, log_odds, [(title, errors)], [threshold])
        plot.set_title(title)
    return figure


def draw_bayes_errors(
    plot: Axes,
    log_odds: Vector,
    curves: Sequence[tuple[str, Matrix]],
    thresholds: Sequence[float],
    is_named: bool = False,
) -> None:
    """Draw Bayes errors, each as (actual and minimum DCF, log_odds). Dotted lines mark the operating points."""
    lines = []
    for (name, (actual, least)), colour in zip(curves, cycle(COLOURS)):
        if len(curves) == 1:
            plot.fill_between(log_odds, least, actual, color=colour, alpha=0.2, linewidth=0)
        lines += plot.plot(log_odds, actual, color=colour, label=name)
        plot.plot(log_odds, least, color=colour, linestyle="--", linewidth=0.8)
    for threshold in thresholds:
        plot.axvline(-threshold, color=INK, linestyle=":", linewidth=0.8)
    top = min(1.15, 1.2 * max(float(errors.max()) for _, errors in curves)) or 1.15
    plot.set(xlabel="log prior odds of a target", ylabel="normalised DCF", xlim=log_odds[[0, -1]], ylim=(0, top))
    kinds = [Line2D([], [], color=INK, label="actual"), Line2D([], [], color=INK, label="minimum", ls="--", lw=0.8)]
    _legend(plot, "best", [*(lines if is_named else []), *kinds])


def draw_histograms(
    axes: Sequence[Axes], histograms: Sequence[tuple[str, Histogram]], thresholds: Sequence[float]
) -> None:
    """Draw histograms, one a panel. They share their scale of scores unless that would squeeze one."""
    ends = np.array([histogram.edges[[0, -1]] for _, histogram in histograms])
    is_shared = np.ptp(ends) < 4 * np.ptp(ends, axis=1).min()
    for plot, (name, (edges, (targets, nontargets))) in zip(axes, histograms, strict=True):
        areas = [
            plot.stairs(nontargets, edges, fill=True, color="#aab2bd", linewidth=0, label="non-targets"),
            plot.stairs(targets, edges, color=INK, linewidth=0.9, label="targets"),
        ]
        for threshold in thresholds:
            plot.axvline(threshold, color=INK, linestyle=":", linewidth=0.8)
        span = (ends.min(), ends.max()) if is_shared else edges[[0, -1]]
        plot.set(xlim=span, ylim=(0, 1.3 * max(targets.max(), nontargets.max())), yticks=[])
        plot.tick_params(labelbottom=plot is axes[-1] or not is_shared)
        plot.spines.left.set_visible(False)
        plot.grid(False)
        plot.text(0, 1, name, transform=plot.transAxes, va="top", in_layout=False, clip_on=True)
    axes[-1].set_xlabel("score")
    axes[0].legend(
        handles=areas,
        loc="lower center",
        bbox_to_anchor=(0.5, 1),
        ncols=2,
        frameon=False,
        borderaxespad=0,
        handlelength=1.2,
    )


def scatter(points: Matrix, colourings: Mapping[str, Sequence[str]]) -> Figure:
    """A scatter plot of `points`, (sides, 2), with one panel for each way to label them."""
    figure, axes = _grid(len(colourings), 3.5)
    for plot, (title, labels) in zip(axes, colourings.items(), strict=True):
        names, groups = np.unique(labels, return_inverse=True)
        for number, name in enumerate(names):
            marker = "o^"[number // len(COLOURS) % 2]
            colour = COLOURS[number % len(COLOURS)]
            plot.plot(*points[groups == number].T, marker, label=name, color=colour, alpha=0.65, ms=3.5, mew=0)
        plot.set(title=title, xlabel="first component", ylabel="second component")
        plot.tick_params(labelleft=False, labelbottom=False)  # the units mean nothing
        _legend(plot, "best", list(plot.lines))
    return figure


def weights(values: Matrix, classes: Sequence[str], systems: Sequence[str]) -> Figure:
    """A heat map of `values`, (classes, systems), in percent."""
    height = 0.5 + 0.24 * len(systems)
    figure = Figure((WIDTH, height))
    left, limit = _label_room(systems), np.abs(values).max() or 1
    plot = figure.add_axes((left, 0.02, min(0.99 - left, 0.1 * len(classes)), 1 - 0.45 / height))
    plot.pcolormesh(values.T, cmap="RdBu", vmin=-1.6 * limit, vmax=1.6 * limit, edgecolors="white", linewidth=1)
    if len(classes) <= 20:
        for (column, row), value in np.ndenumerate(values):
            plot.text(column + 0.5, row + 0.55, f"{value:z.0f}", ha="center", va="center", color=INK)
    plot.set_xticks(np.arange(len(classes)) + 0.5, classes, fontsize=min(9.5, 170 / len(classes)))
    plot.set_yticks(np.arange(len(systems)) + 0.5, systems)
    plot.invert_yaxis()
    plot.xaxis.tick_top()
    plot.spines[:].set_visible(False)
    plot.grid(False)
    return figure


def bars(values: Mapping[str, float], unit: str) -> Figure:
    height = 0.7 + 0.26 * len(values)
    figure = Figure((WIDTH, height))
    plot = figure.subplots()
    figure.subplots_adjust(_label_room(list(values)), 0.55 / height, 0.95, 1 - 0.1 / height)
    plot.bar_label(plot.barh(list(values), list(values.values()), 0.65, color=COLOURS[0]), fmt="%.1f", padding=4)
    plot.set(xlabel=unit, ylim=(len(values) - 0.4, -0.6))
    plot.grid(False, axis="y")
    return figure


def _grid(count: int, row_height: float) -> tuple[Figure, list[Axes]]:
    """A figure of `count` panels. Margins are set by hand, as matplotlib's own layout takes longer than the drawing."""
    columns = 2 if count == 4 else min(count, MAX_COLUMNS)
    rows = -(-count // columns)
    width, height = WIDTH * max(columns, 1.3) / MAX_COLUMNS, row_height * rows
    figure = Figure((width, height))
    gaps = {"wspace": 0.23, "hspace": 0.9 / (row_height - 0.9)}
    figure.subplots_adjust(0.62 / width, 0.52 / height, 1 - 0.1 / width, 1 - 0.32 / height, **gaps)
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def _legend(plot: Axes, place: Any, lines: Sequence[Line2D]) -> None:
    """Add a legend that cannot move its panel. Labels are given outright, or one that starts with _ is hidden."""
    labels = [str(line.get_label()) for line in lines]
    plot.legend(lines, labels, loc=place, handlelength=1.8, labelspacing=0.25).set_in_layout(False)


def _det_ticks(low: float, high: float, is_level: bool) -> dict[str, float]:
    """The ticks that fit between two normal deviates, by label. On a level axis, long labels need more room."""
    ticks: dict[str, float] = {}
    for label, place in zip(map("{:g}".format, DET_TICKS), ndtri(np.divide(DET_TICKS, 100)), strict=True):
        rooms = [0.03 + 0.016 * len(label + other) if is_level else 0.07 for other in ticks]
        if (
            low <= place <= high
            and (np.abs(place - np.array([*ticks.values()])) > np.multiply(rooms, high - low)).all()
        ):
            ticks[label] = place
    return ticks


def _is_low(curves: Iterable[Curve]) -> bool:
    """Whether every EER is under about 30%, which leaves the upper right corner of a DET plot free."""
    return all(curve.line.max(axis=0).min() < 0.3 for curve in curves)


def _label_room(names: Sequence[str]) -> float:
    return min((0.25 + 0.082 * max(map(len, names))) / WIDTH, 0.5)


def _probit(shares: Matrix) -> Matrix:
    return ndtri(np.clip(shares, 1e-7, 1 - 1e-7))
