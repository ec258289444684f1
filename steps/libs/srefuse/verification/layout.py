"""The exported model folder.

model.json                                the Description below
models/<node>.npz                         trained models
fusers/<condition>.npz                    the combiner, with its calibration
cohorts/<system>/<gender>.<kind>.npz      cohort models for a kind of enrolment
impostors/<system>/<gender>.<kind>.npz    the streams of impostor segments for a kind of test
place/                                    what `srefuse adapt` learnt, if it made the folder
speakers/<hash of the name>.npz           enrolled speakers
"""

import math
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from srefuse.engine.plan import Node
from srefuse.errors import InputError
from srefuse.files.atomic import temporary_for
from srefuse.verification.migration import from_version_1

FORMAT_VERSION = 3
PLACE = "place"
TRAINED = ("models", "fusers", "cohorts", "impostors")  # the folders that an export writes


class Condition(msgspec.Struct):
    enrolment: str
    test: str
    systems: list[str]  # those that the combiner gives any weight here
    impostors: dict[str, tuple[float, float]]  # the mean and deviation of each system's non-target scores on dev


class Place(msgspec.Struct):
    """The recordings that a model was adapted on."""

    recordings: int
    voices: int
    enrolment: str  # the kinds that one of them is nearest to
    test: str
    genders: list[str]  # of which there were enough
    is_foreign: bool = False  # whether most of them are clearly unlike the training audio
    scale: float = 1.0  # a calibration of the ratios, if the recordings had labels
    offset: float = 0.0


class Description(msgspec.Struct):
    format_version: int
    identity: str  # a speaker is valid only with the models that enrolled them
    nodes: dict[str, Node]  # in dependency order
    systems: list[str]
    conditions: dict[str, Condition]
    enrolment_seconds: dict[str, float]  # the typical `talking_seconds` of each kind
    test_seconds: dict[str, float]
    test_kinds: list[str]  # in the order of an enrolled speaker's impostor statistics
    genders: list[str]
    words: dict[str, Any]  # the recogniser's settings
    place: Place | None = None

    def __post_init__(self) -> None:
        conditions = self.conditions.values()
        if not (
            self.genders
            and conditions
            and {system for each in conditions for system in each.systems} <= {*self.systems} <= self.nodes.keys()
            and all(each.enrolment in self.enrolment_seconds and each.test in self.test_seconds for each in conditions)
        ):
            raise ValueError("its genders, conditions, systems and nodes do not fit together")

    def offered(self, enrolment: str) -> dict[str, Condition]:
        """The conditions of a kind of enrolment."""
        return {name: found for name, found in self.conditions.items() if found.enrolment == enrolment}


def talking_seconds(duration: float, speech: float) -> float:
    """The amount that picks a condition: speech with its pauses, so that noise does not make a side seem short."""
    return min(duration, 2 * speech)


def nearest(typical: Mapping[str, float], seconds: float) -> str:
    return min(typical, key=lambda name: abs(math.log(typical[name] / seconds)))


def read_description(folder: Path) -> Description:
    path = folder / "model.json"
    if not path.is_file():
        raise InputError(f"{folder} is not an exported model: it has no model.json. `srefuse export` makes one")
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=dict)
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(f"{folder} has format version {stored['format_version']}: upgrade srefuse to open it")
        return msgspec.convert(from_version_1(stored) if stored["format_version"] == 1 else stored, Description)
    except (msgspec.MsgspecError, TypeError, AttributeError, KeyError) as error:
        raise InputError(f"{path} is damaged: {error}") from error


def write_description(folder: Path, description: Description) -> None:
    current = msgspec.structs.replace(description, format_version=FORMAT_VERSION)
    (folder / "model.json").write_bytes(msgspec.json.format(msgspec.json.encode(current)))


def require_writable(path: Path) -> None:
    """Fail before the work whose result could not be written. Missing folders will be made."""
    above = next(folder for folder in path.absolute().parents if folder.exists())
    if not above.is_dir():
        raise InputError(f"cannot write {path}: {above} is not a folder")
    if not os.access(above, os.W_OK | os.X_OK):
        raise InputError(f"cannot write {path}: {above} is read-only")


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder, which becomes `folder` if the block succeeds."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already, and may hold enrolled speakers: name a new folder")
    if (folder := folder.resolve()) == Path.cwd() or folder.is_mount():
        raise InputError(f"{folder} is in use, and cannot be replaced by the model: name a new folder in it")
    require_writable(folder)
    temporary = temporary_for(folder)
    try:
        yield temporary
        temporary.rename(folder)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)


def model_path(folder: Path, node: str) -> Path:
    return folder / "models" / f"{node}.npz"


def fuser_path(folder: Path, condition: str) -> Path:
    return folder / "fusers" / f"{condition}.npz"


def cohort_path(folder: Path, system: str, gender: str, kind: str) -> Path:
    return folder / "cohorts" / system / f"{gender}.{kind}.npz"


def impostors_path(folder: Path, system: str, gender: str, kind: str) -> Path:
    return folder / "impostors" / system / f"{gender}.{kind}.npz"


def place_path(folder: Path, name: str) -> Path:
    """`name` is sides, familiarity or systems/<system>."""
    return folder / PLACE / f"{name}.npz"
