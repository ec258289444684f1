"""The one check that every corpus passes, whatever it was built from."""

from collections import Counter, defaultdict
from itertools import combinations
from operator import eq
from pathlib import Path

import numpy as np

from srefuse.corpus.by_condition import groups_apart
from srefuse.corpus.dataset import DataSet
from srefuse.corpus.reading import read_set
from srefuse.corpus.recordings import Inspector
from srefuse.errors import InputError
from srefuse.files.audio import Source, read_audio
from srefuse.files.datadir import enrolment_kind
from srefuse.files.problems import Problems

SETS = ("background", "dev", "eval")
COHORT = "cohort"  # optional, and the one set that may share speakers and audio with the background
SILENCE = 1e-3  # peak to peak
SHORT_SECONDS = 1.0


def set_names(root: Path) -> list[str]:
    return [*SETS, COHORT] if (root / COHORT).is_dir() else list(SETS)


def check_corpus(
    root: Path, names: list[str], inspector: Inspector, problems: Problems, *, is_installed: bool = False
) -> tuple[dict[str, DataSet], list[str]]:
    """The sets of a corpus folder, and notes on them. They are of use only if no problem was added."""
    sets, notes = {}, list[str]()
    for name in names:
        if not (root / name).is_dir():
            problems.add(f"{root / name} is missing: a corpus with sets needs {', '.join(SETS)}")
        elif (data := read_set(root / name, problems, is_installed=is_installed)).speaker:
            sets[name] = inspector.measure(data, name, problems, notes)
            _check_trials(root / name, sets[name], problems)
    _check_sets_apart(sets, problems, notes)
    if 0 < len(without := [name for name, data in sets.items() if not data.gender]) < len(sets):
        notes.append(f"genders are not used, since there is no spk2gender in {' or '.join(without)}")
        for data in sets.values():
            data.gender = {}
    if 0 < len(without := [name for name, data in sets.items() if not data.words]) < len(sets):
        notes.append(f"the corpus has timed words (words.ctm) for some sets, but none for {' or '.join(without)}")
    if not problems:
        notes += [note for name, data in sets.items() for note in describe(name, data)]
    return sets, notes


def _check_trials(folder: Path, data: DataSet, problems: Problems) -> None:
    if folder.name in ("dev", "eval") and not data.trials:
        problems.add(f"{folder} has no trials: it needs enroll/<kind> and trials/<kind>-<test>, or --corpus {folder}")
    keys = [set(np.unique(labels).tolist()) for _, _, labels in data.trials.values()]
    if folder.name == "dev" and any(keys) and not any({0, 1} <= labels for labels in keys):
        problems.add(f"{folder / 'trials'} has no list with both target and nontarget trials, which fusion needs")


def _check_sets_apart(sets: dict[str, DataSet], problems: Problems, notes: list[str]) -> None:
    faults, copies = dict[str, str](), Counter[str]()  # a set may be in several groups, and a fault is told once
    for group in groups_apart(sets):
        for (first, one), (second, other) in combinations(group.items(), 2):
            if {first, second} != {"background", COHORT}:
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
            reach = {use: until for use, until in reach.items() if until > start + SHORT_SECONDS / 2}
            for other in {use[0]: use for use in reach if use != (name, recording)}.values():
                if {name, other[0]} != {"background", COHORT}:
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
    """Two silent files are equal by chance, and leak nothing."""
    try:
        samples = read_audio(source._replace(channel=source.channel or "A"))
    except InputError:
        return False
    return not len(samples) or bool(np.ptp(samples) < SILENCE)


def describe(name: str, data: DataSet) -> list[str]:
    minutes = sum(data.duration.values()) / 60
    amount = f"{minutes / 60:.1f} hours" if minutes >= 100 else f"{minutes:.1f} minutes"
    line = f"{name}: {len(set(data.speaker.values()))} speakers, {len(data.speaker)} utterances, {amount}"
    if data.trials:
        line += f", {sum(len(tests) for _, tests, _ in data.trials.values())} trials in {len(data.trials)} condition(s)"
    notes = [line]
    if short := sum(seconds < SHORT_SECONDS for seconds in data.duration.values()):
        notes.append(f"{name}: {short} utterance(s) are shorter than {SHORT_SECONDS:g} s, and may give no evidence")
    if data.words and (wordless := len(data.source.keys() - data.words.keys())):
        notes.append(f"{name}: {wordless} recording(s) have no words in the corpus's transcripts")
    if disputed := sum(_disputed(data, condition) for condition in data.trials):
        notes.append(f"{name}: the labels of {disputed} trial(s) disagree with utt2spk; the labels are used")
    return notes


def _disputed(data: DataSet, condition: str) -> int:
    """It is no fault, since utt2spk may give each test utterance a speaker of its own."""
    enrolled = data.enrolments[enrolment_kind(condition, data.enrolments)]
    speaker = {model: data.speaker[utterances[0]] for model, utterances in enrolled.items()}
    models, tests, labels = data.trials[condition]
    is_same = np.fromiter(map(eq, map(speaker.get, models), map(data.speaker.get, tests)), bool, len(labels))
    return int(np.sum((labels >= 0) & (labels != is_same)))
