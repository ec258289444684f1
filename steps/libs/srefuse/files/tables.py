"""Kaldi's text tables, read as people really save them and written clean.

Every reader takes an optional `Problems`. With one, it adds its faults there and returns the good lines.
Without one, it raises a single InputError that lists them all.
"""

import csv
import re
import unicodedata
from collections.abc import Container, Iterable, Iterator, Mapping
from pathlib import Path

from srefuse.files.atomic import write_text
from srefuse.files.problems import Problems, gathering

MAX_LINE = 10_000_000  # characters; a line of spk2utt can be long
MAX_TABLE_BYTES = 1 << 30
MAX_TITLES = 6  # lines, with the header

LABEL_NAMES = {1: "target", 0: "nontarget", -1: "unknown"}

# Quotes count only around a whole field, so O'Brien is a name.
FIELD = re.compile(r""""([^"]+)"(?=\s|$)|'([^']+)'(?=\s|$)|(\S+)""")
HEADING = re.compile(
    r"(utt(erance)?|spk|speaker|reco(rding)?|gender|sex|session|handset|channel|model|test|segment|start|begin|end"
    r"|wav|audio|file|path|text|transcript|name|id)s?(id|name|path|time)?",
    re.IGNORECASE,
)
LAST_CELL = re.compile(r'(.+?)\s*[,;]\s*"?(\w+)"?[,;]*')  # of "Ada Lovelace,f"
PLAIN_ID = re.compile(r"[\w.-]+", re.ASCII)
CONTROL = re.compile(r"[\x00-\x08\x0e-\x1b\x7f]")


def clean_id(name: str) -> str:
    """One spelling of a name as a Kaldi id: composed accents, and _ for whatever would separate fields."""
    if PLAIN_ID.fullmatch(name):
        return name
    return unicodedata.normalize("NFC", "_".join(name.replace(",", " ").replace(";", " ").split())) or "_"


def unquote(text: str) -> str:
    is_quoted = len(text) > 2 and text[0] in "\"'" and text.find(text[0], 1) == len(text) - 1
    return text[1:-1] if is_quoted else text


def read_text(path: Path, problems: Problems) -> str:
    """The file with LF line ends, or "" if it cannot be a table."""
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            problems.add(f"{path} is larger than {MAX_TABLE_BYTES >> 30} GiB, the limit for a table")
            return ""
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problems.add(f"{path}:{line}: this is not UTF-8 text; save the file as UTF-8")
        return ""
    except OSError as error:
        problems.add(f"{path}: {error.strerror}")
        return ""
    if control := CONTROL.search(text):
        line = text.count("\n", 0, control.start()) + 1
        problems.add(f"{path}:{line}: control character {control.group()!r}; save the file as UTF-8 text")
        return ""
    return text if text.endswith("\n") else f"{text}\n"


def numbered_lines(path: Path, problems: Problems, text: str | None = None) -> list[tuple[int, str]]:
    """The lines that hold data, stripped. A spreadsheet's commas or semicolons become tabs."""
    lines = []
    for number, line in enumerate((read_text(path, problems) if text is None else text).split("\n"), 1):
        line = line.strip().lstrip("\ufeff")  # files joined by cat keep each one's byte-order mark
        if len(line) > MAX_LINE:
            problems.add(f"{path}:{number}: the line is longer than {MAX_LINE:,} characters", f"{path} long")
        elif line.strip(',;" \t') and not line.startswith(("#", ";;", "sep=")):
            lines.append((number, line))
    return _with_tabs(_below_header(lines))


