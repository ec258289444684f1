"""Drawing. Each function takes arrays or rows and returns a figure; `svg` makes a file's text of one."""

import io
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from srefuse.arrays import Matrix, Vector
from srefuse.report.tables import Row, heading

# Okabe and Ito's colours, which readers of any colour vision can tell apart.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a5c00", "#888888"]
INK, FAINT = "#1c2430", "#e3e7ec"
WIDTH = 11.0  # inches
MAX_COLUMNS = 3
DET_TICKS = np.array([0.01, 0.1, 0.5, 2, 5, 10, 20, 40, 60, 80, 90, 95])  # percent
STYLE: dict[Any, Any] = {
    "font.size": 9.5,
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "text.parse_math": False,  # names are the user's
    "svg.fonttype": "none",
    "svg.hashsalt": "srefuse",  # equal figures are equal files
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#98a2af",
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "grid.color": FAINT,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "legend.fontsize": 8.5,
    "legend.edgecolor": FAINT,
}
mpl.rcParams.update(STYLE)


class Curve(NamedTuple):
    """Each matrix holds shares of false alarms in its first row and of misses in its second."""

    line: Matrix
    points: Matrix  # at the minimum DCF, and at the actual decisions


def svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()


def det(panels: Mapping[str, Mapping[str, Curve]], reference: str) -> Figure:
    """The curve named `reference` is black wherever it stands. All panels share their axes."""
    figure, axes = _grid(len(panels), 3.7)
    lines = np.hstack([curve.line for curves in panels.values() for curve in curves.values()])
    smallest = np.where(lines > 0, lines, 1).min(axis=1)
    low = np.clip(smallest, [0.0005, 0.003], 0.015)
    for plot, (title, curves) in zip(axes, panels.items(), strict=True):
        colours = iter(COLOURS * len(curves))
        for name, (line, points) in curves.items():
            colour = INK if name == reference else next(colours)
            plot.plot(*_probit(line), color=colour, label=name, linewidth=1.4)
            for point, marker, fill in zip(_probit(points).T, "ox", ("none", colour), strict=True):
                plot.plot(*point, marker, color=colour, markerfacecolor=fill)
        for axis in (plot.xaxis, plot.yaxis):
            axis.set_ticks(_probit(DET_TICKS / 100), [f"{tick:g}" for tick in DET_TICKS])
        plot.set(xlim=ndtri([low[0], 0.65]), ylim=ndtri([low[1], 0.97]), title=title)
        plot.set(xlabel="false alarms, %", ylabel="misses, %")
        plot.axline((0, 0), slope=1, color=FAINT, zorder=1)
        _legend(plot, "upper right" if _is_low(curves.values()) else "lower left")
    return figure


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


def bayes_errors(panels: Mapping[str, Sequence[Vector]], operating_point: float) -> Figure:
    """{title: (log prior odds, actual DCF, minimum DCF)}"""
    figure, axes = _grid(len(panels), 3.0)
    for plot, (title, (log_odds, actual, least)) in zip(axes, panels.items(), strict=True):
        plot.fill_between(log_odds, least, actual, color=COLOURS[1], alpha=0.2, linewidth=0)
        plot.plot(log_odds, actual, color=COLOURS[1], label="actual")
        plot.plot(log_odds, least, color=INK, label="minimum", linewidth=1)
        plot.axvline(operating_point, color=INK, linestyle=":", linewidth=1)
        plot.set(title=title, xlabel="log prior odds of a target", ylabel="normalised DCF", ylim=(0, 1.15))
        _legend(plot, "lower left")
    return figure


def scatter(points: Matrix, colourings: Mapping[str, Sequence[str]]) -> Figure:
    """points: (sides, 2). One panel for each way to label them."""
    figure, axes = _grid(len(colourings), 3.5)
    for plot, (title, labels) in zip(axes, colourings.items(), strict=True):
        names, groups = np.unique(labels, return_inverse=True)
        for number, name in enumerate(names):
            marker = "o^"[number // len(COLOURS) % 2]
            colour = COLOURS[number % len(COLOURS)]
            plot.plot(*points[groups == number].T, marker, label=name, color=colour, alpha=0.65, ms=3.5, mew=0)
        plot.set(title=title, xlabel="first component", ylabel="second component")
        plot.tick_params(labelleft=False, labelbottom=False)  # the units mean nothing
        _legend(plot, "best")
    return figure


def weights(values: Matrix, classes: Sequence[str], systems: Sequence[str]) -> Figure:
    """values: (classes, systems), in percent."""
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
    """Margins are set by hand, as matplotlib's own layout takes longer than the drawing."""
    columns = 2 if count == 4 else min(count, MAX_COLUMNS)
    rows = -(-count // columns)
    width, height = WIDTH * max(columns, 1.3) / MAX_COLUMNS, row_height * rows
    figure = Figure((width, height))
    gaps = {"wspace": 0.23, "hspace": 0.9 / (row_height - 0.9)}
    figure.subplots_adjust(0.62 / width, 0.52 / height, 1 - 0.1 / width, 1 - 0.32 / height, **gaps)
    return figure, [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def _legend(plot: Axes, place: Any) -> None:
    """Lines are named outright, since matplotlib hides a label that starts with _."""
    lines = [line for line in plot.lines if not str(line.get_label()).startswith("_child")]
    plot.legend(lines, [str(line.get_label()) for line in lines], loc=place, handlelength=1.2, labelspacing=0.25)


def _is_low(curves: Iterable[Curve]) -> bool:
    """Whether every EER is under about 30%, which leaves the upper right corner of a DET plot free."""
    return all(curve.line.max(axis=0).min() < 0.3 for curve in curves)


def _label_room(names: Sequence[str]) -> float:
    return min((0.25 + 0.082 * max(map(len, names))) / WIDTH, 0.5)


def _probit(shares: Matrix) -> Matrix:
    return ndtri(np.clip(shares, 1e-7, 1 - 1e-7))
