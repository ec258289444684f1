"""Every system's results as one table, with the notes that say how to read it."""

import math
from collections.abc import Sequence

from srefuse.numerics.metrics import Costs
from srefuse.report import markup
from srefuse.report.evaluation.lists import Track, TrialList
from srefuse.report.evaluation.results import MEANS, Figure, Result
from srefuse.report.tables import MISSING, Cell, heading


def results_table(
    names: Sequence[str], results: Sequence[Sequence[Result]], notes: Sequence[str], form: str, with_points: bool
) -> str:
    """The table of `results`, (systems, lists), and any paired differences. Plain text is headed by the JSON's keys."""
    rows, differences = [], []
    for of_list in zip(*results, strict=True):
        baseline = _columns(of_list[0], with_points)
        for number, (name, result) in enumerate(zip(names, of_list, strict=True)):
            place, figures = {"system": Cell(name)}, _columns(result, with_points)
            if len(results[0]) > 1:
                place |= {"by": Cell(result.by or MISSING), "group": Cell(result.group or "all")}
            counts = {"targets": Cell(str(result.targets)), "nontargets": Cell(str(result.nontargets))}
            rows.append(place | counts | {key: _cell(key, figure) for key, figure in figures.items()})
            paired = {f"delta_{key}": own.minus(baseline[key]) for key, own in figures.items() if own.draws is not None}
            if number and paired:
                differences.append(place | {key: _cell(key, figure) for key, figure in paired.items()})
    tables = [markup.render(_cells(rows, form), form, notes=notes)]
    if differences:
        title = f"Each system minus {names[0]}"
        tables.append(markup.render(_cells(differences, form), form, title, [markup.clear_mark(form)]))
    return "\n\n".join(tables)


def notes_on(lists: Sequence[TrialList], primary: str, has_intervals: bool) -> list[str]:
    tracks = list(dict.fromkeys(trials.track for trials in lists))
    if len(tracks) > 1:
        notes = [f"EER in percent; Cprimary of {primary} is the mean of its tracks'."]
        notes += [f"That of {track.title[1]} is the mean normalised DCF at {_points(track)}." for track in tracks]
    elif primary:
        notes = [f"EER in percent; Cprimary of {primary} is the mean normalised DCF at {_points(tracks[0])}."]
    else:
        notes = [f"EER in percent; DCF normalised, at {_points(tracks[0])}."]
    for track in tracks:
        if track.partitions is not None:
            count, where = int(track.partitions.max()) + 1, f" of {track.title[1]}" * bool(track.title[1])
            notes.append(f"All figures{where} weigh alike the {count} partitions by {', '.join(track.equalised)}.")
        notes += track.notes
    notes += [trials.note for trials in lists]
    if not all(trials.has_both_labels for trials in lists):
        notes.append("A group needs both targets and non-targets to have figures.")
    notes += ["Brackets are 95% intervals over speakers."] * has_intervals
    return list(dict.fromkeys(filter(None, notes)))


def _cells(rows: Sequence[dict[str, Cell]], form: str) -> list[list[Cell]]:
    keys = list(dict.fromkeys(key for row in sorted(rows, key=len, reverse=True) for key in row))
    headings = {key: Cell(key if form == "text" else heading(key.replace("@", "_@"))) for key in keys}
    return [
        [row.get(key, Cell(MISSING))._replace(is_number=key not in ("system", "by", "group")) for key in keys]
        for row in [headings, *rows]
    ]


def _points(track: Track) -> str:
    def costs(point: Costs) -> str:
        return f"Cmiss {point.miss:g}, Cfa {point.false_alarm:g}"

    if len(set(map(costs, track.points))) == 1:
        return f"{costs(track.points[0])}, Ptarget {' and '.join(f'{p.target_prior:g}' for p in track.points)}"
    return " and ".join(
        f"{_point_name(p, track.points)} ({costs(p)}, Ptarget {p.target_prior:g})" for p in track.points
    )


def _point_name(point: Costs, points: Sequence[Costs]) -> str:
    """A point's name in a heading: its prior where that tells it from the others, or else its number."""
    priors = [f"{other.target_prior:g}" for other in points]
    place = points.index(point)
    return priors[place] if len(set(priors)) == len(priors) else f"#{place + 1}"


def _columns(result: Result, with_points: bool) -> dict[str, Figure]:
    """The figures of a row. Those of each operating point stand before their means."""
    at_points = {
        f"{name}@{_point_name(costs, list(result.at))}": figures[name]
        for costs, figures in result.at.items()
        for name in MEANS
        if with_points and name in figures
    }
    return {name: result.figures[name] for name in ["eer"] if name in result.figures} | at_points | dict(result.figures)


def _cell(key: str, figure: Figure) -> Cell:
    if math.isnan(figure.value):
        return Cell(MISSING)
    is_difference = key.startswith("delta_")
    form = "+z" * is_difference + (".2f" if key.endswith("eer") else ".4f")
    if figure.draws is None or not len(figure.draws):
        return Cell(format(figure.value, form))
    low, high = figure.interval
    is_clear = is_difference and (low > 0 or high < 0)
    return Cell(format(figure.value, form), f"[{low:{form}}, {high:{form}}]", is_clear=is_clear)
