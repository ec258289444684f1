"""Which columns of a score file or key hold what, judged from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

TARGET, NONTARGET, UNKNOWN = 1, 0, -1
LABELS = (
    dict.fromkeys(["target", "tgt", "tar", "1", "+1", "1.0", "true", "t", "yes", "same"], TARGET)
    | dict.fromkeys(["nontarget", "non-target", "non_target", "nontgt", "nontar", "non"], NONTARGET)
    | dict.fromkeys(
        ["0", "-1", "0.0", "-1.0", "imp", "impostor", "imposter", "false", "f", "no", "different"], NONTARGET
    )
    | dict.fromkeys(["unknown", "?", "-"], UNKNOWN)
)
HEADINGS = {
    "model": r"(model|enroll?(ment)?|speaker|spk)(id|utt|file)?|(utt|file|id|wav|path)1",
    "test": r"(test|testseg(ment)?|seg(ment)?|probe|utt(erance)?)(id|utt|file)?|(utt|file|id|wav|path)2",
    "channel": r"side|channel",
    "score": r"scores?|llrs?|similarity",
    "label": r"labels?|target|targettype|istarget|key|truth|answer",
}
NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|nan|inf(inity)?)", re.IGNORECASE | re.ASCII)
SURE_LABEL = re.compile(r"(non[-_]?)?(target|tgt|tar)|imp(ost[eo]r)?")
DELIMITERS = "\t;,| "

Row = Sequence[str]


class Layout(NamedTuple):
    delimiter: str  # a space stands for any run of white space
    width: int
    model: int
    test: int
    value: int  # the score or the label
    channel: int | None = None
    decision: int | None = None
    decimal_point: str = "."
    skip: int = 0  # lines above the first trial
    header: tuple[str, ...] = ()


def split(line: str, delimiter: str) -> list[str]:
    """A line's fields; none for a comment or an empty row."""
    if line.lstrip().startswith("#"):
        return []
    if '"' in line:
        spaced = " ".join(line.split()) if delimiter == " " else line
        fields = next(csv.reader([spaced], delimiter=delimiter, skipinitialspace=True))
    elif delimiter == " " or (delimiter == "\t" and line.strip().count("\t") < 2):
        return line.split()
    else:
        fields = line.split(delimiter)
    fields = [field.strip() for field in fields]
    return fields if any(fields) else []


def find_layout(lines: Sequence[str], value: str) -> Layout | None:
    """`value` is "score" or "label". None if no column holds it, or if several could."""
    for delimiter in DELIMITERS:
        rows = [split(line, delimiter) for line in lines]
        fitting = [
            number
            for number, (line, row) in enumerate(zip(lines, rows, strict=True))
            if (delimiter == " " or line.strip().count(delimiter) >= 2) and _could_be_trial(row, value)
        ]
        if not fitting or (delimiter != " " and 2 * len(fitting) <= sum(map(bool, rows[fitting[0] :]))):
            continue
        width = Counter(len(rows[number]) for number in reversed(fitting)).most_common(1)[0][0]
        fitting = [number for number in fitting if len(rows[number]) == width]
        trials = [rows[number] for number in fitting]
        if layout := _columns(delimiter, trials, rows[: fitting[0]], value):
            # A broken first trial shares an id with others, and must not pass for a title.
            ids = {row[column] for row in trials for column in (layout.model, layout.test)}
            skip = next(n for n, row in enumerate(rows) if _is_trial(row, layout, value) or ids & set(row[:width]))
            is_comma = value == "score" and any(_has_decimal_comma(row[layout.value]) for row in trials)
            return layout._replace(skip=skip, decimal_point="," if is_comma else ".")
    return None


def _is_value(field: str, value: str) -> bool:
    return bool(NUMBER.fullmatch(field)) if value == "score" else field.lower() in LABELS


def _could_be_trial(row: Row, value: str) -> bool:
    return len(row) >= 3 and any(_is_value(field, value) for field in row) and not _is_header(row)


def _is_trial(row: Row, layout: Layout, value: str) -> bool:
    return len(row) == layout.width and _is_value(row[layout.value], value) and not _is_header(row)


def _is_header(row: Row) -> bool:
    """Needed because a key's heading "target" is also a label."""
    return {"model", "test"} <= {_heading(field) for field in row if field[-1:].isalpha()}


def _has_decimal_comma(field: str) -> bool:
    return "," in field and not re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}|.*\..*", field)


def _heading(field: str) -> str | None:
    name = re.sub(r"[^a-z0-9]", "", field.lower())
    return next((role for role, pattern in HEADINGS.items() if re.fullmatch(pattern, name)), None)


def _columns(delimiter: str, trials: Sequence[Row], above: Sequence[Row], value: str) -> Layout | None:
    width = len(trials[0])

    def mostly(column: int, holds: Callable[[str], object]) -> bool:
        return column < width and 2 * sum(bool(holds(row[column].lower())) for row in trials) >= len(trials)

    def among(column: int, *words: str) -> bool:
        return column < width and all(row[column].lower() in words for row in trials)

    if value == "score" and width in (8, 9) and among(1, "n", "u") and among(3, "m", "f"):  # a NIST submission
        decision = width - 2 if among(width - 2, "t", "f") else None
        return Layout(delimiter, width, 4, 5, width - 1, 6 if width == 9 else None, decision)

    header = next((row for row in reversed(above) if len(row) == width), [])
    named = {_heading(field): column for column, field in reversed(list(enumerate(header)))}

    possible = [c for c in range(width) if mostly(c, lambda field: _is_value(field, value))]
    if width == 3 and len(possible) > 1:
        possible = [c for c in possible if c != 1]
    if value == "score":
        likely = [c for c in possible if any(not row[c].lstrip("+-").isdecimal() for row in trials)]
        if len(likely) > 1 and width > 3 and value not in named:
            return None
    elif width > 3:  # another column may hold yes and no, or 0 and 1
        likely = [c for c in possible if mostly(c, SURE_LABEL.fullmatch)]
        likely = likely or [c for c in possible if among(c, *LABELS) and not among(c, "f", "-", "?", "unknown")]
        likely = likely[-1:] if width == 4 and among(2, "a", "b") else likely  # the first is a model's number
        if len(likely) > 1 and value not in named:
            return None
    else:
        likely = [
            c for c in possible if mostly(c, lambda field: len(field) > 1 and field in LABELS and field[0].isalpha())
        ]
    possible = [named[value]] if value in named else likely or possible
    if not possible:
        return None
    value_column = possible[-1] if possible[-1] == width - 1 else possible[0]

    ids = [c for c in range(width) if c != value_column and mostly(c, len)]
    for words in (("m", "f"), tuple(LABELS)):  # a column of sexes or labels stands before the ids in some lists
        others = [c for c in ids if not among(c, *words)]
        ids = others if len(others) >= 2 and not among(others[1], "a", "b") else ids
    if "model" in named and "test" in named:
        ids = [named["model"], named["test"]]
    if len(ids) < 2:
        return None
    channel = named.get("channel", ids[1] + 1)
    has_channel = channel not in (ids[0], value_column) and among(channel, "a", "b")
    return Layout(delimiter, width, ids[0], ids[1], value_column, channel if has_channel else None, header=(*header,))
