"""The names in a trial list that is to be scored, and so needs no labels."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np

from srefuse.errors import InputError
from srefuse.files import scores
from srefuse.files.audio import SUFFIXES
from srefuse.files.trial_layout import DELIMITERS, HEADINGS, split
from srefuse.files.trials import list_blocks

SPACES = "Where a name holds a space, put it in double quotes, or part the columns with tabs or commas"


def read_names(path: Path, is_recording: Callable[[str], bool]) -> tuple[list[str], list[str]]:
    """The model and the test of each distinct trial, in the list's order."""
    blocks = list_blocks(path)
    if not any(block.strip() for block in blocks):
        raise InputError(f"{path} holds no trial")
    try:
        trials = scores.read_trial_list(path, blocks=blocks, may_repeat=True)
    except InputError:
        labelled = _with_labels(path, "".join(blocks), is_recording)
        trials = scores.read_trial_list(path, blocks=[labelled], may_repeat=True)
    for number, line in enumerate(blocks[0].split("\n", trials.lines[0] - 1)[:-1], 1):  # these passed for titles
        cells = {*re.split(r"[\t,;|\"]", line), *re.split(r"[\s,;|\"]", line)} - {""}
        is_trial = any(is_recording(cell) or Path(cell).suffix.lower() in SUFFIXES for cell in cells)
        if is_trial and not line.lstrip().startswith("#"):
            raise InputError(f"{path}:{number}: this trial is not written as the others are. {SPACES}")
    models, tests = (column.indices.to_numpy().astype(np.int64) for column in (trials.models, trials.tests))
    firsts = np.sort(np.unique(models * len(trials.tests.dictionary) + tests, return_index=True)[1])
    return trials.models.take(firsts).to_pylist(), trials.tests.take(firsts).to_pylist()


def _with_labels(path: Path, text: str, is_recording: Callable[[str], bool]) -> str:
    """With a column of labels added, the reader of keys finds the header, the ids and the channel."""
    lines = text.split("\n")
    filled = {at: line for at, line in enumerate(lines) if line.strip(f'{DELIMITERS}"') and split(line, " ")}
    delimiter = next((own for own in DELIMITERS if 2 * sum(own in line for line in filled.values()) > len(filled)), " ")
    filled = {at: f"{line.rstrip(delimiter + ' ')}{delimiter}unknown" for at, line in filled.items()}
    widths = {at: len(split(line, delimiter)) - 1 for at, line in filled.items()}
    usual = max(Counter(widths.values()).items(), key=lambda own: (own[1], own[0] > 1, -own[0]), default=(0, 0))[0]
    if usual < 2:
        raise InputError(f"{path} holds no trial: each line names a model and a test")
    first = next(at for at, width in widths.items() if width == usual)
    for at in (at for at, width in widths.items() if at > first and width != usual):
        raise InputError(f"{path}:{at + 1}: it has {widths[at]} field(s), and line {first + 1} has {usual}. {SPACES}")
    names = [cell for cell in split(filled[max(filled)], delimiter)[:-1] if len(cell) > 1]  # a letter is a channel
    if sum(map(is_recording, names)) > 2:
        raise InputError(f"{path}:{max(filled) + 1}: a trial names one model and one test, and this line names more")
    if any(_is_test_heading(cell) and not is_recording(cell) for cell in split(filled[first], delimiter)):
        filled[first] = f"{filled[first].removesuffix('unknown')}label"
    return "\n".join(filled.get(at, "") if at >= first else "" for at in range(len(lines)))


def _is_test_heading(cell: str) -> bool:
    return bool(re.fullmatch(HEADINGS["test"], re.sub(r"[\W_]", "", cell.lower())))
