"""A Kaldi data directory with an SRE-style protocol. Tables are read, and checked against each other, on first use."""

from collections.abc import Callable, Collection, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from srefuse.arrays import Vector
from srefuse.errors import unknown
from srefuse.files import tables
from srefuse.files.audio import Source
from srefuse.files.audio.channels import CHOICES, SPELLINGS
from srefuse.files.audio.wav_command import source_of
from srefuse.files.problems import Problems, gathering
from srefuse.files.tables import Table, clean_id, parse_seconds

GENDERS = {"m": "m", "male": "m", "man": "m", "f": "f", "female": "f", "woman": "f"}


class Segment(NamedTuple):
    recording: str
    start: float
    end: float | None  # None: to the recording's end


def listed_files(folder: Path) -> list[Path]:
    """The folder's tables, without hidden files and editors' backups."""
    files = folder.iterdir() if folder.is_dir() else ()
    return sorted(p for p in files if p.is_file() and p.name[0] != "." and not p.name.endswith(("~", ".bak", ".orig")))


def enrolment_kind(condition: str, kinds: Collection[str]) -> str:
    """The file of enroll/ that a condition's name starts with."""
    return max((kind for kind in kinds if condition.startswith(f"{kind}-")), key=len, default=condition.split("-")[0])


class DataDir:
    """A faulty table raises an InputError when it is first read or, given `problems`, is listed there.

    utt2spk says which utterances there are. Other tables may hold more, so removing its line removes an utterance.
    """

    def __init__(
        self, path: Path | str, problems: Problems | None = None, files: Mapping[str, Path] | None = None
    ) -> None:
        """`files` gives the tables that stand under other names."""
        self.path = Path(path)
        self.name = self.path.name
        self.problems = problems
        self.files = files or {}

    def file(self, table: str) -> Path:
        return self.files.get(table) or self.path / table

    def has(self, table: str) -> bool:
        return self.file(table).exists()

    @cached_property
    def speaker(self) -> Table:
        return read_required(self.file("utt2spk"), partial(tables.read_names, names=_OtherNames(self)), self.problems)

    @cached_property
    def utterances(self) -> list[str]:
        return sorted(self.speaker)

    @cached_property
    def gender(self) -> dict[str, str]:
        if not self.has("spk2gender"):
            return dict.fromkeys(self.utterances, "u")
        genders = read_genders(self.file("spk2gender"), set(self.speaker.values()), self.problems)
        return {utterance: genders.get(self.speaker[utterance], "u") for utterance in self.utterances}

    @cached_property
    def handset(self) -> dict[str, str]:
        """It may cover only some utterances."""
        return {utterance: name.lower() for utterance, name in self._optional("utt2handset").items()}

    @cached_property
    def session(self) -> dict[str, str]:
        return self._optional("utt2session")

    @cached_property
    def duration(self) -> dict[str, float]:
        with gathering(self.problems) as found:
            table = read_required(self.file("utt2dur"), tables.read_table, found)
            seconds = {utterance: parse_seconds(text) for utterance, text in table.items()}
            for utterance in table:
                if not seconds[utterance] >= 0:
                    found.add(f"{table.where(utterance)}: '{table[utterance]}' is not a time", f"{table.path} form")
            return {utterance: seconds[utterance] for utterance in self._covered(table, found)}

    @cached_property
    def locations(self) -> Table:
        """wav.scp as it is written."""
        return read_required(self.file("wav.scp"), tables.read_table, self.problems)

    @cached_property
    def segment_lines(self) -> Table:
        return read_required(self.file("segments"), _read_segments, self.problems)

    @cached_property
    def segment(self) -> dict[str, Segment]:
        with gathering(self.problems) as found:
            if not self.has("segments"):
                return {utterance: Segment(utterance, 0.0, None) for utterance in self._covered(self.locations, found)}
            table, segments = self.segment_lines, {}
            for utterance in self._covered(table, found):
                recording, start, end = table[utterance].split()
                if recording in self.locations:
                    segments[utterance] = Segment(recording, float(start), None if float(end) < 0 else float(end))
                else:
                    message = f"{table.where(utterance)}: recording '{recording}' is not in wav.scp"
                    found.add(message, f"{table.path} recording")
        return segments

    @cached_property
    def source(self) -> dict[str, Source]:
        channels: dict[str, str] = {}
        if self.has("reco2channel"):
            with gathering(self.problems) as found:
                table = tables.read_table(self.file("reco2channel"), found, spaced_keys=True)
                channels = _translate(table, SPELLINGS, f"a channel: {CHOICES}", found)
        recordings = sorted({segment.recording for segment in self.segment.values()})
        sources = {recording: source_of(self.locations[recording]) for recording in recordings}
        return {name: Source(location, channels.get(name, channel)) for name, (location, channel) in sources.items()}

    @cached_property
    def enrolments(self) -> dict[str, dict[str, list[str]]]:
        return {path.name: self.read_models(path) for path in self._enrolment_files}

    def read_models(self, path: Path) -> dict[str, list[str]]:
        """{model: its utterances}, from a list such as enroll/1side."""
        with gathering(self.problems) as found:
            table = read_required(path, partial(tables.read_lists, members=self.speaker), found)
            models = {model: table[model].split() for model in sorted(table)}
            for model, utterances in models.items():
                for utterance in utterances:
                    if utterance not in self.speaker:
                        found.add(f"{table.where(model)}: utterance '{utterance}' is not in utt2spk", f"{path} utt")
        return models

    @cached_property
    def conditions(self) -> list[str]:
        return [path.name for path in listed_files(self.path / "trials")]

    def enrolment_kind(self, condition: str) -> str:
        """A condition's first half, found from the names in enroll/, so a step with nothing to do reads no table."""
        return enrolment_kind(condition, [path.name for path in self._enrolment_files])

    def test_kind(self, condition: str) -> str:
        return condition.removeprefix(f"{self.enrolment_kind(condition)}-")

    def trials(self, condition: str) -> tuple[list[str], list[str], Vector]:
        """(models, tests, labels) in the list's order. Labels are int8: 1 target, 0 nontarget, -1 unknown."""
        from srefuse.files.trials import NOT_ENROLLED, Ids, read_trials  # it brings in pyarrow

        if condition not in self.conditions:
            raise unknown(f"condition of {self.path}", condition, self.conditions)
        path, kind = self.path / "trials" / condition, self.enrolment_kind(condition)
        with gathering(self.problems) as found:
            if "-" not in condition:
                found.add(f"{path}: name a trial list <enrolment>-<test>, such as 1side-1side")
            elif kind not in self.enrolments:
                found.add(f"{path} needs the models in {self.path / 'enroll' / kind}, which is missing")
            models = Ids(self.enrolments.get(kind) or None, fault=NOT_ENROLLED)
            return read_trials(path, found, models=models, tests=Ids(self.speaker))

    @cached_property
    def _enrolment_files(self) -> list[Path]:
        return listed_files(self.path / "enroll")

    def _optional(self, name: str) -> dict[str, str]:
        table = tables.read_names(self.file(name), self.problems) if self.has(name) else {}
        return {utterance: table[utterance] for utterance in self.utterances if utterance in table}

    def _covered(self, table: Table, found: Problems) -> Collection[str]:
        """The utterances that the table has. Each other one is a fault."""
        for utterance in self.utterances if table else ():  # an empty table has been reported as such
            if utterance not in table:
                message = f"{self.speaker.where(utterance)}: utterance '{utterance}' is not in {table.path.name}"
                found.add(message, f"{table.path} lacks")
        return [utterance for utterance in self.utterances if utterance in table]


