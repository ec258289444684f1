"""The exported model folder.

model.json                                the Description below
models/<node>.npz                         trained models
fusers/<condition>.npz                    the combiner, with its calibration
cohorts/<system>/<gender>.<kind>.npz      cohort models for a kind of enrolment
impostors/<system>/<gender>.<kind>.npz    the streams of impostor segments for a kind of test
speakers/<hash of the name>.npz           enrolled speakers
"""

from pathlib import Path
from typing import Any

import msgspec

from srefuse.engine.plan import Node
from srefuse.errors import InputError

FORMAT_VERSION = 1


class Condition(msgspec.Struct):
    enrolment: str
    test: str
    systems: list[str]  # those that the combiner gives any weight here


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


def talking_seconds(duration: float, speech: float) -> float:
    """The amount that picks a condition: speech with its pauses, so that noise does not make a side seem short."""
    return min(duration, 2 * speech)


def read_description(folder: Path) -> Description:
    path = folder / "model.json"
    if not path.is_file():
        raise InputError(f"{folder} is not an exported model: it has no model.json. `srefuse export` makes one")
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=dict)
        if stored.get("format_version", 0) > FORMAT_VERSION:
            raise InputError(f"{folder} has format version {stored['format_version']}: upgrade srefuse to open it")
        for node in stored.get("nodes", {}).values():
            if "module" in node:  # as 0.1.0 and 0.2.0 wrote it
                node["kind"] = node.pop("module").rpartition(".")[2]
        return msgspec.convert(stored, Description)
    except (msgspec.MsgspecError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged: {error}") from error


def model_path(folder: Path, node: str) -> Path:
    return folder / "models" / f"{node}.npz"


def fuser_path(folder: Path, condition: str) -> Path:
    return folder / "fusers" / f"{condition}.npz"


def cohort_path(folder: Path, system: str, gender: str, kind: str) -> Path:
    return folder / "cohorts" / system / f"{gender}.{kind}.npz"


def impostors_path(folder: Path, system: str, gender: str, kind: str) -> Path:
    return folder / "impostors" / system / f"{gender}.{kind}.npz"