def _below_header(lines: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """Drop a row of column names, and the titles above it. A row that is as wide as the names is no title."""
    rows = [[cell for cell in re.split(r"[,;\t]", line) if cell.strip()] for _, line in lines[:MAX_TITLES]]
    for place, cells in enumerate(rows):
        cells = cells if len(cells) > 1 else cells[0].split()
        if len(cells) > 1 and all(HEADING.fullmatch(re.sub(r"[\W_]", "", cell)) for cell in cells):
            is_spaced = len(rows[place]) == 1
            widths = {len(above[0].split() if is_spaced else above) for above in rows[:place]}
            return lines if len(cells) in widths else lines[place + 1 :]
    return lines


def _with_tabs(lines: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """A separator counts if every line has it, and some line has it right after its first word."""
    for separator in ";,":
        after_word = re.compile(rf'("[^"]*"|[^\s{separator}]*) *{separator}').match
        if all(separator in line for _, line in lines) and any(after_word(line) for _, line in lines):
            try:
                rows = [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for _, line in lines]
            except csv.Error:
                break
            return [(n, "\t".join(map(str.strip, row)).strip()) for (n, _), row in zip(lines, rows, strict=True)]
    return lines


def split_fields(line: str, count: int = 0) -> list[str]:
    """Fields may be quoted. Tabs alone separate them where only that gives the expected `count`."""
    fields = ["".join(match) for match in FIELD.findall(line)] if '"' in line or "'" in line else line.split()
    if len(fields) > count > 0:
        cells = [unquote(cell.strip()) for cell in line.split("\t") if cell.strip()]
        if len(cells) == count:
            return cells
    return fields


def read_rows(path: Path, problems: Problems, count: int = 0) -> Iterator[tuple[int, list[str]]]:
    """(line number, fields) of each line that holds data."""
    for number, line in numbered_lines(path, problems):
        yield number, split_fields(line, count)


class Table(dict[str, str]):
    """{key: value}, which remembers where each key stood."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        self.line: dict[str, int] = {}

    def where(self, key: str) -> str:
        return f"{self.path}:{self.line[key]}"

    def put(self, number: int, key: str, value: str, problems: Problems) -> None:
        """A line that merely repeats another is harmless."""
        if self.setdefault(key, value) != value:
            message = f"{self.path}:{number}: '{key}' is repeated, and line {self.line[key]} gives it another value"
            problems.add(message, f"{self.path} repeated")
        self.line.setdefault(key, number)


def read_table(path: Path, problems: Problems | None = None, *, spaced_keys: bool = False) -> Table:
    """Lines of `key value`. The value is the rest of the line or, with `spaced_keys`, its last field."""
    table = Table(path)
    with gathering(problems) as found:
        for number, line in numbered_lines(path, found):
            cells = LAST_CELL.fullmatch(line) if spaced_keys else None
            fields = [unquote(cells[1]), cells[2]] if cells else split_fields(line, 2)
            if len(fields) < 2:
                found.add(f"{path}:{number}: expected an id and a value, found only '{line}'", f"{path} short")
                continue
            if spaced_keys or len(fields) == 2:
                key, value = " ".join(fields[:-1]), fields[-1]
            else:
                key = fields[0]
                value = line[len(key) + (0 if line.startswith(key) else 2) :].strip()
            table.put(number, clean_id(key), value, found)
    return table


def read_names(path: Path, problems: Problems | None = None, *, names: Container[str] = ()) -> Table:
    """A table whose values are ids too, such as utt2spk.

    A value with spaces could be a third column, so it needs quotes or tabs around it, or to be one of `names`.
    """
    table = Table(path)
    with gathering(problems) as found:
        for number, fields in read_rows(path, found, 2):
            key, name = clean_id(fields[0]), clean_id(" ".join(fields[1:]))
            if len(fields) < 2:
                found.add(f"{path}:{number}: expected an id and a value, found only '{fields[0]}'", f"{path} short")
                continue
            if len(fields) > 2 and name not in names:
                message = f"expected 2 columns, found {len(fields)} in '{' '.join(fields)}'"
                found.add(f"{path}:{number}: {message}; remove the others, or quote a name with spaces", f"{path} wide")
                name = clean_id(fields[1])  # so that the id is not also reported as missing
            table.put(number, key, name, found)
    return table


def read_lists(path: Path, problems: Problems | None = None, *, members: Container[str] = ()) -> Table:
    """Lines of `key id...`, with the ids joined by spaces. Further lines of a key add to it.

    A key may hold unquoted spaces, as a person's name does, if `members` tells where the ids begin.
    """
    table, lists = Table(path), dict[str, dict[str, None]]()
    with gathering(problems) as found:
        for number, fields in read_rows(path, found):
            if len(fields) < 2:
                found.add(f"{path}:{number}: '{fields[0]}' lists no utterances", f"{path} short")
                continue
            if not any(clean_id(field) in members for field in fields[1:]):  # NIST's lists join ids by commas
                fields[1:] = " ".join(fields[1:]).replace(",", " ").split() or fields[1:]
            width = next((n for n in range(1, len(fields)) if clean_id(fields[n]) in members), 1)
            key = clean_id(" ".join(fields[:width]))
            lists.setdefault(key, {}).update(dict.fromkeys(map(clean_id, fields[width:])))
            table.line.setdefault(key, number)
    table.update({key: " ".join(ids) for key, ids in lists.items()})
    return table


def format_table(table: Mapping[str, object]) -> str:
    """Sorted as under LC_ALL=C: code points order as their UTF-8 bytes do."""
    return "".join(f"{key} {table[key]}\n" for key in sorted(table))


def format_trials(models: Iterable[str], tests: Iterable[str], labels: Iterable[int]) -> str:
    return "".join(f"{m} {t} {LABEL_NAMES[label]}\n" for m, t, label in zip(models, tests, labels, strict=True))


def write_table(path: Path, table: Mapping[str, object]) -> None:
    write_text(path, format_table(table))


def write_lists(path: Path, lists: Mapping[str, Iterable[str]]) -> None:
    write_table(path, {key: " ".join(ids) for key, ids in lists.items()})


def parse_seconds(text: str) -> float:
    """A time, with a decimal point or comma; NaN, which fails every comparison, if it is none."""
    try:
        seconds = float(text.replace(",", "."))
    except ValueError:
        return float("nan")
    return seconds if abs(seconds) < 1e9 else float("nan")
