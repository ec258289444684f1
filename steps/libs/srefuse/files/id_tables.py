"""Tables that say something of each utterance or speaker: Kaldi's `utt2lang`, NIST's metadata, a spreadsheet."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from srefuse.errors import InputError, unknown
from srefuse.files.problems import gathering
from srefuse.files.tables import Table, clean_id, read_text, split_fields


def column_number(header: Sequence[str], name: str, width: int) -> int | None:
    """The place, from 0, of the column with that heading or, counting from 1, that number."""
    places = [place for place, heading in enumerate(header) if _spelling(heading) == _spelling(name)]
    if len(places) > 1:
        raise InputError(
            f"columns {places[0] + 1} and {places[1] + 1} are both headed '{name}'; give the number of one"
        )
    if places:
        return places[0]
    return int(name) - 1 if name.isdecimal() and 1 <= int(name) <= width else None


def read_column(path: Path, column: str = "") -> Table:
    """{the id in the first column: its value in `column`}. A table of two columns needs no `column`."""
    table = Table(path)
    with gathering() as problems:
        for number, name, value in column_rows(path, column):
            if table.get(name, value).casefold() != value.casefold() or name not in table:
                table.put(number, name, value, problems)
    return table


def column_rows(path: Path, column: str = "") -> list[tuple[int, str, str]]:
    """(line number, id, value) of each row. A header that `column` does not name passes for one more row."""
    rows = _rows(path)
    width = len(rows[0][1])
    if not column and width > 2:
        first = ", ".join(rows[0][1])
        raise InputError(f"{path} has {width} columns ({first[:200]}); name one by heading or number, as {path}:2")
    place = column_number((), column or "2", width)
    for start, (_, header) in enumerate(rows[:2]):  # a title may be as wide as the table
        if place is None and (place := column_number(header, column, width)) is not None:
            rows = rows[start + 1 :]
    if place is None:
        raise unknown(f"column of {path}", column, rows[0][1])
    return [(number, clean_id(cells[0]), cells[place]) for number, cells in rows]


def _rows(path: Path) -> list[tuple[int, list[str]]]:
    """The rows below any title, all of one width."""
    with gathering() as problems:
        lines = enumerate(read_text(path, problems).split("\n"), 1)
    filled = [(number, line) for number, line in lines if line.strip(' \t,;|"') and not line.lstrip().startswith("#")]
    separators = Counter(_separator(line) for _, line in filled)
    separator = max(separators, key=lambda mark: (separators[mark], mark != " "), default=" ")
    try:
        rows = [(number, _cells(line, separator)) for number, line in filled]
    except csv.Error as error:
        raise InputError(f"{path}: {error}") from error
    widths = Counter(len(cells) for _, cells in reversed(rows))
    width = widths.most_common(1)[0][0] if rows else 0
    rows = rows[next((place for place, (_, cells) in enumerate(rows) if len(cells) == width), 0) :]
    for number, cells in rows:
        if len(cells) != width:
            raise InputError(f"{path} line {number}: expected {width} fields, found {len(cells)}")
    used = [place for place in range(width) if any(cells[place] for _, cells in rows)]
    if len(used) < 2:
        raise InputError(f"{path} must have an id and a value on each line")
    return [(number, cells[used[0] : used[-1] + 1]) for number, cells in rows]


def _separator(line: str) -> str:
    """The mark that ends the line's first field."""
    found = re.match(r'\s*(?:"[^"]*"|[^\s,;|]*) *([\t,;|])', line)
    return found[1] if found else "\t" if "\t" in line.strip() else " "


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return split_fields(line)
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _spelling(heading: str) -> str:
    return re.sub(r"[\s_-]+", "", heading).casefold()
