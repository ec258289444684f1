"""The one check that every corpus passes, whatever it was built from."""

from collections import Counter, defaultdict
from itertools import combinations
from pathlib import Path

import numpy as np

from srefuse.corpus import stamps
from srefuse.corpus.by_condition import groups_apart
from srefuse.corpus.dataset import DataSet
from srefuse.corpus.findings import describe
from srefuse.corpus.layout import ADAPT, COHORT, SETS, is_data_dir
from srefuse.corpus.reading import read_set, watched_paths
from srefuse.corpus.recordings import Inspector
from srefuse.corpus.sources import read_adapt
from srefuse.corpus.table_names import entries
from srefuse.errors import InputError
from srefuse.files.audio import Source, read_audio
from srefuse.files.problems import Problems

SILENCE = 1e-3  # peak to peak
OVERLAP_SECONDS = 0.5  # that two segments may share, and still be different audio


def set_names(root: Path) -> list[str]:
    return [*SETS, *(name for name in (COHORT, ADAPT) if (root / name).is_dir())]


def check_corpus(
    root: Path, names: list[str], inspector: Inspector, problems: Problems, *, is_installed: bool = False
) -> tuple[dict[str, DataSet], list[str]]:
    """The sets of a corpus folder, and notes on them. They are of use only if no problem was added."""
    sets, notes = {}, list[str]()
    for name in names:
        if not (root / name).is_dir():
            problems.add(f"{root / name} is missing: a corpus with sets needs {', '.join(SETS)}")
        elif (data := _read(root / name, inspector.states, problems, notes, is_installed)).speaker:
            sets[name] = inspector.measure(data, name, problems, notes)
            _check_trials(root / name, sets[name], problems)
    if not is_installed:
        inspector.states |= stamps.file_states(root / name for name in (COHORT, ADAPT))
        if others := [path.name for path in entries(root) if path.name not in names and is_data_dir(path)]:
            notes.append(f"left out the data directories {', '.join(others)}: the sets are {', '.join(names)}")
    _check_sets_apart(sets, problems, notes)
    unify_genders(sets, notes)
    labelled = {name: data for name, data in sets.items() if name != ADAPT}
    if 0 < len(without := [name for name, data in labelled.items() if not data.words]) < len(labelled):
        notes.append(f"the corpus has timed words (words.ctm) for some sets, but none for {' or '.join(without)}")
    return sets, notes if problems else describe(sets) + notes


def _read(folder: Path, states: dict[str, str], problems: Problems, notes: list[str], is_installed: bool) -> DataSet:
    if is_installed:
        return read_set(folder, problems, is_installed=True)
    if folder.name == ADAPT:
        return read_adapt(folder, states, problems, notes)
    states |= stamps.file_states(watched_paths(folder))
    return read_set(folder, problems, notes)


def unify_genders(sets: dict[str, DataSet], notes: list[str]) -> None:
    """Genders are used only if every labelled set has them."""
    labelled = {name: data for name, data in sets.items() if name != ADAPT}
    if 0 < len(without := [name for name, data in labelled.items() if not data.gender]) < len(labelled):
        notes.append(f"genders are not used, since there is no spk2gender in {' or '.join(without)}")
        for data in sets.values():
            data.gender = {}


def _may_share(first: str, second: str) -> bool:
    """Whether two sets may have the same speakers and audio: neither is tested."""
    return first != second and not {first, second} & {"dev", "eval"}


def _check_trials(folder: Path, data: DataSet, problems: Problems) -> None:
    if folder.name in ("dev", "eval") and not data.trials:
        problems.add(f"{folder} has no trials: give it a list, or remove trials/ and they are made")
    keys = [set(np.unique(labels).tolist()) for _, _, labels in data.trials.values()]
    if folder.name == "dev" and any(keys) and not any({0, 1} <= labels for labels in keys):
        problems.add(f"{folder / 'trials'} has no list with both target and nontarget trials, which fusion needs")


def _check_sets_apart(sets: dict[str, DataSet], problems: Problems, notes: list[str]) -> None:
    faults, copies = dict[str, str](), Counter[str]()  # a set may be in several groups, and a fault is told once
    for group in groups_apart(sets):
        for (first, one), (second, other) in combinations(group.items(), 2):
            if not _may_share(first, second) and ADAPT not in (first, second):
                for speaker in sorted(set(one.speaker.values()) & set(other.speaker.values())):
                    faults[f"speaker '{speaker}' is in both {first} and {second}; sets must share none"] = "speakers"
        copies |= _find_shared_audio(group, faults)
    for message, kind in faults.items():
        problems.add(message, kind)
    notes += [f"{name}: {count} recording(s) repeat another of this set" for name, count in sorted(copies.items())]


def _find_shared_audio(sets: dict[str, DataSet], faults: dict[str, str]) -> Counter[str]:
    """Add audio that two sets share to `faults`, and count the copies within each set.

    It goes by content, so a copy under another name is found. Sets may share a recording if their segments are apart.
    """
    spans = defaultdict(list)
    for name, data in sets.items():
        for utterance, seconds in data.duration.items():
            recording, start, _ = data.segment[utterance]
            spans[data.stamp[recording]].append((start, start + seconds, name, recording))
    copies = Counter[str]()
    for uses in spans.values():
        reach: dict[tuple[str, str], float] = {}
        clashes = {}
        for start, end, name, recording in sorted(uses):
            reach = {use: until for use, until in reach.items() if until > start + OVERLAP_SECONDS}
            for other in {use[0]: use for use in reach if use != (name, recording)}.values():
                if not _may_share(name, other[0]):
                    clashes[frozenset({other, (name, recording)})] = (*other, name, recording)
            reach[name, recording] = max(end, reach.get((name, recording), 0))
        if clashes and not _is_silent(sets[uses[0][2]].source[uses[0][3]]):
            for first, one, second, other_one in clashes.values():
                if first == second:
                    copies[first] += 1
                else:
                    faults[f"'{one}' in {first} and '{other_one}' in {second} are the same recording"] = "shared"
    return copies


def _is_silent(source: Source) -> bool:
    """Whether a recording is digital silence. Two such files are equal by chance, and leak nothing."""
    try:
        samples = read_audio(source._replace(channel=source.channel or "A"))
    except InputError:
        return False
    return not len(samples) or bool(np.ptp(samples) < SILENCE)
