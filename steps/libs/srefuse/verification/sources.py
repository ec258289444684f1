"""The recordings and trials that a command line names: files, folders and Kaldi data directories."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from srefuse.arrays import Array
from srefuse.corpus import folders
from srefuse.corpus.dataset import DataSet
from srefuse.corpus.layout import is_data_dir
from srefuse.corpus.reading import read_set
from srefuse.corpus.table_names import entries, find_tables, table_meant
from srefuse.corpus.trial_lists import Utterances, lists_in
from srefuse.errors import InputError
from srefuse.files.audio import SUFFIXES, Source
from srefuse.files.datadir import DataDir, enrolment_kind
from srefuse.files.problems import Problems, gathering
from srefuse.files.tables import Table, clean_id
from srefuse.verification.audio import Audio, Utterance
from srefuse.verification.lists import ListedModel, TrialList


class Named(NamedTuple):
    name: str  # the path as it was given, or the utterance's id
    audio: Audio
    speaker: str | None = None


def named_audio(arguments: Sequence[str], by_folder: bool = False) -> list[Named]:
    """Each recording once. Speakers come from utt2spk or, with `by_folder`, from the folders' names."""
    found: list[Named] = []
    in_folders: dict[Path, list[Path]] = {}
    for argument in arguments:
        if not (path := Path(argument)).exists():
            raise InputError(f"{argument} does not exist")
        if not path.is_dir():
            found.append(Named(argument, argument))
        elif is_data_dir(path):
            data = _read_data(path)
            is_labelled = any(name != speaker for name, speaker in data.speaker.items())
            found += [
                Named(name, _utterance(data, name), data.speaker[name] if is_labelled else None)
                for name in sorted(data.speaker, key=lambda name: data.segment[name][:2])
            ]
        else:
            with gathering() as problems:
                files = folders.audio_among(list(folders.walk(path, {}, problems)), problems)
            if not files:
                raise InputError(f"{argument} holds neither wav.scp nor audio")
            in_folders[path] = files
            found += [Named(str(file), file) for file in files]
    if by_folder and in_folders:
        speakers = _speakers_by_folder(in_folders)
        found = [each._replace(speaker=speakers.get(each.name, each.speaker)) for each in found]
    distinct: dict[str, Named] = {}
    for each in found:
        if (first := distinct.setdefault(each.name, each)) != each and isinstance(first.audio, Utterance):
            raise InputError(f"two data directories have an utterance '{each.name}'")
    return list(distinct.values())


def _speakers_by_folder(in_folders: dict[Path, list[Path]]) -> dict[str, str]:
    """{file: speaker}. One folder holds the speakers' folders, and several are the speakers' own."""
    if len(in_folders) == 1:
        (files,) = in_folders.values()
        if len({file.parent for file in files}) == 1:
            raise InputError(f"all the audio lies in {files[0].parent}: --labelled needs a folder for each speaker")
        return {str(own.path): own.speaker for own in folders.by_layout(files, [])}
    for folder, files in in_folders.items():
        if any(file.parent != folder for file in files):
            raise InputError(
                f"the folders in {folder} may be speakers, or one speaker's sessions: with --labelled, name the one "
                "folder that holds all the speakers' folders"
            )
    return {str(file): str(folder.resolve()) for folder, files in in_folders.items() for file in files}


