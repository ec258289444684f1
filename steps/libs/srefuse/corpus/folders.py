"""Folders of audio as data sets. A file's path says who speaks, by the user's pattern or by the usual layout."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from srefuse.corpus import stamps
from srefuse.corpus.dataset import DataSet
from srefuse.corpus.layout import role_of
from srefuse.corpus.paths import fits_in_a_table
from srefuse.corpus.pattern import EXAMPLES, PathPattern
from srefuse.errors import InputError
from srefuse.files.audio import SUFFIXES, Source
from srefuse.files.datadir import GENDERS, Segment
from srefuse.files.problems import Problems
from srefuse.files.tables import clean_id

POOL = "all"  # the role of audio that the corpus gives to no set
PATTERN_HINT = f"say how its paths name the speakers with --set corpus.pattern=PATTERN, such as {EXAMPLES}"


class Labels(NamedTuple):
    path: Path
    role: str
    speaker: str
    name: str  # tells the file from the speaker's others
    session: str | None = None  # None: the file is a session of its own
    gender: str | None = None


def walk(
    folder: Path, states: dict[str, str], problems: Problems, above: frozenset[Path] = frozenset()
) -> Iterator[Path]:
    """The files under a folder, in order. Links are followed, but not in a circle."""
    if (real := folder.resolve()) in above:
        return
    states[str(folder)] = stamps.file_state(folder)
    try:
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError as error:
        problems.add(f"{folder}: {error.strerror}", "folder")
        return
    for entry in entries:
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        if entry.is_dir():
            yield from walk(Path(entry.path), states, problems, above | {real})
        else:
            yield Path(entry.path)


def audio_among(files: list[Path], problems: Problems) -> list[Path]:
    audio = [path for path in files if path.suffix.lower() in SUFFIXES]
    for path in audio:
        if not fits_in_a_table(path):
            problems.add(f"{str(path)!a}: a table cannot hold this name; rename the file", "name")
    return list(filter(fits_in_a_table, audio))


def top_of(audio: list[Path]) -> Path:
    """The deepest folder that holds them all. An archive often unpacks into one more folder than expected."""
    return Path(os.path.commonpath({path.parent for path in audio}))


def by_layout(audio: list[Path], notes: list[str]) -> list[Labels]:
    """Each folder is a speaker, and each of its subfolders a session. The speakers may stand in train/ and test/."""
    top, groups = top_of(audio), defaultdict(list)
    for path in audio:
        groups[path.parts[len(top.parts)]].append(path)
    if len(groups) > 1 and all(map(role_of, groups)):
        return [labels for name, own in groups.items() for labels in _speaker_folders(own, role_of(name) or "", notes)]
    return _speaker_folders(audio, POOL, notes)


def _speaker_folders(audio: list[Path], role: str, notes: list[str]) -> list[Labels]:
    top, labels = top_of(audio), []
    if all(path.parent == top for path in audio):
        raise InputError(
            f"all the audio lies in {top}, such as {audio[0].name}; put each speaker's files in a folder of their own, "
            f"or {PATTERN_HINT}"
        )
    notes.append(f"took each folder of {top} for a speaker")
    if loose := [path for path in audio if path.parent == top]:
        notes.append(f"left out {len(loose)} audio file(s) that lie in no speaker's folder, such as {loose[0].name}")
    for path in audio:
        speaker, *below = path.parts[len(top.parts) :]
        if below:
            labels.append(Labels(path, role, speaker, _name(below), below[0] if below[1:] else None))
    return labels


def by_pattern(audio: list[Path], folder: Path, pattern: PathPattern, notes: list[str]) -> list[Labels]:
    labels, unmatched = [], []
    for path in audio:
        parts = path.parts[len(folder.parts) :]
        if (fields := pattern.labels(parts)) is None:
            unmatched.append("/".join(parts))
            continue
        role = role_of(fields["set"]) if "set" in fields else POOL
        gender = GENDERS.get(fields.get("gender", "").lower())
        if role is None or ("gender" in fields and gender is None):
            raise InputError(f"corpus.pattern '{pattern.text}' reads no known set or gender from {path}: {fields}")
        session = None if fields["session"] == "/".join(parts) else fields["session"]
        name = _name([part for part in parts if part != fields["speaker"]] or list(parts))
        labels.append(
            Labels(path, role, fields["speaker"], name.removeprefix(f"{fields['speaker']}-"), session, gender)
        )
    if not labels:
        raise InputError(f"corpus.pattern '{pattern.text}' matches no path from {folder}, such as {unmatched[0]}")
    if unmatched:
        notes.append(f"left out {len(unmatched)} audio file(s) that the pattern does not match, such as {unmatched[0]}")
    return _apart_by_gender(labels, notes)


def _apart_by_gender(labels: list[Labels], notes: list[str]) -> list[Labels]:
    """The labels, with a name that stands under both genders, as in male/01 and female/01, made two speakers."""
    both = {own.speaker for own in labels if own.gender == "m"} & {own.speaker for own in labels if own.gender == "f"}
    if both:
        notes.append(f"{len(both)} name(s) stand under both genders, so {min(both)} is m_{min(both)} and f_{min(both)}")
    return [own._replace(speaker=f"{own.gender}_{own.speaker}") if own.speaker in both else own for own in labels]


def _name(parts: list[str]) -> str:
    return "-".join([*parts[:-1], parts[-1].rpartition(".")[0]])


def speaker_ids(labels: list[Labels]) -> dict[str, str]:
    """{name: id}. No id is another's followed by a dash, so utterances sort as their speakers do, as Kaldi needs."""
    ids, taken = dict[str, str](), set[str]()
    names = sorted({own.speaker for own in labels}, key=lambda name: (len(name), name))
    for name in names:
        pieces = _plain(name).split("-")
        clashes = any("-".join(pieces[:count]) in taken for count in range(1, len(pieces)))
        ids[name] = _new_id("_".join(pieces) if clashes else name, taken)
    return ids


def as_sets(labels: list[Labels], ids: Mapping[str, str]) -> dict[str, DataSet]:
    """{role: its set}. Several names may have one id."""
    sets, taken = defaultdict[str, DataSet](DataSet), set[str]()
    for own in labels:
        data, speaker = sets[own.role], ids[own.speaker]
        utterance = _add(data, own.path, _new_id(f"{speaker}-{own.name}", taken), speaker)
        if own.session:
            data.session[utterance] = clean_id(f"{speaker}-{own.session}")
        if own.gender:
            data.gender[speaker] = own.gender
    return dict(sets)


def read_unlabelled(folder: Path, states: dict[str, str], problems: Problems) -> DataSet:
    """All the audio under a folder, each file as a speaker of its own."""
    data, taken = DataSet(), set[str]()
    for path in audio_among(list(walk(folder, states, problems)), problems):
        name = _new_id(_name([folder.name.lower(), *path.parts[len(folder.parts) :]]), taken)
        _add(data, path, name, name)
    if not data.speaker:
        problems.add(f"{folder} holds neither wav.scp nor audio")
    return data


def _add(data: DataSet, path: Path, utterance: str, speaker: str) -> str:
    data.speaker[utterance], data.segment[utterance] = speaker, Segment(utterance, 0.0, None)
    data.source[utterance] = Source(str(path))
    return utterance


def _plain(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", unicodedata.normalize("NFC", name))


def _new_id(name: str, taken: set[str]) -> str:
    """Names that differ only in punctuation stay apart."""
    result = stem = _plain(name)
    number = 1
    while result in taken:
        number += 1
        result = f"{stem}_{number}"
    taken.add(result)
    return result