class _OtherNames:
    """The speakers that spk2gender and spk2utt name, which are read only if utt2spk has a name with spaces."""

    def __init__(self, data: DataDir) -> None:
        self.data = data

    @cached_property
    def starts(self) -> set[str]:
        files = [self.data.file(table) for table in ("spk2gender", "spk2utt") if self.data.has(table)]
        rows = [fields for file in files for _, fields in tables.read_rows(file, Problems())]
        return {clean_id(" ".join(fields[:width])) for fields in rows for width in range(1, min(len(fields), 9))}

    def __contains__(self, name: object) -> bool:
        return name in self.starts


def read_required(path: Path, read: Callable[[Path, Problems], Table], problems: Problems | None) -> Table:
    """An empty table is one fault, rather than one for each id that it lacks."""
    with gathering(problems) as found:
        known_faults = len(found)
        table = read(path, found)
        if not table and len(found) == known_faults:
            found.add(f"{path} is empty")
    return table


def _read_segments(path: Path, found: Problems) -> Table:
    """Each value is `recording start end`."""
    table = Table(path)
    for number, fields in tables.read_rows(path, found, 4):
        if len(fields) != 4:
            hint = "; name channels in reco2channel" if len(fields) == 5 else ""
            found.add(f"{path}:{number}: expected 'utterance recording start end'{hint}", f"{path} form")
            continue
        start, end = map(parse_seconds, fields[2:])
        if not (start >= 0 and (end > start or end == -1)):
            message = f"{path}:{number}: '{fields[2]} {fields[3]}' is not a start and a later end, in seconds"
            found.add(message, f"{path} times")
            start, end = 0.0, -1.0  # so that it is not also reported as missing
        table.put(number, clean_id(fields[0]), f"{clean_id(fields[1])} {start} {end}", found)
    return table


def read_genders(path: Path, speakers: set[str], problems: Problems | None = None) -> dict[str, str]:
    """spk2gender, which must have each of `speakers`."""
    with gathering(problems) as found:
        table = read_required(path, partial(tables.read_table, spaced_keys=True), found)
        for speaker in sorted(speakers - table.keys()) if table else ():
            found.add(f"{path} lacks speaker '{speaker}'; give every gender, or remove the file", f"{path} lacks")
        return _translate(table, GENDERS, "a gender: write m or f", found)


def _translate(table: Table, spellings: dict[str, str], expected: str, found: Problems) -> dict[str, str]:
    for key, value in table.items():
        if value.lower() not in spellings:
            found.add(f"{table.where(key)}: '{value}' is not {expected}", f"{table.path} value")
    return {key: spellings[value.lower()] for key, value in table.items() if value.lower() in spellings}
