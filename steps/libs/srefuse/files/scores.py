"""Score files and keys of any toolkit, joined by (model, test) and never by line number."""

import csv
import gzip
import io
import math
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from srefuse.arrays import Mask, Matrix, Vector
from srefuse.errors import InputError
from srefuse.files.atomic import replacing
from srefuse.files.trial_layout import LABELS, NONTARGET, NUMBER, TARGET, UNKNOWN, Layout, find_layout, split

BLOCK_CHARACTERS = 1 << 24
MAX_LINE = 1 << 16
LAYOUT_LINES = 300
EXPECTED = {
    "score": "'model test score', 'score model test', a NIST submission, or a header that names model, test and score",
    "label": "'model test target|nontarget', '1|0 model test', or a header that names model, test and label",
}
CHANNEL = r":[ab]$"


@dataclass(frozen=True)
class Trials:
    """The lines of a score file or key, in its order. A test on channel B is named `test:b`."""

    path: Path
    models: pa.DictionaryArray  # .to_pylist() gives the ids
    tests: pa.DictionaryArray
    values: Vector  # scores, or labels: 1 target, 0 non-target
    lines: Vector
    decisions: Mask | None = None  # those of a NIST submission
    header: tuple[str, ...] = ()
    columns: tuple[pa.DictionaryArray, ...] = ()  # all of the file's, as text, if they were asked for

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_target(self) -> Mask:
        return self.values == TARGET

    def name(self, row: int) -> str:
        return f"'{self.models[row].as_py()} {self.tests[row].as_py()}'"

    def take(self, rows: Vector) -> "Trials":
        decisions = None if self.decisions is None else self.decisions[rows]
        texts = self.models, self.tests, *self.columns
        models, tests, *columns = (_encoded(text.dictionary, text.indices.take(rows)) for text in texts)
        values, lines = self.values[rows], self.lines[rows]
        return Trials(self.path, models, tests, values, lines, decisions, self.header, tuple(columns))

    def refuse_repeats(self, groups: Vector | None = None) -> None:
        """Raise an error if a trial stands twice or, given each trial's group as a number, twice in one group."""
        codes = self._codes()
        if groups is not None:
            codes = np.unique(codes, return_inverse=True)[1] * (int(groups.max()) + 1) + groups
        ordered = np.sort(codes)
        if len(repeated := ordered[1:][ordered[1:] == ordered[:-1]]):
            first, second = np.flatnonzero(codes == repeated[0])[:2]
            others = f"; {len(repeated)} lines are repeats" if len(repeated) > 1 else ""
            raise InputError(
                f"{self.path} line {self.lines[second]}: trial {self.name(first)} is repeated "
                f"(first on line {self.lines[first]}){others}"
            )

    def rows_of(self, wanted: "Trials") -> Vector:
        """Where each wanted trial stands here. It is an error if one is missing."""
        models, tests = _positions(wanted.models, self.models), _positions(wanted.tests, self.tests)
        codes = np.where((models < 0) | (tests < 0), -1, models * len(self.tests.dictionary) + tests)
        own = self._codes()
        if np.array_equal(own, codes):
            return np.arange(len(own))
        own_order, order = np.argsort(own), np.argsort(codes)
        rows = np.empty(len(codes), np.int64)
        rows[order] = own_order[np.minimum(own[own_order].searchsorted(codes[order]), len(own) - 1)]
        if len(missing := np.flatnonzero(own[rows] != codes)):
            others = f", nor for {len(missing) - 1} more of its {len(wanted)} trials" if len(missing) > 1 else ""
            hint = f"; its own first trial is {self.name(0)}" if len(missing) == len(wanted) else ""
            raise InputError(
                f"{self.path}: missing score for trial {wanted.name(missing[0])} "
                f"({wanted.path} line {wanted.lines[missing[0]]}){others}{hint}"
            )
        return rows

    def _codes(self) -> Vector:
        return self.models.indices.to_numpy().astype(np.int64) * len(self.tests.dictionary) + self.tests.indices


def without_channel(test: str) -> str:
    """A test's id as tables of utterances have it, where the trial list gave the channel in a column of its own."""
    return re.sub(CHANNEL, "", test)


def read_scores(path: Path | str, *, may_repeat: bool = False) -> Trials:
    """A score file. A repeated trial or a score that is not a finite number is an error."""
    return _read(Path(path), "score", may_repeat=may_repeat)


def read_key(path: Path | str, *, with_columns: bool = False, may_repeat: bool = False) -> Trials:
    """A key, without the trials labelled `unknown`. It must hold both targets and non-targets."""
    key = _read(Path(path), "label", with_columns, may_repeat)
    for label, name in ((TARGET, "target"), (NONTARGET, "non-target")):
        if label not in key.values:
            raise InputError(f"{path}: the key has no {name} trials; both classes are needed")
    return key.take(np.flatnonzero(key.values != UNKNOWN)) if UNKNOWN in key.values else key


