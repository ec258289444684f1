"""Which group each trial is in, by a column of the key or by a table of utterances or speakers."""

import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from srefuse.arrays import Mask, Vector
from srefuse.errors import InputError, unknown
from srefuse.files.id_tables import column_number, read_column
from srefuse.files.scores import Trials, without_channel
from srefuse.files.tables import clean_id

EMPTY = "(none)"
SIDES = ("model", "test")


class Groups(NamedTuple):
    names: list[str]
    numbers: Vector  # (trials,): each trial's place in `names`
    note: str = ""  # how the names should be read

    def named(self, name: str) -> Mask:
        """Which trials are in a group, whatever its letter case."""
        return np.array([own.casefold() == name.casefold() for own in self.names])[self.numbers]


def grouped(values: Sequence[str], numbers: Vector, note: str = "") -> Groups:
    """The groups of trials whose values are `values[numbers]`, in natural order. Letter case makes no difference."""
    values = [_tidied(value) for value in values]
    spellings = {value.casefold(): value for value in sorted(values)}
    order = {folded: place for place, folded in enumerate(sorted(spellings, key=_natural_order))}
    places = np.array([order[value.casefold()] for value in values], np.int32)
    return Groups([spellings[folded] for folded in order], places[numbers], note)


def crossed(first: Groups, second: Groups, name: Callable[[str, str], str] = "{}, {}".format) -> Groups:
    """A group for each pair that some trial has."""
    pairs, numbers = np.unique(first.numbers.astype(np.int64) * len(second.names) + second.numbers, return_inverse=True)
    places = zip(*np.divmod(pairs, len(second.names)), strict=True)
    names = [name(first.names[one], second.names[other]) for one, other in places]
    return Groups(names, numbers, f"{first.note} {second.note}".strip())


def key_column(key: Trials, name: str) -> Groups | None:
    """The groups by one of the key's columns, or None if it has no such heading or number."""
    if (place := column_number(key.header, name, len(key.columns))) is None:
        return None
    return grouped(key.columns[place].dictionary.to_pylist(), key.columns[place].indices.to_numpy())


@dataclass(frozen=True)
class Grouper:
    """Finds the groups that a user names. An id that a table lacks is looked up by its speaker or its enrolment."""

    speakers: Mapping[str, str] = field(default_factory=dict)
    enrolments: Mapping[str, Sequence[str]] = field(default_factory=dict)
    side: str = ""  # one of SIDES, or none for whichever the table covers

    def groups(self, key: Trials, name: str) -> Groups:
        """The groups by a column, by a table as FILE or FILE:COLUMN, or by several of these joined by commas."""
        if (groups := key_column(key, name)) is not None:
            return groups
        path, _, column = name.rpartition(":")
        if _is_table(name):
            return self._by_table(key, Path(name), "")
        if "," in name:
            first, _, rest = name.partition(",")
            return crossed(self.groups(key, first.strip()), self.groups(key, rest.strip()))
        if _is_table(path):
            return self._by_table(key, Path(path), column)
        if not key.header:
            columns = f"it has no header, so its columns are 1 to {len(key.columns)}"
            raise InputError(f"'{name}' is neither a file nor a column of {key.path}: {columns}")
        raise unknown(f"file or column of {key.path}", name, key.header)

    def _by_table(self, key: Trials, path: Path, column: str) -> Groups:
        table, found, title = read_column(path, column), {}, f"{path.name}:{column}" if column else path.name
        for side, ids in zip(SIDES, (key.models, key.tests), strict=True):
            if self.side not in ("", side):
                continue
            names = ids.dictionary.to_pylist()
            values = [self._value(table, clean_id(name), side) for name in names]
            if None not in values:
                found[side] = grouped([value or "" for value in values], ids.indices.to_numpy())
            elif self.side or set(values) != {None}:
                others = f", nor for {values.count(None) - 1} more" * (values.count(None) > 1)
                hint = "; --side test looks up only the tests" * (side == "model" and not self.side)
                raise InputError(f"{path} has no value for the {side} '{names[values.index(None)]}'{others}{hint}")
        if not found:
            raise InputError(
                f"the first column of {path} has no model or test of {key.path}, whose first trial is {key.name(0)}; "
                "a table of speakers needs --utt2spk"
            )
        if len(found) == 1:
            ((side, groups),) = found.items()
            return groups._replace(note=f"{title} groups the trials by their {side}.")
        pairs = crossed(found["model"], found["test"], _pair_name)
        is_mixed = not set(pairs.names) <= set(found["test"].names)
        note = f"{title} groups the trials by both sides" + ", as model vs test where they differ" * is_mixed
        return pairs._replace(note=f"{note}.")

    def _value(self, table: Mapping[str, str], name: str, side: str) -> str | None:
        if side == "model" and name in self.enrolments:
            values = {self._value(table, utterance, "test") for utterance in self.enrolments[name]}
            if None not in values:
                return "+".join(sorted({value.casefold(): value for value in sorted(filter(None, values))}.values()))
        for own in (name, without_channel(name)):
            for wanted in (own, self.speakers.get(own, own)):
                if wanted in table:
                    return table[wanted]
        return None


def short_titles(names: Sequence[str]) -> list[str]:
    """The names that `Grouper.groups` takes, without the tables' folders unless only those tell two apart."""
    short = [re.sub(r"[^,]*/", "", name) for name in names]
    return short if len(set(short)) == len(set(names)) else list(names)


def _pair_name(model: str, test: str) -> str:
    return test if model.casefold() == test.casefold() else f"{model} vs {test}"


def _is_table(name: str) -> bool:
    return bool(name) and Path(name).exists() and not Path(name).is_dir()


def _tidied(value: str) -> str:
    """One spelling of a value. A table that went through a spreadsheet or pandas has 1.0 for 1."""
    return re.sub(r"^(\d+)\.0+$", r"\1", " ".join(unicodedata.normalize("NFKC", value).split())) or EMPTY


def _natural_order(name: str) -> list[tuple[str, float]]:
    """A sort key by which 5s comes before 10s."""
    return [(text, float(number or -1)) for text, number in re.findall(r"(\D*)(\d+(?:\.\d+)?)?", name)]
