"""What stage 0 found in a corpus, for the user to see before any training."""

from operator import eq

import numpy as np

from srefuse.corpus.dataset import DataSet
from srefuse.corpus.layout import ADAPT
from srefuse.files.datadir import enrolment_kind
from srefuse.files.notes import caution

SHORT_SECONDS = 1.0
HEADINGS = ("set", "speakers", "female", "male", "sessions", "utterances", "hours", "conditions", "trials")
UNKNOWN = "-"


def describe(sets: dict[str, DataSet]) -> list[str]:
    """The lines of a table with one row a set, and then the notes on each set."""
    rows = [HEADINGS, *(_row(name, data) for name, data in sets.items())]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [[row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows]
    table = [f"| {' | '.join(cells)} |" for cells in lines]
    return table + [note for name, data in sets.items() for note in _notes(name, data)]


def _row(name: str, data: DataSet) -> tuple[str, ...]:
    genders = list(data.gender.values())
    sessions = {(data.speaker[utterance], session) for utterance, session in data.session.items()}
    seconds = _seconds(data)
    counts = [
        len(set(data.speaker.values())) if name != ADAPT else None,
        *(genders.count(gender) if genders else None for gender in "fm"),
        len(sessions) or None,
        len(data.speaker),
    ]
    trials = sum(len(tests) for _, tests, _ in data.trials.values())
    cells = [
        UNKNOWN if count is None else f"{count:,}" for count in (*counts, len(data.trials) or None, trials or None)
    ]
    return name, *cells[:5], f"{seconds / 3600:.{1 if seconds >= 3600 else 3}f}", *cells[5:]


def _seconds(data: DataSet) -> float:
    """Audio that several utterances share, as an excerpt does with its side, counts once."""
    total, reach = 0.0, dict[str, float]()
    for (recording, start, _), seconds in sorted(
        ((data.segment[name], seconds) for name, seconds in data.duration.items()), key=lambda pair: pair[0].start
    ):
        covered = max(reach.get(recording, 0), start)
        reach[recording] = max(covered, start + seconds)
        total += reach[recording] - covered
    return total


def _notes(name: str, data: DataSet) -> list[str]:
    notes = []
    if short := sum(seconds < SHORT_SECONDS for seconds in data.duration.values()):
        notes.append(f"{name}: {short} utterance(s) are shorter than {SHORT_SECONDS:g} s, and may give no evidence")
    if data.words and (wordless := len(data.source.keys() - data.words.keys())):
        notes.append(f"{name}: {wordless} recording(s) have no words in the corpus's transcripts")
    if disputed := sum(_disputed(data, condition) for condition in data.trials):
        notes.append(f"{name}: the labels of {disputed} trial(s) disagree with utt2spk; the labels are used")
    if repeated := sum(_against_itself(data, condition) for condition in data.trials):
        notes.append(caution(f"{name}: {repeated} target trial(s) test a model on its own audio, which flatters it"))
    speakers = [data.speaker[utterance] for utterance in sorted(data.speaker)]
    if speakers != sorted(speakers):
        notes.append(f"{name}: your ids do not sort by speaker, so Kaldi's validate_data_dir.sh needs --no-spk-sort")
    return notes


def _disputed(data: DataSet, condition: str) -> int:
    """Count the trials whose label disagrees with utt2spk, which may give each test a speaker of its own."""
    enrolled = data.enrolments[enrolment_kind(condition, data.enrolments)]
    speaker = {model: data.speaker[utterances[0]] for model, utterances in enrolled.items()}
    models, tests, labels = data.trials[condition]
    is_same = np.fromiter(map(eq, map(speaker.get, models), map(data.speaker.get, tests)), bool, len(labels))
    return int(np.sum((labels >= 0) & (labels != is_same)))


def _against_itself(data: DataSet, condition: str) -> int:
    enrolled = data.enrolments[enrolment_kind(condition, data.enrolments)]
    models, tests, labels = data.trials[condition]
    return sum(tests[row] in enrolled[models[row]] for row in np.flatnonzero(labels == 1).tolist())