def read_trial_list(path: Path | str, *, blocks: Iterable[str] | None = None, may_repeat: bool = False) -> Trials:
    """A key with all its lines, whatever their labels; `unknown` is -1. `blocks` is read in place of the file."""
    return _read(Path(path), "label", may_repeat=may_repeat, blocks=blocks)


def read_last_column(path: Path) -> Vector:
    """The scores of a file that the recipe wrote itself, whose lines are known to be tidy and in order."""
    return pyarrow.csv.read_csv(
        path,
        pyarrow.csv.ReadOptions(column_names=["model", "test", "score"], use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=" ", quote_char=False),
        pyarrow.csv.ConvertOptions(column_types={"score": pa.float64()}, include_columns=["score"]),
    )["score"].to_numpy()


def join_scores(trials: Trials, paths: Sequence[Path | str]) -> Matrix:
    """(trials, files): each file's scores in the order of `trials`. A file may hold other trials too."""
    joined = np.empty((len(trials), len(paths)))
    for column, path in enumerate(paths):
        scores = read_scores(path)
        joined[:, column] = scores.values[scores.rows_of(trials)]
    return joined


def write_scores(path: Path | str, models: Sequence[str], tests: Sequence[str], scores: Vector) -> None:
    """Lines of `model test score`, gzipped if the name ends in .gz. Tabs part them if an id holds a space."""
    path = Path(path)
    ids = [column if isinstance(column, pa.Array) else pa.array(column, pa.string()) for column in (models, tests)]
    has_space = any(pc.any(pc.match_substring(getattr(c, "dictionary", c), " ")).as_py() for c in ids)
    table = pa.table([*ids, np.asarray(scores, np.float64).round(9)], names=["model", "test", "score"])
    with replacing(path) as temporary, pa.output_stream(temporary) as file:
        for batch in table.to_batches(1 << 18):
            lines = pc.binary_join_element_wise(*(c.cast(pa.string()) for c in batch), "\t" if has_space else " ")
            file.write(pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer())
            file.write(b"\n")


def text_blocks(path: Path) -> Iterator[str]:
    """Whole lines of a text file, which may be gzipped or a pipe."""
    with path.open("rb") as raw:
        stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
        try:
            with io.TextIOWrapper(stream, encoding="utf-8-sig") as text:
                while block := text.read(BLOCK_CHARACTERS):
                    if len(rest := text.readline(MAX_LINE)) == MAX_LINE:
                        raise InputError(f"{path}: a line is longer than {MAX_LINE} characters")
                    yield block + rest
        except UnicodeDecodeError as error:
            raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{path}: the gzip file is damaged or cut short: {error}") from error


def _read(
    path: Path, value: str, with_columns: bool = False, may_repeat: bool = False, blocks: Iterable[str] | None = None
) -> Trials:
    layout, tables, line = None, [], 1
    try:
        for block in blocks or text_blocks(path):
            if layout is None:
                layout = _layout(path, block, value)
                block, line = block.split("\n", layout.skip)[-1], layout.skip + 1
            newlines = block.count("\n")
            table = _parse_regular(block, newlines, layout, value, line, with_columns)
            tables.append(_parse_lines(path, block, layout, value, line, with_columns) if table is None else table)
            line += newlines
    except csv.Error as error:
        raise InputError(f"{path}: {error}") from error
    if layout is None:
        raise InputError(f"{path} is empty")
    columns = pa.concat_tables(tables)
    models, tests = (columns[name].combine_chunks() for name in ("model", "test"))
    decisions = columns["decision"].to_numpy() if layout.decision else None
    texts = tuple(columns[name].combine_chunks() for name in columns.column_names if name.isdecimal())
    values, lines = columns["value"].to_numpy(), columns["line"].to_numpy()
    trials = Trials(path, models, tests, values, lines, decisions, layout.header, texts)
    del tables, columns
    pa.default_memory_pool().release_unused()
    if not may_repeat:
        trials.refuse_repeats()
    return trials


