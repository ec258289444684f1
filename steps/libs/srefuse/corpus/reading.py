"""Read a user's data directory whole, and check its tables against each other."""

from functools import partial
from pathlib import Path

from srefuse.corpus.dataset import DataSet
from srefuse.corpus.table_names import LABELS, PROTOCOL, entries, find_tables
from srefuse.corpus.trial_lists import lists_in, read_protocol
from srefuse.files import tables
from srefuse.files.ctm import Word, read_ctm
from srefuse.files.datadir import DataDir, read_required
from srefuse.files.locations import located
from srefuse.files.problems import Problems


def watched_paths(folder: Path) -> list[Path]:
    """All that `read_set` looks at in a user's data directory."""
    files, _ = find_tables(folder, Problems(), [])
    return [folder, *files.values(), *(path for table in files.values() for path in entries(table))]


def read_set(
    folder: Path,
    problems: Problems,
    notes: list[str] | None = None,
    *,
    is_installed: bool = False,
    is_labelled: bool = True,
    with_protocol: bool = True,
) -> DataSet:
    """In an installed set, utt2spk alone says which utterances there are, and words.ctm is a later stage's.

    In a set that is not labelled, each utterance is its own speaker. Tables that go unread are named in a note.
    """
    notes = [] if notes is None else notes
    ignored = LABELS if not is_labelled else () if with_protocol else PROTOCOL
    files, unused = ({}, []) if is_installed else find_tables(folder, problems, notes, ignored)
    data = DataDir(folder, problems) if is_installed else _UsersDir(folder, problems, files, is_labelled)
    if unused:
        notes.append(f"{folder.name}: not used: {', '.join(unused[:8])}{', ...' * (len(unused) > 8)}")
    if not all([data.speaker, data.locations]) or not data.segment:  # every further check would only repeat this
        return DataSet()
    if not is_installed:
        _check_agreement(data, problems)
    result = DataSet(
        speaker=dict(data.speaker),
        segment=data.segment,
        session=data.session,
        handset=data.handset,
        text=_read_text(data, problems),
        gender={data.speaker[utterance]: gender for utterance, gender in data.gender.items() if gender != "u"},
        source=located(data.source, None if is_installed else folder),
    )
    for name in ("corpus.ctm", "words.ctm")[: 1 if is_installed else 2]:
        if data.has(name) and not result.words:
            result.words = _read_words(data.file(name), result, problems)
    if data.has("subsets"):
        subsets = lists_in(data.file("subsets"), problems)
        result.subsets = {name: _read_subset(path, data, problems) for name, path in subsets.items()}
    if is_labelled and with_protocol:
        read_protocol(data, result, problems, is_installed=is_installed)
    if data.has("nist_ids"):
        result.nist_ids = dict(tables.read_table(data.file("nist_ids"), problems))
    return result


class _UsersDir(DataDir):
    """A data directory of which only `files` are read. Unlabelled, its utterances are those of segments or wav.scp."""

    def __init__(self, folder: Path, problems: Problems, files: dict[str, Path], is_labelled: bool) -> None:
        super().__init__(folder, problems, files)
        if not is_labelled:
            listed = self.segment_lines if self.has("segments") else self.locations
            self.speaker = tables.Table(listed.path)
            for utterance in listed:
                self.speaker.put(listed.line[utterance], utterance, utterance, problems)

    def has(self, table: str) -> bool:
        return table in self.files


def _check_agreement(data: DataDir, problems: Problems) -> None:
    listed = data.segment_lines if data.has("segments") else data.locations
    for utterance in listed:
        if utterance not in data.speaker:
            problems.add(f"{listed.where(utterance)}: '{utterance}' is not in utt2spk", f"{listed.path} extra")
    if not data.has("spk2utt"):
        return
    lists = read_required(data.file("spk2utt"), partial(tables.read_lists, members=data.speaker), problems)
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
    rows = tables.numbered_lines(data.file("text"), problems) if data.has("text") else []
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
