"""Read a user's data directory whole, and check its tables against each other."""

from functools import partial
from pathlib import Path

from srefuse.corpus.dataset import DataSet
from srefuse.corpus.paths import located
from srefuse.files import tables
from srefuse.files.ctm import Word, read_ctm
from srefuse.files.datadir import DataDir, listed_files, read_required
from srefuse.files.problems import Problems

TABLES = (
    *("wav.scp", "segments", "reco2channel", "utt2spk", "spk2utt", "spk2gender"),
    *("utt2session", "utt2handset", "text", "corpus.ctm", "nist_ids"),
)
FOLDERS = ("enroll", "trials", "trial_subsets", "subsets")


def table_paths(folder: Path) -> list[Path]:
    """Every table that a data directory may have, whether or not it does."""
    return [folder / name for name in TABLES] + [path for name in FOLDERS for path in listed_files(folder / name)]


def read_set(folder: Path, problems: Problems, *, is_installed: bool = False) -> DataSet:
    """In an installed set, utt2spk alone says which utterances there are, and words.ctm is a later stage's."""
    data = DataDir(folder, problems)
    if not all([data.speaker, data.locations]) or not data.segment:  # every further check would only repeat this
        return DataSet()
    if not is_installed:
        _check_agreement(data, problems)
    above = folder.absolute().parents  # the corpus's root, and for data/train that of its Kaldi recipe
    bases = [Path.cwd()] if is_installed else [*above[:1], folder.absolute(), *above[1:4], Path.cwd()]
    result = DataSet(
        speaker=dict(data.speaker),
        segment=data.segment,
        session=data.session,
        handset=data.handset,
        text=_read_text(data, problems),
        gender={data.speaker[utterance]: gender for utterance, gender in data.gender.items() if gender != "u"},
        source=located(data.source, bases),
        enrolments=data.enrolments,
        subsets={path.name: _read_subset(path, data, problems) for path in listed_files(folder / "subsets")},
    )
    for name in ("corpus.ctm", "words.ctm")[: 1 if is_installed else 2]:
        if data.has(name) and not result.words:
            result.words = _read_words(folder / name, result, problems)
    for condition in data.conditions:
        known_faults = len(problems)
        result.trials[condition] = data.trials(condition)
        if not result.trials[condition][0] and len(problems) == known_faults:
            problems.add(f"{folder / 'trials' / condition} is empty")
    for path in listed_files(folder / "trial_subsets"):
        condition = max((name for name in data.conditions if path.name.startswith(f"{name}.")), key=len, default="")
        if not condition:
            problems.add(f"{path}: name it <condition>.<name>, after a list in {folder / 'trials'}")
        models = data.enrolments.get(data.enrolment_kind(condition))
        result.trial_subsets[path.name] = tables.read_trials(path, problems, models=models, tests=data.speaker)
    if data.has("nist_ids"):
        result.nist_ids = dict(tables.read_table(folder / "nist_ids", problems))
    return result


def _check_agreement(data: DataDir, problems: Problems) -> None:
    listed = data.segment_lines if data.has("segments") else data.locations
    for utterance in listed:
        if utterance not in data.speaker:
            problems.add(f"{listed.where(utterance)}: '{utterance}' is not in utt2spk", f"{listed.path} extra")
    if not data.has("spk2utt"):
        return
    lists = read_required(data.path / "spk2utt", partial(tables.read_lists, members=data.speaker), problems)
    missing = set(data.speaker if lists else ())
    for speaker, utterances in lists.items():
        for utterance in utterances.split():
            missing.discard(utterance)
            if data.speaker.get(utterance) != speaker:
                there = f"gives it to '{data.speaker[utterance]}'" if utterance in data.speaker else "lacks it"
                message = f"{lists.where(speaker)}: '{speaker}' has '{utterance}', but utt2spk {there}"
                problems.add(message, f"{lists.path} differs")
    for utterance in sorted(missing):
        problems.add(f"{data.speaker.where(utterance)}: '{utterance}' is not in spk2utt", f"{lists.path} lacks")


def _read_text(data: DataDir, problems: Problems) -> dict[str, str]:
    rows = tables.numbered_lines(data.path / "text", problems) if data.has("text") else []
    text = {tables.clean_id(words[0]): " ".join(words[1:]) for words in (line.split() for _, line in rows)}
    return {utterance: words for utterance, words in text.items() if utterance in data.speaker}


def _read_subset(path: Path, data: DataDir, problems: Problems) -> list[str]:
    members = set()
    for number, fields in tables.read_rows(path, problems, 1):
        if (utterance := tables.clean_id(fields[0])) in data.speaker:
            members.add(utterance)
        else:
            problems.add(f"{path}:{number}: utterance '{utterance}' is not in utt2spk", f"{path} utterance")
    return sorted(members)


def _read_words(path: Path, data: DataSet, problems: Problems) -> dict[str, list[Word]]:
    """By recording. Recognisers also key words by utterance, with times from its start."""
    listed = read_ctm(path, problems, channels={name: s.channel for name, s in data.source.items() if s.channel})
    words = {name: listed[name] for name in listed if name in data.source}
    for name in listed.keys() & data.segment.keys():
        recording, offset, _ = data.segment[name]
        if recording not in listed and name not in data.source:
            words.setdefault(recording, []).extend((offset + at, length, word) for at, length, word in listed[name])
    if listed and not words:
        problems.add(f"{path} names none of the recordings in wav.scp; its first is '{next(iter(listed))}'")
    return {recording: sorted(set(timed)) for recording, timed in words.items()}
