"""What stage 0 derives from the background: cohort lists, the cuts that they need, and augmented copies."""

import itertools
import json
import statistics
import zlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from srefuse.corpus.stamps import digest_of
from srefuse.engine.artifacts import Artifact
from srefuse.engine.config import Stage, checking
from srefuse.errors import InputError
from srefuse.files.datadir import DataDir, listed_files
from srefuse.files.tables import format_table
from srefuse.kinds.base import Count, Positive, Whole
from srefuse.stages.sides import AUGMENTED, CUT_SUFFIX, CUTS
from srefuse.stages.work import Work

CODE = ["stages.derived_sets"]
CUT_ABOVE = 1.3  # a side this many times too long is cut
MIN_COHORT = 5  # models a gender; with fewer, models of fewer sides fill in
OPTIONAL_TABLES = ("spk2gender", "reco2channel")  # a derived set has those that the background has
SET_TABLES = ("utt2spk", "spk2gender", "utt2dur", "segments", "wav.scp", "reco2channel", "reco2stamp", "utt2handset")


class CohortSettings(msgspec.Struct, frozen=True):
    size: Count


class AugmentSettings(msgspec.Struct, frozen=True):
    speeds: list[Annotated[float, msgspec.Meta(ge=0.5, le=2)]]
    copies: Whole
    sides_per_speaker: Whole
    max_sides: Whole
    max_seconds: Positive


class Length(msgspec.Struct):
    """The typical size of one kind of enrolment or test, and the (set, utterance) of each cohort model's sides."""

    sides: int
    seconds: float
    cohort: list[list[tuple[str, str]]]


class Protocol(msgspec.Struct):
    enroll: dict[str, Length]
    test: dict[str, Length]


class Piece(NamedTuple):
    """An utterance of a derived set."""

    origin: str
    speaker: str
    seconds: float  # taken from the origin's start


def protocol_artifact(work: Work) -> Artifact:
    """exp/protocol.json, which holds a `Protocol`."""

    def make(path: Path) -> Artifact:
        inputs: list[Path] = []
        for data in (work.data(name) for name in ("background", "cohort", "dev", "eval") if work.has_set(name)):
            inputs += [data.path / table for table in SET_TABLES]
            inputs += listed_files(data.path / "enroll") + listed_files(data.path / "trials")
        settings = work.config["cohort"] | {
            "tables": digest_of([item.relative_to(work.tables_root) for item in inputs])
        }
        return Artifact(work, path, Stage.DATA, "steps/make_cohort.py", settings, CODE, inputs, read_protocol)

    return work.once(work.path / "exp" / "protocol.json", make)


def derived_artifacts(work: Work) -> list[Artifact]:
    """All that this module makes for the run."""
    protocol = protocol_artifact(work)
    has_cuts = protocol.is_current() and protocol.path.exists() and _cuts(work)
    return [protocol, *(_cut_tables(work).values() if has_cuts else ()), *_augmented_tables(work).values()]


def read_protocol(path: Path) -> dict[str, Any]:
    try:
        return msgspec.to_builtins(msgspec.json.decode(path.read_bytes(), type=Protocol))
    except msgspec.MsgspecError as error:
        raise InputError(f"{path}: {error}") from error


def make_cohort(work: Work) -> None:
    """Write exp/protocol.json, and the cuts that its cohorts name."""
    for node in work.plan.values():
        work.training_share(node)
    for name in filter(work.has_set, work.scored_sets):
        work.conditions(name)  # these two refuse a mistyped name now, and not after hours of work
    with checking("cohort"):
        msgspec.convert(work.config["cohort"], CohortSettings)
    artifact, tables = protocol_artifact(work), _cut_tables(work)
    if artifact.is_wanted():
        protocol = _protocol(work)
        with artifact.writing() as temporary:
            temporary.write_text(json.dumps(protocol))
    if not (cuts := _cuts(work)):  # Kaldi refuses a data directory with empty tables
        for table in reversed(tables.values()):
            table.remove()
    elif any(table.is_wanted() for table in tables.values()):
        background, pieces = work.data("background"), {}
        for name in cuts:
            origin, _, seconds = name.rpartition(CUT_SUFFIX)
            pieces[name] = Piece(origin, background.speaker[origin], float(seconds))
        _write_tables(tables, _tables(background, pieces))


def _cuts(work: Work) -> set[str]:
    """The names of the cuts in the protocol's cohorts."""
    lengths = [length for role in read_protocol(protocol_artifact(work).path).values() for length in role.values()]
    return {name for length in lengths for sides in length["cohort"] for set_name, name in sides if set_name == CUTS}


def make_augmented(work: Work) -> None:
    """List the copies in data/augmented. Their audio is made from utt2augment whenever it is read."""
    with checking("augment"):
        settings = msgspec.convert(work.config["augment"], AugmentSettings)
    background, tables = work.data("background"), _augmented_tables(work)
    if not any(table.is_wanted() for table in tables.values()):
        return
    pieces, recipes = dict[str, Piece](), dict[str, object]()
    for origin in _round_robin(background, settings.sides_per_speaker)[: settings.max_sides]:
        for speed, copy in itertools.product(settings.speeds, range(settings.copies + 1)):
            if speed != 1 or copy:
                prefix = "" if speed == 1 else f"sp{speed}-"  # a copy at another speed is a new speaker
                name = f"{prefix}{origin}-aug{copy}"
                seconds = min(background.duration[origin], settings.max_seconds)
                pieces[name] = Piece(origin, prefix + background.speaker[origin], seconds)
                recipes[name] = f"{speed} {zlib.crc32(f'{len(pieces)}'.encode()) if copy else '-'}"
    _write_tables(tables, _tables(background, pieces) | {"utt2augment": recipes})


