"""Read a corpus that needs a protocol, whatever its layout, into its parts."""

from collections.abc import Mapping
from pathlib import Path

from srefuse.corpus import folders, stamps
from srefuse.corpus.dataset import DataSet
from srefuse.corpus.folders import POOL
from srefuse.corpus.layout import ADAPT, TRAIN, by_role, is_data_dir, role_of
from srefuse.corpus.pattern import PathPattern
from srefuse.corpus.reading import read_set, watched_paths
from srefuse.corpus.table_names import FOLDERS, TABLES, entries, find_tables, table_meant
from srefuse.corpus.trial_lists import add_trials
from srefuse.errors import InputError, unknown
from srefuse.files.audio import SUFFIXES
from srefuse.files.datadir import read_genders
from srefuse.files.problems import Problems
from srefuse.files.tables import clean_id

NEED_A_DATA_DIR = {*TABLES, *FOLDERS, "words.ctm"} - {"spk2gender", "trials"}
LAYOUTS = "one folder of audio a speaker; or wav.scp and utt2spk; or such folders as train/ and test/"


def read_adapt(folder: Path, states: dict[str, str], problems: Problems, notes: list[str]) -> DataSet:
    """The unlabelled set: a data directory that needs only wav.scp, or else a folder of audio."""
    if not is_data_dir(folder):
        return folders.read_unlabelled(folder, states, problems)
    states |= stamps.file_states(watched_paths(folder))
    return read_set(folder, problems, notes, is_labelled=False)


