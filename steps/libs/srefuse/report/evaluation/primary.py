"""NIST's primary costs since 2016: the mean of normalised DCFs at unit costs, with equalised partitions.

docs/evaluation.md says what each definition was checked against.
"""

from functools import reduce
from typing import NamedTuple

import numpy as np

from srefuse.errors import InputError, unknown
from srefuse.files.scores import Trials
from srefuse.numerics.metrics import Costs
from srefuse.report.evaluation.groups import EMPTY, Groups, crossed, key_column
from srefuse.report.evaluation.lists import Track
from srefuse.report.evaluation.sre16 import missing_metadata, with_metadata

PHONE = "phone_num_match"


class Definition(NamedTuple):
    """The cost of one track of an evaluation. The names of columns are those of NIST's keys."""

    priors: tuple[float, ...]
    partitions: tuple[str, ...] = ()
    only: tuple[str, str] | None = None  # a column, and the value in it of the trials that count


SRE16 = Definition((0.01, 0.005), ("num_enroll_segs", PHONE, "gender", "language"))
CMN2 = Definition((0.01, 0.005), ("num_enroll_segs", PHONE, "gender", "source_type"), ("data_source", "cmn2"))
VAST = Definition((0.05,), only=("data_source", "vast"))
MATCHES = ("gender", "source_type_match", "language_match")
PRIMARY = {
    "sre16": [SRE16],
    "sre18": [CMN2, VAST],
    "sre18-cts": [CMN2],
    "sre18-vast": [VAST],
    "sre19-cts": [CMN2],
    "sre19-av": [Definition((0.05,))],
    "sre21": [Definition((0.01, 0.05), (*MATCHES, PHONE), ("num_enroll_segs", "1"))],
    "sre24": [Definition((0.01, 0.005), MATCHES)],
}


def primary_name(text: str) -> str:
    if (name := text.lower().replace("_", "-")) == "sre19":
        raise InputError("SRE19 had two costs: give sre19-cts for telephone speech, or sre19-av for audio from video")
    if name not in PRIMARY:
        raise unknown("primary cost", text, PRIMARY)
    return name


def primary_tracks(name: str, key: Trials) -> list[Track]:
    """The key's trials in each track of an evaluation. Where there are several, the primary cost is their mean."""
    definitions = PRIMARY[name]
    needed = [column for own in definitions for column in (*own.partitions, *(own.only or ())[:1])]
    if missing := [column for column in dict.fromkeys(needed) if key_column(key, column) is None]:
        absent = missing_metadata(key) if name == "sre16" else None
        if name != "sre16" or absent:
            priors = " ".join(f"--p-target {prior}" for prior in definitions[0].priors)
            raise InputError(
                f"{name} needs NIST's key, but {key.path} has no column {', '.join(missing)}"
                + f", and there is no {absent} to work them out from" * bool(absent)
                + f". For the cost of all trials pooled, which is not the official one, give --c-miss 1 {priors}"
            )
        key = with_metadata(key)
    return [_track(name, definition, key) for definition in definitions]


def _track(name: str, definition: Definition, key: Trials) -> Track:
    is_alone, notes, title = len(PRIMARY[name]) == 1, [], ("", "")
    if definition.only:
        column, value = definition.only
        counts = _column(key, column).named(value)
        if not 0 < key.is_target[counts].sum() < counts.sum():
            alone = "" if is_alone else f"; {name}-cts and {name}-vast take one track each"
            raise InputError(f"{key.path}: {name} needs targets and non-targets whose {column} is {value}{alone}")
        if not is_alone:
            title = definition.only
        elif not counts.all():
            notes.append(f"Left out {(~counts).sum():,} trials whose {column} is not {value}.")
        key = key.take(np.flatnonzero(counts))
    if PHONE in definition.partitions:
        phones = _column(key, PHONE)
        if len(odd := np.flatnonzero(~phones.named("Y") & ~phones.named("N"))):
            raise InputError(f"{key.path} line {key.lines[odd[0]]}: {PHONE} must be Y or N")
        if (is_shared := phones.named("Y") & ~key.is_target).any():
            notes.append(f"Left out {is_shared.sum():,} non-target trials from one phone number, as NIST does.")
            key = key.take(np.flatnonzero(~is_shared))
    columns = [_column(key, column) for column in definition.partitions]
    for column, groups in zip(definition.partitions, columns, strict=True):
        if len(groups.names) > 2:  # a stray value would weigh as much as a whole partition
            row = np.argmax(groups.numbers == np.bincount(groups.numbers).argmin())
            values = ", ".join(groups.names[:5])
            raise InputError(f"{key.path} line {key.lines[row]}: {column} has two values in {name}, not {values}")
    return Track(
        key,
        tuple(Costs(1.0, 1.0, prior) for prior in definition.priors),
        equalised=definition.partitions,
        partitions=reduce(crossed, columns).numbers if columns else None,
        title=title,
        notes=tuple(notes),
        targets_only=PHONE * (PHONE in definition.partitions),
    )


def _column(key: Trials, column: str) -> Groups:
    groups = key_column(key, column)
    assert groups is not None
    if EMPTY in groups.names:
        raise InputError(f"{key.path} line {key.lines[groups.named(EMPTY).argmax()]}: {column} is empty")
    return groups
