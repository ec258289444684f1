"""Enrolled speakers: one file each, which appears whole or not at all."""

import hashlib
import unicodedata
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from srefuse.arrays import Model
from srefuse.errors import InputError, unknown
from srefuse.files.models import load_model_and_header, save_model

SPEAKER_VERSION = 1
MAX_NAME = 200  # characters


class Speaker(NamedTuple):
    name: str
    gender: str  # "u" where the model's corpus had no genders
    seconds: float  # of speech
    kind: str  # of enrolment, whose cohort and calibration suit that much speech
    arrays: Model  # each subsystem's model against each gender, and each side's streams that the combiner reads


def clean_name(name: str) -> str:
    """One spelling, however a keyboard or a file system wrote the accents."""
    cleaned = unicodedata.normalize("NFC", " ".join(name.split()))
    if not 0 < len(cleaned) <= MAX_NAME or any(unicodedata.category(c) in ("Cc", "Cs") for c in cleaned):
        raise InputError(f"a speaker's name is 1 to {MAX_NAME} printable characters, not {name[:MAX_NAME]!r}")
    return cleaned


class SpeakerStore:
    def __init__(self, model_folder: Path, identity: str) -> None:
        self.folder, self.identity = model_folder / "speakers", identity

    def refuse_if_taken(self, name: str) -> None:
        if self._path(name).exists():
            raise InputError(f"'{clean_name(name)}' is enrolled already: use --replace (replace=True), or another name")

    def add(self, speaker: Speaker, replace: bool) -> None:
        header = {key: value for key, value in speaker._asdict().items() if key != "arrays"}
        self.folder.mkdir(exist_ok=True)
        with FileLock(self.folder / ".lock"):
            if not replace:
                self.refuse_if_taken(speaker.name)
            path = self._path(speaker.name)
            save_model(path, speaker.arrays, speaker_version=SPEAKER_VERSION, identity=self.identity, **header)

    def get(self, name: str) -> Speaker:
        speaker = self._read(self._existing(name))
        if speaker.name != clean_name(name):
            raise InputError(f"{self._path(name)} holds '{speaker.name}', not '{name}'")
        return speaker

    def remove(self, name: str) -> None:
        self._existing(name).unlink()

    def all(self) -> list[Speaker]:
        """Without their arrays."""
        speakers = (self._read(path)._replace(arrays={}) for path in self.folder.glob("[!.]*.npz"))
        return sorted(speakers, key=lambda speaker: speaker.name)

    def _existing(self, name: str) -> Path:
        if not self._path(name).exists():
            names = [speaker.name for speaker in self.all()]
            raise (
                unknown("speaker", name, names) if names else InputError(f"no one is enrolled in {self.folder.parent}")
            )
        return self._path(name)

    def _path(self, name: str) -> Path:
        """A hash, so that a name is never a path."""
        return self.folder / f"{hashlib.sha256(clean_name(name).encode()).hexdigest()[:32]}.npz"

    def _read(self, path: Path) -> Speaker:
        arrays, header = load_model_and_header(path)
        if header.get("speaker_version") != SPEAKER_VERSION:
            raise InputError(f"{path} is not a speaker in a format that this srefuse knows")
        if header["identity"] != self.identity:
            raise InputError(f"{path}: '{header['name']}' was enrolled with another model; enrol them again")
        return Speaker(header["name"], header["gender"], header["seconds"], header["kind"], arrays)