class Reader:
    """Adds what it looked at to `states`, its faults to `problems`, and what it chose or left out to `notes`."""

    def __init__(self, same: list[list[str]], states: dict[str, str], problems: Problems, notes: list[str]) -> None:
        """Each group of `same` is one speaker, who takes the group's first label."""
        self.same, self.states, self.problems, self.notes = same, states, problems, notes
        self._found: dict[Path, dict[str, Path]] = {}

    def parts(self, folder: Path, pattern: str) -> dict[str, DataSet]:
        """{role: its set}. A corpus that is not split has the role POOL."""
        if is_data_dir(folder) and not pattern:
            adapt = by_role([path for path in entries(folder) if path.is_dir() and role_of(path.name) == ADAPT])
            return self._data_dirs({POOL: folder}) | self._unlabelled(list(adapt.values()))
        files = list(folders.walk(folder, self.states, self.problems))
        places = sorted({path.parent for path in files if table_meant(path.name) in ("wav.scp", "utt2spk")})
        adapt_folders = _adapt_folders(folder, files)
        places = [place for place in places if place not in adapt_folders]
        if places and not pattern:
            parts = self._data_dirs(self._roles(places))
            self._add_root_trials([folder, places[0].parent], parts)
        else:
            if places:
                self.notes.append(f"the tables in {places[0]} are not used, since corpus.pattern is set")
            labelled = [path for path in files if not any(map(path.is_relative_to, adapt_folders))]
            parts = self._audio_folders(folder, labelled, pattern)
        return parts | self._unlabelled(adapt_folders)

    def _roles(self, places: list[Path]) -> dict[str, Path]:
        """Which data directory is which set."""
        if len(places) == 1:
            self.notes.append(f"took the data directory {places[0]} for the corpus")
            return {POOL: places[0]}
        roles = by_role(places)
        if len(roles) < 2:
            names = ", ".join(map(str, places[:8]))
            raise InputError(
                f"found data directories {names}; give one to --corpus, or link them into a folder as train and test"
            )
        if others := [str(place) for place in places if place not in roles.values()]:
            self.notes.append(f"left out the data directories {', '.join(others)}: their names are those of no set")
        return roles

    def _data_dirs(self, roles: Mapping[str, Path]) -> dict[str, DataSet]:
        self.states |= stamps.file_states(path for folder in roles.values() for path in watched_paths(folder))
        parts = {
            role: read_set(folder, self.problems, self.notes, with_protocol=role not in (POOL, TRAIN))
            for role, folder in roles.items()
        }
        if not self.problems:
            merged = self._merged({label: label for data in parts.values() for label in data.speaker.values()})
            for data in parts.values():
                data.speaker = {utterance: merged[label] for utterance, label in data.speaker.items()}
                data.gender = self._genders([(merged.get(label, label), g) for label, g in data.gender.items()])
        return parts

    def _audio_folders(self, folder: Path, files: list[Path], pattern: str) -> dict[str, DataSet]:
        if not (audio := folders.audio_among(files, self.problems)):
            self.problems.raise_any()
            raise InputError(f"{folder} holds no audio. A corpus has {LAYOUTS}")
        if pattern:
            labels = folders.by_pattern(audio, folder, PathPattern(pattern), self.notes)
        else:
            labels = folders.by_layout(audio, self.notes)
        ids = self._merged(folders.speaker_ids(labels))
        parts = folders.as_sets(labels, ids)
        top = folders.top_of(audio)
        for role, data in parts.items():
            own = [label for label in labels if label.role == role]
            homes = _down_to(folder, folders.top_of([label.path for label in own]))
            self._add_tables(role, data, homes, {label.speaker: ids[label.speaker] for label in own}, top)
        self._add_root_trials(_down_to(folder, top), parts)
        return parts

    def _add_tables(self, role: str, data: DataSet, homes: list[Path], ids: dict[str, str], top: Path) -> None:
        """Read the genders and the trials that stand above a set's audio. The nearest of each counts."""
        tables: dict[str, Path] = {}
        for home in homes:
            found = self._tables_in(home)
            tables |= {name: path for name, path in found.items() if name != "trials" or not top.is_relative_to(home)}
        if "spk2gender" in tables and not data.gender:
            names = {clean_id(name): speaker for name, speaker in ids.items()}
            genders = read_genders(tables["spk2gender"], set(names), self.problems)
            data.gender = self._genders([(names[name], genders[name]) for name in names.keys() & genders.keys()])
        elif "spk2gender" in tables:
            self.notes.append(f"{role}: {tables['spk2gender']} is not used, since the pattern gives the genders")
        if "trials" in tables:
            add_trials(tables["trials"], data, self.problems)

    def _tables_in(self, folder: Path) -> dict[str, Path]:
        """The two tables that a folder of audio may have."""
        if folder not in self._found:
            self._found[folder], others = find_tables(folder, self.problems, self.notes, NEED_A_DATA_DIR)
            files = list(self._found[folder].values())
            self.states |= stamps.file_states([*files, *(path for table in files for path in entries(table))])
            if unused := [name for name in others if table_meant(name) and (folder / name).is_file()]:
                self.notes.append(f"{folder}: not used, as they need wav.scp and utt2spk: {', '.join(unused)}")
        return self._found[folder]

    def _add_root_trials(self, homes: list[Path], parts: dict[str, DataSet]) -> None:
        """A trial list that stands above the sets is eval's."""
        for path in {path for home in homes if (path := self._tables_in(home).get("trials"))}:
            if "eval" in parts and not parts["eval"].trials:
                self.notes.append(f"took {path} for the trials of eval")
                add_trials(path, parts["eval"], self.problems)
            else:
                self.notes.append(f"the trials in {path} are not used: they need a test/ set that has none")

    def _unlabelled(self, places: list[Path]) -> dict[str, DataSet]:
        return {
            role: read_adapt(path, self.states, self.problems, self.notes) for role, path in by_role(places).items()
        }

    def _merged(self, ids: dict[str, str]) -> dict[str, str]:
        """{label: id}, with one id for each group of `same`. A label may be written as it is or as its id."""
        spellings = {speaker: speaker for speaker in ids.values()} | ids
        for group in self.same:
            if wrong := [label for label in group if label not in spellings]:
                raise InputError(
                    f"bad setting: corpus.same_speakers: {unknown('speaker', wrong[0], set(ids.values()))}"
                )
            members = [spellings[label] for label in group]
            spellings = {label: members[0] if own in members else own for label, own in spellings.items()}
        if fewer := len(set(ids.values())) - len(set(spellings.values())):
            self.notes.append(f"merged {fewer} label(s) into others, as corpus.same_speakers says")
        return {label: spellings[label] for label in ids}

    def _genders(self, pairs: list[tuple[str, str]]) -> dict[str, str]:
        genders: dict[str, str] = {}
        for speaker, gender in pairs:
            if genders.setdefault(speaker, gender) != gender:
                self.problems.add(f"corpus.same_speakers merges labels of both genders into '{speaker}'")
        return genders


def _adapt_folders(folder: Path, files: list[Path]) -> list[Path]:
    """The folders that are named as the unlabelled set is, and stand where sets do rather than in a speaker's."""
    audio = [path for path in files if path.suffix.lower() in SUFFIXES]
    holders = {path.parent for path in files}
    tables = sorted(
        place for place in holders if place != folder and role_of(place.name) == ADAPT and is_data_dir(place)
    )
    homes = _down_to(folder, folders.top_of(audio)) if audio else [folder]
    return tables or [path for home in homes for path in entries(home) if role_of(path.name) == ADAPT and path.is_dir()]


def _down_to(folder: Path, inner: Path) -> list[Path]:
    """`folder`, and each one within it on the way to `inner`."""
    return [path for path in (*reversed(inner.parents), inner) if path.is_relative_to(folder)]
