"""The rows of NIST's and the LDC's tables, in lower case: their lists say T1234 where their keys say t1234."""

import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from srefuse.errors import InputError
from srefuse.files.problems import Problems
from srefuse.files.tables import MAX_TABLE_BYTES, numbered_lines, split_fields


def read_text(path: Path) -> str:
    """A table's text. Only ASCII ids are used, so a stray byte in an auditor's comment is replaced."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            text = file.read(MAX_TABLE_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is damaged: {error}") from error
    if len(text) > MAX_TABLE_BYTES:
        raise InputError(f"{path} is larger than {MAX_TABLE_BYTES >> 30} GiB, the limit for a table")
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text")
    return text


class Row(list[str]):
    def __init__(self, path: Path, number: int, line: str) -> None:
        self.written = split_fields(line.partition(" #")[0])
        super().__init__(field.lower() for field in self.written)
        self.path, self.number = path, number

    def column(self, number: int) -> str:
        """The field of that number, counted from 1 as in NIST's descriptions, or empty past the end of the row."""
        return self[number - 1] if number <= len(self) else ""

    def refuse(self, expected: str, problems: Problems) -> None:
        message = f"{self.path}:{self.number}: expected {expected}, found '{' '.join(self.written)}'"
        problems.add(message, f"{self.path} {expected}")


def read_rows(paths: Iterable[Path], problems: Problems) -> Iterator[Row]:
    """Rows whose fields stand between white space."""
    for path in paths:
        for number, line in numbered_lines(path, problems, read_text(path)):
            yield Row(path, number, line)


def read_cells(paths: Iterable[Path], width: int) -> Iterator[list[str]]:
    """Rows whose fields stand between commas and may be empty, padded to `width`."""
    for path in paths:
        for line in read_text(path).lower().split("\n"):
            cells = [cell.strip("\"' ") for cell in re.split(r"[,;\t]", line)]
            yield cells + [""] * (width - len(cells))
