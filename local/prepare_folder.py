"""A corpus without sets: one folder of audio a speaker, or a single Kaldi data directory."""

import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from protocol import ProtocolSettings, cut_into_sides, split_speakers, write_protocol
from srefuse.corpus import stamps
from srefuse.corpus.dataset import DataSet
from srefuse.corpus.install import stop_at_problems
from srefuse.corpus.paths import fits_in_a_table
from srefuse.corpus.reading import read_set, table_paths
from srefuse.corpus.recordings import Inspector
from srefuse.corpus.settings import checked
from srefuse.errors import InputError
from srefuse.files.atomic import write_text
from srefuse.files.audio import SUFFIXES, Source
from srefuse.files.datadir import Segment, read_genders
from srefuse.files.problems import Problems
from srefuse.files.tables import clean_id

LAYOUTS = "background/, dev/ and eval/; or wav.scp and utt2spk; or one folder of audio a speaker"


def build(out: Path, settings: dict[str, Any], folder: Path, inspector: Inspector) -> dict[str, str]:
    protocol, problems, notes = checked(settings, ProtocolSettings), Problems(), list[str]()
    states = stamps.file_states([folder, folder / "words.ctm", *table_paths(folder)])
    if (folder / "wav.scp").exists() or (folder / "utt2spk").exists():
        pool = read_data_directory(folder, problems, notes)
    else:
        pool = read_speaker_folders(folder, states, problems, notes)
    pool = inspector.measure(pool, folder.name, problems, notes)
    stop_at_problems(problems, out.parent / "data")
    write_text(out / "dropped.txt", "".join(f"{line}\n" for line in inspector.dropped))
    pool = without_copies(pool, notes)
    cut_into_sides(pool, protocol, notes)
    write_protocol(out, split_speakers(pool, protocol, notes), protocol, notes)
    return states | inspector.states


def read_data_directory(folder: Path, problems: Problems, notes: list[str]) -> DataSet:
    pool = read_set(folder, problems)
    if pool.trials or pool.enrolments or (folder / "trials").is_file():
        notes.append(f"the trials in {folder} are not used; to use them, lay it out as background/, dev/ and eval/")
    pool.trials, pool.enrolments, pool.trial_subsets, pool.nist_ids = {}, {}, {}, {}
    if not pool.session:
        notes.append("there is no utt2session, so each recording counts as a session")
    pool.session = {utterance: segment.recording for utterance, segment in pool.segment.items()} | pool.session
    return pool


def walk(folder: Path, states: dict[str, str], problems: Problems, above: frozenset[Path]) -> Iterator[Path]:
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


def read_speaker_folders(folder: Path, states: dict[str, str], problems: Problems, notes: list[str]) -> DataSet:
    files = list(walk(folder, states, problems, frozenset()))
    audio = [path for path in files if path.suffix.lower() in SUFFIXES]
    if not audio:
        problems.raise_any()
        inner = [f"did you mean {path.parent}?" for path in files if path.name == "wav.scp"][:1]
        raise InputError("; ".join([f"{folder} holds no audio. A corpus has {LAYOUTS}", *inner]))
    top = Path(os.path.commonpath([path.parent for path in audio]))  # an archive often unpacks into one more folder
    if all(path.parent == top for path in audio):
        raise InputError(f"all the audio lies in {top}; put each speaker's files in a folder of their own")
    notes += [f"took each folder of {top} for a speaker"]
    if loose := sum(path.parent == top for path in audio):
        notes.append(f"left out {loose} audio file(s) that lie in no speaker's folder")

    pool, ids, taken = DataSet(), dict[str, str](), set[str]()
    for path in audio:
        if path.parent == top:
            continue
        if not fits_in_a_table(path):
            problems.add(f"{str(path)!a}: a table cannot hold this name; rename the file", "name")
            continue
        name, *below = path.relative_to(top).parts
        speaker = ids.get(name) or ids.setdefault(name, _new_id(name, taken))
        utterance = _new_id("-".join([speaker, *below[:-1], path.stem]), taken)
        pool.speaker[utterance], pool.segment[utterance] = speaker, Segment(utterance, 0.0, None)
        pool.session[utterance] = clean_id(f"{speaker}-{below[0]}") if len(below) > 1 else utterance
        pool.source[utterance] = Source(str(path))
    if any(session == utterance for utterance, session in pool.session.items()):
        notes.append("each file outside a subfolder counts as a session; put files of one sitting in one subfolder")

    tables = [place / "spk2gender" for place in (top, folder)]
    states |= stamps.file_states(tables)
    if table := next((path for path in tables if path.exists()), None):
        genders = read_genders(table, {clean_id(name) for name in ids}, problems)
        pool.gender = {speaker: genders[clean_id(name)] for name, speaker in ids.items() if clean_id(name) in genders}
    return pool


def _new_id(name: str, taken: set[str]) -> str:
    """Names that differ only in punctuation stay apart."""
    result = stem = re.sub(r"[^\w.-]+", "_", unicodedata.normalize("NFC", name))
    number = 1
    while result in taken:
        number += 1
        result = f"{stem}_{number}"
    taken.add(result)
    return result


def without_copies(pool: DataSet, notes: list[str]) -> DataSet:
    """A copy would be tested against itself. One that is filed under two speakers is of no known speaker."""
    copies: dict[tuple[str, float, float], list[str]] = {}
    for utterance in sorted(pool.speaker):
        recording, start, _ = pool.segment[utterance]
        copies.setdefault((pool.stamp[recording], start, pool.duration[utterance]), []).append(utterance)
    kept = [same[0] for same in copies.values() if len({pool.speaker[utterance] for utterance in same}) == 1]
    if example := next((same for same in copies.values() if len(same) > 1), None):
        count = len(pool.speaker) - len(kept)
        notes.append(
            f"left out {count} utterance(s) with the same audio as another, such as {' and '.join(example[:2])}"
        )
    if not kept:
        raise InputError(f"every recording is filed under several speakers: {notes[-1]}")
    return pool.only(kept)