def trials_of_files(path: Path, root: Path) -> tuple[list[str], list[str], TrialList]:
    """A list whose names are paths under `root`, as VoxCeleb's are: the names as written, and the trials."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder")
    models, tests = _read_names(path, lambda name: _audio_meant(root, name) is not None)
    names, places = _numbered([*models, *tests])
    found = [_audio_meant(root, name) for name in names]
    if not any(found):
        raise InputError(f"none of the files in {path} is under {root}, such as {root / names[0]}")
    files = [audio or root / name for name, audio in zip(names, found, strict=True)]
    enrolled, rows = np.unique(places[: len(models)], return_inverse=True)
    return models, tests, TrialList(files, [ListedModel([at]) for at in enrolled], rows, places[len(models) :])


def trials_of_data(path: Path, folder: Path, enrolments: Path | None) -> tuple[list[str], list[str], TrialList]:
    """As `trials_of_files`, for a list whose tests are utterances, and whose models are enrolled or are utterances."""
    if not is_data_dir(folder):
        raise InputError(f"{folder} is not a Kaldi data directory: it has no wav.scp. For paths, use --audio-root")
    utterance_meant = Utterances(data := _read_data(folder))
    models, tests = _read_names(path, lambda name: utterance_meant(name) in data.speaker)
    (model_names, rows), (test_names, columns) = _numbered(models), _numbered(tests)
    lists = _enrolment_lists(folder, data, enrolments, path.name)
    members, tested = [], list(map(utterance_meant, test_names))
    with gathering() as problems:
        for name in model_names:
            offered = {tuple(own[clean_id(name)]) for own in lists if clean_id(name) in own}
            members.append(min(offered) if offered else (utterance_meant(name),))
            if len(offered) > 1:
                problems.add(f"{path}: model '{name}' is in several lists of {folder}: name one with --enroll", "lists")
            elif members[-1][0] not in data.speaker:
                problems.add(f"{path}: model '{name}' is not enrolled (see --enroll), and is no utterance", "model")
        for name in (name for name in tested if name not in data.speaker):
            problems.add(f"{path}: '{name}' is not an utterance of {folder}", "test")
    used = sorted(
        {*tested, *(name for own in members for name in own)}, key=lambda name: (data.segment[name][:2], name)
    )
    place = {name: at for at, name in enumerate(used)}
    listed = [ListedModel([place[name] for name in own], data.gender.get(data.speaker[own[0]])) for own in members]
    audio = [_utterance(data, name) for name in used]
    return models, tests, TrialList(audio, listed, rows, np.array([place[name] for name in tested])[columns])


def _enrolment_lists(folder: Path, data: DataSet, given: Path | None, condition: str) -> list[dict[str, list[str]]]:
    """The given list, or else the folder's own: the one that the condition's name starts with, or all."""
    directory = DataDir(folder, files=find_tables(folder, Problems(), [])[0])
    if not directory.has("utt2spk"):
        directory.speaker = Table(directory.file("wav.scp"))
        directory.speaker.update(data.speaker)
    if given or directory.file("enroll").is_file():
        return [directory.read_models(given or directory.file("enroll"))]
    with gathering() as problems:
        files = lists_in(directory.file("enroll"), problems)
    kind = enrolment_kind(condition, files)
    return [directory.read_models(file) for file in ([files[kind]] if kind in files else files.values())]


def _read_names(path: Path, is_recording: Callable[[str], bool]) -> tuple[list[str], list[str]]:
    from srefuse.verification.trial_names import read_names  # it brings in pyarrow

    return read_names(path, is_recording)


def _numbered(names: Sequence[str]) -> tuple[list[str], Array]:
    """The distinct names, and each name's place among them."""
    places: dict[str, int] = {}
    numbers = np.array([places.setdefault(name, len(places)) for name in names])
    return list(places), numbers


def _read_data(folder: Path) -> DataSet:
    is_labelled = any(table_meant(path.name) == "utt2spk" for path in entries(folder))
    with gathering() as problems:
        return read_set(folder, problems, is_labelled=is_labelled, with_protocol=False)


def _utterance(data: DataSet, name: str) -> Utterance:
    recording, start, end = data.segment[name]
    return Utterance(name, data.source[recording], start, end)


def _audio_meant(root: Path, name: str) -> Audio | None:
    """A list from Windows has backslashes, and NIST's give a channel, which is read as `name:b`."""
    if file := _file_meant(root / name) or _file_meant(root / name.replace("\\", "/")):
        return file
    bare, _, channel = name.rpartition(":")
    if channel.upper() in ("A", "B") and (file := _file_meant(root / bare)) and file.suffix.lower() in SUFFIXES:
        return Utterance(name, Source(str(file), channel.upper()), 0.0, None)
    return None


def _file_meant(path: Path) -> Path | None:
    """Lists leave out the ending, or say .wav of VoxCeleb2's .m4a. The one audio file of that name is then meant."""
    is_file = os.path.isfile  # Path.is_file raises an error for a name that is too long
    if is_file(path):
        return path
    stem = str(path).removesuffix(path.suffix) if path.suffix.lower() in SUFFIXES else str(path)
    for endings in (SUFFIXES, map(str.upper, SUFFIXES)):
        if others := list(filter(is_file, (stem + ending for ending in endings))):
            return Path(others[0]) if len(others) == 1 else None
    return None
