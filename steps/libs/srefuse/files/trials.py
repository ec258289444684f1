"""A set's trial lists, in any layout that `srefuse evaluate` reads, with their ids checked against the set's."""

import re
from collections.abc import Callable, Container
from pathlib import Path
from typing import NamedTuple

import numpy as np

from srefuse.arrays import Array, Vector
from srefuse.errors import InputError
from srefuse.files import scores
from srefuse.files.problems import Problems, gathering
from srefuse.files.tables import clean_id, numbered_lines, split_fields

MAX_TRIALS = 5_000_000  # in one list
NOT_ENROLLED = "model '{}' is not enrolled"


class Ids(NamedTuple):
    """The ids that a column may hold."""

    known: Container[str] | None = None  # None: any
    spelling: Callable[[str], str] = clean_id  # from a name in the list to its id
    fault: str = "utterance '{}' is not in utt2spk"

    def has(self, name: str) -> bool:
        return self.known is None or self.spelling(name) in self.known


ANY = Ids()


def read_trials(
    path: Path, problems: Problems | None = None, *, models: Ids = ANY, tests: Ids = ANY
) -> tuple[list[str], list[str], Vector]:
    """(models, tests, labels) in the file's order. Labels are int8: 1 target, 0 nontarget, -1 none given."""
    with gathering(problems) as found:
        try:
            if trials := _parse(path, models, tests):
                return _checked(trials, models, tests, found)
        except InputError as error:
            found.add(str(error))
        except OSError as error:
            found.add(f"{path}: {error.strerror}")
    return [], [], np.zeros(0, np.int8)


def list_blocks(path: Path) -> list[str]:
    """A trial list's text. One that is past the limit is refused before it is read whole."""
    blocks, lines = [], 0
    for block in scores.text_blocks(path):
        blocks.append(block)
        if (lines := lines + block.count("\n")) > MAX_TRIALS:
            raise InputError(f"{path} has more than {MAX_TRIALS:,} lines, the limit for a trial list")
    return blocks


def _parse(path: Path, models: Ids, tests: Ids) -> scores.Trials | None:
    blocks = list_blocks(path)
    try:
        trials = scores.read_trial_list(path, blocks=blocks, may_repeat=True)
        columns = (trials.models, models), (trials.tests, tests)
        is_known = all(all(map(ids.has, own.dictionary.to_pylist())) for own, ids in columns)
        if is_known and not _skipped_trial(trials, blocks[0], tests):
            return trials
    except InputError:
        pass  # it is raised again below, unless the set's ids make sense of the line
    text = _in_columns(path, "".join(blocks), models, tests)
    if not text.strip():
        return None
    trials = scores.read_trial_list(path, blocks=[text], may_repeat=True)
    if tests.known and (number := _skipped_trial(trials, text, tests)):
        raise InputError(f"{path}:{number}: this trial is not written as the others are")
    return trials


def _skipped_trial(trials: scores.Trials, text: str, tests: Ids) -> int | None:
    """The number of a line that passed for a title, though it names an utterance."""
    titles = enumerate(text.split("\n", trials.lines[0] - 1)[:-1], 1)
    cells = ((number, re.findall(r"[^\s,;|\"']+", line)) for number, line in titles if not line.startswith("#"))
    return next((number for number, own in cells if any(map(tests.has, own))), None)


def _in_columns(path: Path, text: str, models: Ids, tests: Ids) -> str:
    """Rewrite the lines that only the set's ids explain: those with no label, or with spaces in the model's name."""
    lines = [""] * (text.count("\n") + 1)
    with gathering() as found:
        for number, line in numbered_lines(path, found, text):
            fields = split_fields(line, 3)
            for width in range(min(len(fields) - 1, 8), 1, -1) if models.known else ():
                if models.has(name := " ".join(fields[:width])):
                    fields[:width] = [name]
                    break
            if len(fields) == 2 and (models.has(fields[0]) or tests.has(fields[1])):
                fields.append("unknown")
            lines[number - 1] = "\t".join(fields) if len(fields) == 3 or "\t" not in line else line
    return "\n".join(lines)


def _checked(trials: scores.Trials, models: Ids, tests: Ids, found: Problems) -> tuple[list[str], list[str], Vector]:
    """The trials whose ids are known, each once."""
    is_kept, codes, names = np.ones(len(trials), bool), np.zeros(len(trials), np.int64), list[Array]()
    for column, ids in ((trials.models, models), (trials.tests, tests)):
        written, rows = column.dictionary.to_pylist(), column.indices.to_numpy()
        is_known = np.array([ids.has(name) for name in written])[rows]
        for row in np.flatnonzero(is_kept & ~is_known).tolist():
            fault = ids.fault.format(written[rows[row]])
            found.add(f"{trials.path}:{trials.lines[row]}: {fault}", f"{trials.path} {ids.fault}")
        is_kept &= is_known
        distinct, numbers = np.unique(np.array([ids.spelling(name) for name in written], object), return_inverse=True)
        codes = codes * len(distinct) + numbers[rows]
        names.append(distinct[numbers[rows]])
    _, firsts, inverse = np.unique(codes, return_index=True, return_inverse=True)
    for row in np.flatnonzero(trials.values != trials.values[firsts[inverse]]).tolist():
        message = f"{trials.path}:{trials.lines[row]}: trial {trials.name(row)} is repeated with another label"
        found.add(message, f"{trials.path} repeated")
    is_kept &= firsts[inverse] == np.arange(len(trials))
    return names[0][is_kept].tolist(), names[1][is_kept].tolist(), trials.values[is_kept]
