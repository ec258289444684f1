"""A table, as TSV, as plain text and as cells for the page.

The keys of a row are the TSV's columns. Where `x_low` and `x_high` stand beside `x`, readers see `x [low, high]`.
"""

import csv
import io
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

Row: TypeAlias = dict[str, Any]

# A column's key is spelt out word by word, except for these.
WORDS = {"eer": "EER %", "min_dcf": "minDCF", "act_dcf": "actDCF", "min_cllr": "minCllr", "cllr": "Cllr", "xrt": "xRT"}
WORDS |= {"dcf100": "100*DCF", "delta": "Δ", "percent": "%", "cpu": "CPU", "nontargets": "non-targets"}
WORDS |= {"dcf": "DCF", "class_dependent": "class-dependent"}
WORDS |= {"cprimary": "Cprimary"}
# The first of these words that a key holds gives its format.
FORMATS = {"eer": ".2f", "percent": ".2f", "seconds": ".1f", "xrt": ".2g", "hours": ".2g", "p": ".2g", "": ".3f"}
MISSING = "-"


class Cell(NamedTuple):
    text: str
    interval: str = ""
    is_number: bool = False
    is_clear: bool = False  # a difference whose interval leaves out 0


@dataclass(frozen=True)
class Table:
    name: str  # of its TSV file
    title: str
    rows: list[Row]
    note: str = ""
    by: Sequence[str] = ()  # columns by which the page splits the table
    is_formatted: bool = False  # its figures are text already, and its keys are names

    @property
    def keys(self) -> list[str]:
        return list(dict.fromkeys(key for row in self.rows for key in row))

    def groups(self) -> dict[tuple[str, ...], "Table"]:
        """The parts that `by` splits it into, without those columns."""
        parts: dict[tuple[str, ...], list[Row]] = {}
        for row in self.rows:
            rest = {key: value for key, value in row.items() if key not in self.by}
            parts.setdefault(tuple(row[key] for key in self.by), []).append(rest)
        return {key: replace(self, rows=rows, by=()) for key, rows in parts.items()}

    def tsv(self) -> str:
        keys, text = self.keys, io.StringIO()
        writer = csv.writer(text, delimiter="\t", lineterminator="\n")
        writer.writerow(map(_field, keys))
        writer.writerows([_field(row.get(key)) for key in keys] for row in self.rows)
        return text.getvalue()

    def cells(self) -> list[list[Cell]]:
        """The headings, then the rows."""
        keys = [key for key in self.keys if not key.endswith(("_low", "_high"))]
        rows = [[_cell(row, key) for key in keys] for row in self.rows]
        is_number = [any(row[column].is_number for row in rows) for column in range(len(keys))]
        if self.is_formatted:
            is_number = [column > 0 for column in range(len(keys))]
        rows.insert(0, [Cell(key if self.is_formatted else heading(key)) for key in keys])
        return [[cell._replace(is_number=n) for cell, n in zip(row, is_number, strict=True)] for row in rows]

    def text(self) -> str:
        return as_text(self.cells())


def as_text(cells: Sequence[Sequence[Cell]]) -> str:
    """Aligned columns, in which * marks a clear difference."""
    marks = [" " * any(cell.is_clear for cell in column) for column in zip(*cells, strict=True)]
    rows = [
        [f"{c.text} {c.interval}".rstrip() + ("*" if c.is_clear else mark) for c, mark in zip(row, marks, strict=True)]
        for row in cells
    ]
    return aligned(rows, [cell.is_number for cell in cells[0]])


def aligned(rows: Sequence[Sequence[str]], to_right: Sequence[bool]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            text.rjust(width) if right else text.ljust(width)
            for text, width, right in zip(row, widths, to_right, strict=True)
        ).rstrip()
        for row in rows
    )


def heading(key: str) -> str:
    for name, words in WORDS.items():
        key = f"_{key}_".replace(f"_{name}_", f"_{words}_")[1:-1]
    return key.replace("_", " ")


def with_interval(key: str, value: float, interval: tuple[float, float]) -> Row:
    return {key: value, f"{key}_low": interval[0], f"{key}_high": interval[1]}


def _is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _field(value: Any) -> str:
    if _is_missing(value):
        return ""
    if isinstance(value, str):
        return f"'{value}" if value.startswith(("=", "+", "-", "@")) else value  # a spreadsheet would run it
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _cell(row: Row, key: str) -> Cell:
    value, low, high = (row.get(key + suffix) for suffix in ("", "_low", "_high"))
    if _is_missing(value) or isinstance(value, str):
        return Cell(MISSING if _is_missing(value) else str(value))
    if not isinstance(value, float):
        return Cell(f"{value:,}", is_number=True)
    words = [*key.split("_"), ""]
    is_difference = "delta" in words
    form = "+z" * is_difference + next(form for word, form in FORMATS.items() if word in words)
    if low is None or high is None or math.isnan(low):
        return Cell(format(value, form), is_number=True)
    return Cell(format(value, form), f"[{low:{form}}, {high:{form}}]", True, is_difference and (low > 0 or high < 0))
