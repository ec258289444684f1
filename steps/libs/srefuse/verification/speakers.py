"""Enrolled speakers: one file each, which appears whole or not at all."""

import hashlib
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from srefuse.arrays import Model
from srefuse.errors import InputError, unknown
from srefuse.files.models import load_model_and_header, save_model
from srefuse.numerics.landmarks import Landmarks

SPEAKER_VERSION = 2  # version 1 has no landmarks, and opens as it is
MAX_NAME = 200  # characters


class LostSpeakerError(InputError):
    """A file that is named as an enrolled speaker's cannot be used."""


@dataclass(frozen=True, eq=False)
class Speaker:
    name: str
    gender: str  # "u" where the model's corpus had no genders
    seconds: float  # of speech
    kind: str  # of enrolment, whose cohort and calibration suit that much speech
    # model/<gender>/<system>, and place/<gender>/<system> in an adapted model; stream/<name>, the mean of a stream
    # that the combiner reads; landmarks/<number> of each recording
    arrays: Model = field(repr=False)

    @cached_property
    def landmarks(self) -> list[Landmarks]:
        return [Landmarks(peaks) for name, peaks in self.arrays.items() if name.startswith("landmarks/")]


def clean_name(name: str) -> str:
    """One spelling, however a keyboard or a file system wrote the accents."""
    if not isinstance(name, str):
        raise InputError(f"a speaker's name is a str, not {type(name).__name__}")
    cleaned = unicodedata.normalize("NFC", " ".join(name.split()))
    if not 0 < len(cleaned) <= MAX_NAME or any(unicodedata.category(c) in ("Cc", "Cs") for c in cleaned):
        raise InputError(f"a speaker's name is 1 to {MAX_NAME} printable characters, not {name[:MAX_NAME]!r}")
    return cleaned


class SpeakerStore:
    def __init__(self, model_folder: Path, identity: str) -> None:
        self.folder, self.identity = model_folder / "speakers", identity
        self._changes = 0  # the folder's time may not move between two quick ones

    def refuse_if_taken(self, name: str) -> None:
        if self._path(name).exists():
            raise InputError(f"'{clean_name(name)}' is enrolled already: use --replace (replace=True), or another name")

    def add(self, speaker: Speaker, replace: bool) -> None:
        header = {"name": speaker.name, "gender": speaker.gender, "seconds": speaker.seconds, "kind": speaker.kind}
        self.folder.mkdir(exist_ok=True)
        with FileLock(self.folder / ".lock"):
            if not replace:
                self.refuse_if_taken(speaker.name)
            path = self._path(speaker.name)
            save_model(path, speaker.arrays, speaker_version=SPEAKER_VERSION, identity=self.identity, **header)
        self._changes += 1

    def get(self, name: str) -> Speaker:
        speaker = self._read(self._existing(name))
        if speaker.name != clean_name(name):
            raise InputError(f"{self._path(name)} holds '{speaker.name}', not '{name}'")
        return speaker

    def remove(self, name: str) -> None:
        self._existing(name).unlink()
        self._changes += 1

    def each(self) -> Iterator[Speaker | InputError]:
        """Every file's speaker, or why it cannot be used, so that one foreign file does not hide the others."""
        paths = self.folder.iterdir() if self.folder.exists() else ()  # glob would take a locked folder for empty
        for path in sorted(path for path in paths if path.suffix == ".npz" and not path.name.startswith(".")):
            try:
                speaker = self._read(path)
                if path != self._path(speaker.name):
                    raise InputError(f"{path} is a copy of '{speaker.name}' under another file name")
                yield speaker
            except FileNotFoundError:  # removed meanwhile
                continue
            except (InputError, OSError) as error:
                yield (LostSpeakerError if re.fullmatch("[0-9a-f]{32}", path.stem) else InputError)(str(error))

    def state(self) -> tuple[int, int]:
        """A value that changes when anyone is enrolled or removed."""
        return self._changes, self.folder.stat().st_mtime_ns if self.folder.exists() else 0

    def _existing(self, name: str) -> Path:
        if not self._path(name).exists():
            names = [speaker.name for speaker in self.each() if isinstance(speaker, Speaker)]
            raise (
                unknown("speaker", name, names) if names else InputError(f"no one is enrolled in {self.folder.parent}")
            )
        return self._path(name)

    def _path(self, name: str) -> Path:
        """A hash, so that a name is never a path."""
        return self.folder / f"{hashlib.sha256(clean_name(name).encode()).hexdigest()[:32]}.npz"

    def _read(self, path: Path) -> Speaker:
        arrays, header = load_model_and_header(path)
        if header.get("speaker_version") not in (1, SPEAKER_VERSION):
            raise InputError(f"{path} is not a speaker in a format that this srefuse knows")
        if header["identity"] != self.identity:
            raise InputError(f"{path}: '{header['name']}' was enrolled with another model; enrol them again")
        return Speaker(header["name"], header["gender"], header["seconds"], header["kind"], arrays)