def _layout(path: Path, block: str, value: str) -> Layout:
    lines = block[: LAYOUT_LINES * MAX_LINE // 16].split("\n", LAYOUT_LINES)[:LAYOUT_LINES]
    if max(map(len, lines)) > MAX_LINE:
        raise InputError(f"{path}: a line is longer than {MAX_LINE} characters")
    if layout := find_layout(lines, value):
        return layout
    filled = [(number, line) for number, line in enumerate(lines, 1) if split(line, " ")]
    if not filled:
        raise InputError(f"{path} holds no trials")
    number, line = filled[len(filled) // 2]  # the first may be a header
    raise InputError(
        f"{path} line {number}: cannot tell which column is the {value} in {line[:100]!r}; expected {EXPECTED[value]}"
    )


def _parse_regular(
    block: str, newlines: int, layout: Layout, value: str, first_line: int, with_columns: bool
) -> pa.Table | None:
    """The fast way, for a block whose every line is a tidy, valid trial; None for any other."""
    if "#" in block and any(line.lstrip().startswith("#") for line in block.split("\n")):
        return None
    if layout.delimiter == " " and "\t" in block:
        block = block.replace("\t", " ")
    types = {str(column): pa.string() for column in range(layout.width)}
    if value == "score":
        types[str(layout.value)] = pa.float64()
    try:
        columns = pyarrow.csv.read_csv(
            pa.py_buffer(block.encode()),
            pyarrow.csv.ReadOptions(column_names=list(types), use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=layout.delimiter),
            pyarrow.csv.ConvertOptions(
                column_types=types, null_values=[], check_utf8=False, decimal_point=layout.decimal_point
            ),
        ).columns
    except pa.ArrowInvalid:
        return None
    if value == "score":
        values = columns[layout.value].to_numpy()
    else:
        words = columns[layout.value].dictionary_encode().combine_chunks()
        labels = [LABELS.get(word.strip().lower(), math.nan) for word in words.dictionary.to_pylist()]
        values = np.array(labels)[words.indices.to_numpy()]
    if len(values) != newlines + (not block.endswith("\n")) or not np.isfinite(values).all():
        return None
    table = _table(columns, values, np.arange(first_line, first_line + len(values)), layout, value, with_columns)
    ids = pa.chunked_array([table[name].chunk(0).dictionary for name in ("model", "test")])
    return None if pc.any(pc.or_(pc.equal(ids, ""), pc.starts_with(ids, '"'))).as_py() else table


def _parse_lines(path: Path, block: str, layout: Layout, value: str, first_line: int, with_columns: bool) -> pa.Table:
    """The slow way, which copes with ragged spacing, comments and empty rows, and names what is wrong."""
    fields, values, numbers = [], [], []
    for number, line in enumerate(block.split("\n"), first_line):
        if not (row := split(line, layout.delimiter)):
            continue
        if len(row) != layout.width or not (row[layout.model] and row[layout.test]):
            found = sum(map(bool, row))
            raise InputError(f"{path} line {number}: expected {layout.width} fields, found {found} in {line[:100]!r}")
        text = row[layout.value]
        parsed = _number(text, layout.decimal_point) if value == "score" else LABELS.get(text.lower(), math.nan)
        if not math.isfinite(parsed):
            wanted = "a finite number" if value == "score" else "target, nontarget, 1 or 0"
            trial = f"{row[layout.model]} {row[layout.test]}"
            raise InputError(f"{path} line {number}: the {value} {text[:40]!r} of trial '{trial}' is not {wanted}")
        fields += row
        values.append(parsed)
        numbers.append(number)
    columns = [pa.chunked_array([fields[column :: layout.width]], pa.string()) for column in range(layout.width)]
    return _table(columns, np.array(values), np.array(numbers), layout, value, with_columns)


def _number(text: str, decimal_point: str) -> float:
    is_number = NUMBER.fullmatch(text) and ("," if decimal_point == "." else ".") not in text
    return float(text.replace(",", ".")) if is_number else math.nan


def _table(
    columns: Sequence[pa.ChunkedArray], values: Vector, lines: Vector, layout: Layout, value: str, with_columns: bool
) -> pa.Table:
    def tidy(column: int) -> pa.ChunkedArray:
        return pc.utf8_trim_whitespace(columns[column])

    models, tests = columns[layout.model], columns[layout.test]
    if layout.channel is not None:
        tests = pc.binary_join_element_wise(tidy(layout.test), pc.ascii_lower(tidy(layout.channel)), ":")
    table = {"value": values.astype(np.float64 if value == "score" else np.int8), "line": lines.astype(np.int32)}
    texts = {"model": models, "test": tests} | {str(n): column for n, column in enumerate(columns) if with_columns}
    for name, column in texts.items():
        ids = column.combine_chunks().dictionary_encode()
        trimmed = pc.utf8_trim_whitespace(ids.dictionary)
        table[name] = ids if trimmed.equals(ids.dictionary) else _encoded(trimmed, ids.indices)
    if layout.decision is not None:
        table["decision"] = pc.equal(pc.ascii_lower(tidy(layout.decision)), "t")
    return pa.table(table)


def _encoded(names: pa.Array, indices: pa.Array) -> pa.DictionaryArray:
    """names[indices], with each name that is used listed once."""
    used = indices.dictionary_encode()
    distinct = names.take(used.dictionary).dictionary_encode()
    return pa.DictionaryArray.from_arrays(distinct.indices.take(used.indices), distinct.dictionary)


def _positions(wanted: pa.DictionaryArray, own: pa.DictionaryArray) -> Vector:
    """The index in own.dictionary of each wanted id, or -1.

    NIST's files differ in letter case, and in whether they give a channel. Where ids are not found as they are,
    those two are overlooked, provided that no two ids then become one.
    """
    names = [wanted.dictionary, own.dictionary]
    found = pc.index_in(*names)
    if found.null_count:
        names = [pc.utf8_lower(ids) for ids in names]
        if not all(pc.any(pc.match_substring_regex(ids, CHANNEL)).as_py() for ids in names):
            names = [pc.replace_substring_regex(ids, CHANNEL, "") for ids in names]
        if all(len(ids.unique()) == len(ids) for ids in names):
            found = pc.index_in(*names)
    return found.fill_null(-1).to_numpy().astype(np.int64)[wanted.indices.to_numpy()]