def _protocol(work: Work) -> dict[str, Any]:
    protocol: dict[str, Any] = {"enroll": {}, "test": {}}
    for data in (work.data(name) for name in ("dev", "eval") if work.has_set(name)):
        for condition in data.conditions:
            enrolment, test = data.enrolment_kind(condition), data.test_kind(condition)
            if enrolment not in protocol["enroll"]:
                protocol["enroll"][enrolment] = _length(
                    work, data, list(data.enrolments[enrolment].values()), enrolment
                )
            if test not in protocol["test"]:
                protocol["test"][test] = _length(work, data, [[name] for name in set(data.trials(condition)[1])], None)
    return protocol


def _length(work: Work, data: DataDir, members: Sequence[Sequence[str]], enrolment: str | None) -> dict[str, Any]:
    """The `Length` of these models' or tests' sides, with a cohort to match."""
    sides = statistics.median_low(map(len, members))
    seconds = statistics.median_low(data.duration[name] for member in members for name in member)
    if work.has_set("cohort") and enrolment in work.data("cohort").enrolments:
        cohort = [[["cohort", name] for name in names] for names in work.data("cohort").enrolments[enrolment].values()]
    else:
        background = work.data("background")

        def reference(name: str) -> list[str]:
            is_long = background.duration[name] > CUT_ABOVE * seconds
            return [CUTS, f"{name}{CUT_SUFFIX}{seconds:g}"] if is_long else ["background", name]

        groups = _cohort_groups(background, sides, work.config["cohort"]["size"])
        cohort = [[reference(name) for name in names] for names in groups]
    return {"sides": sides, "seconds": seconds, "cohort": cohort}


def _cohort_groups(background: DataDir, sides: int, size: int) -> Iterator[list[str]]:
    """Each gender's groups of `sides` utterances of a speaker: every speaker's first group, then their second..."""
    for gender in sorted(set(background.gender.values())):
        speakers = _by_speaker(
            background, [name for name in background.utterances if background.gender[name] == gender]
        )
        counts = sorted(map(len, speakers), reverse=True)
        width = min(sides, counts[:MIN_COHORT][-1])
        rounds = range(0, counts[0], width)
        groups = [names[at : at + width] for at in rounds for names in speakers if at + width <= len(names)]
        yield from groups[:size]


def _by_speaker(data: DataDir, utterances: Sequence[str]) -> list[list[str]]:
    """Each speaker's utterances, the speakers with the most speech first."""
    speakers = defaultdict(list)
    for name in utterances:
        speakers[data.speaker[name]].append(name)
    return sorted(speakers.values(), key=lambda names: -sum(data.duration[name] for name in names))


def _round_robin(data: DataDir, rounds: int) -> list[str]:
    audible = [name for name in data.utterances if data.duration[name] >= 0.01]  # an empty side has no segment to copy
    speakers = [names[:rounds] for names in _by_speaker(data, audible)]
    return [name for names in itertools.zip_longest(*speakers) for name in names if name]


def _tables(background: DataDir, pieces: dict[str, Piece]) -> dict[str, dict[str, object]]:
    tables: dict[str, dict[str, object]] = defaultdict(dict)
    for name, (origin, speaker, seconds) in sorted(pieces.items()):
        recording, start, _ = background.segment[origin]
        tables["utt2spk"][name], tables["utt2dur"][name] = speaker, seconds
        tables["spk2utt"][speaker] = f"{tables['spk2utt'].get(speaker, '')} {name}".lstrip()
        tables["spk2gender"][speaker] = background.gender[origin]
        tables["segments"][name] = f"{recording} {start} {start + seconds:.4f}"
        tables["wav.scp"][recording] = background.locations[recording]
        if channel := background.source[recording].channel:
            tables["reco2channel"][recording] = channel
    return tables


def _cut_tables(work: Work) -> dict[str, Artifact]:
    return _set_artifacts(work, CUTS, "steps/make_cohort.py", None, [protocol_artifact(work)])


def _augmented_tables(work: Work) -> dict[str, Artifact]:
    if not any(node.augmented for node in work.plan.values()):
        return {}
    return _set_artifacts(work, AUGMENTED, "steps/augment.py", {"augment": work.config["augment"]}, [], "utt2augment")


def _set_artifacts(
    work: Work, set_name: str, step: str, settings: Any, inputs: Sequence[Artifact | Path], *extra: str
) -> dict[str, Artifact]:
    """The tables of a derived set. utt2spk comes last, as a set counts as present once it has that one."""
    background = work.data("background")
    optional = filter(background.has, OPTIONAL_TABLES)
    inputs = [*inputs, *(background.path / table for table in SET_TABLES)]

    def make(path: Path) -> Artifact:
        return Artifact(work, path, Stage.DATA, step, settings, CODE, inputs, is_replaceable=False)

    names = ["wav.scp", "segments", "utt2dur", "spk2utt", *optional, *extra, "utt2spk"]
    return {name: work.once(work.path / "data" / set_name / name, make) for name in names}


def _write_tables(artifacts: dict[str, Artifact], tables: dict[str, dict[str, object]]) -> None:
    for name in set(OPTIONAL_TABLES) - artifacts.keys():
        replace(artifacts["utt2spk"], path=artifacts["utt2spk"].path.with_name(name)).remove()
    for name, artifact in artifacts.items():
        if artifact.is_wanted():
            with artifact.writing() as temporary:
                temporary.write_text(format_table(tables.get(name, {})), encoding="utf-8")
