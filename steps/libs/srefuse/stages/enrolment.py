"""Enrolling each subsystem's speaker models and cohort models."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, cast

import numpy as np

from srefuse.arrays import Vector
from srefuse.backends._subsystem import Subsystem
from srefuse.backends.base import Enrolment
from srefuse.corpus.stamps import digest_of
from srefuse.engine.archives import Archive, shard_writer
from srefuse.engine.artifacts import Artifact
from srefuse.engine.plan import Node
from srefuse.engine.tasks import Task
from srefuse.errors import InputError
from srefuse.files.archive import Entry, read_entry
from srefuse.kinds.base import Side
from srefuse.numerics.batches import batches
from srefuse.numerics.rounding import LONG, pack_model, unpack_model
from srefuse.stages.derived_sets import protocol_artifact, read_protocol
from srefuse.stages.sides import StoredSide, scp_entries, stored_model
from srefuse.stages.user_files import user_files
from srefuse.stages.work import Work

COHORT = "cohort"
SHARD_SIDES = 256
SHARD_SECONDS = 14400

Speakers = dict[tuple[str, str], Enrolment]  # by kind of enrolment and name


@dataclass
class StoredSubsystem:
    """What a job needs to load a subsystem."""

    node: Node
    model_paths: Mapping[str, Path]
    test_kinds: Sequence[str]

    @classmethod
    def of(cls, work: Work, node: Node) -> "StoredSubsystem":
        paths = {name: artifact.path for name, artifact in work.models_of(node).items()}
        return cls(node, paths, list(protocol(work)["test"]))

    def load(self) -> Subsystem:
        models = {name: stored_model(path) for name, path in self.model_paths.items()}
        return Subsystem(self.node.build(), models.get(self.node.name, {}), models, self.test_kinds)


@cache
def protocol(work: Work) -> dict[str, Any]:
    artifact = protocol_artifact(work)
    artifact.require()
    return read_protocol(artifact.path)


def cohort_members(work: Work, node: Node, role: str, kind: str) -> dict[str, list[list[StoredSide]]]:
    """{gender: the sides of each cohort model (role "enroll") or impostor segment ("test")}."""
    members, backend = defaultdict(list), node.build()
    for references in protocol(work)[role][kind]["cohort"]:
        sides = [work.side(*reference) for reference in references]
        if role == "enroll" or backend.is_impostor(sides[0].speaker):
            members[sides[0].gender].append(sides)
    return {gender: groups[: node.settings["cohort_size"]] for gender, groups in members.items()}


def impostor_segments(work: Work, node: Node, gender: str) -> list[list[StoredSide]]:
    """The background sides of one gender that Z-norm scores a model against, for each kind of test."""
    if not node.build().needs_impostor_segments:
        return []
    by_kind = [cohort_members(work, node, "test", kind) for kind in protocol(work)["test"]]
    return [[side for (side,) in _of_gender(members, gender)] for members in by_kind]


def enrolments(work: Work, node: Node, set_name: str, kind: str) -> dict[str, Enrolment]:
    """The speakers to enrol, by their models' names. A cohort model is named <gender>-<number>."""
    if set_name == COHORT:
        members = cohort_members(work, node, "enroll", kind)
        return {
            f"{gender}-{number:04}": Enrolment(sides, gender, sides[0].speaker)
            for gender, groups in members.items()
            for number, sides in enumerate(groups)
        }
    data = work.data(set_name)
    return {
        model: Enrolment([work.side(set_name, name) for name in names], data.gender[names[0]])
        for model, names in data.enrolments[kind].items()
    }


def enrolled(work: Work, node: Node, set_name: str, kind: str) -> Archive:
    """exp/systems/<system>/<set, or cohort>/<enrolment kind>.ark"""

    def make(path: Path) -> Archive:
        inputs: list[Artifact | Path] = [*work.models_of(node).values(), protocol_artifact(work), *user_files(node)]
        for name in work.cohort_sets(node) + ([] if set_name == COHORT else [set_name]):
            inputs += [*work.inputs(node.streams, name), work.data(name).path / "utt2spk"]
            inputs.append(work.data(name).path / "spk2gender")
        if set_name != COHORT:
            inputs.append(work.data(set_name).path / "enroll" / kind)
        code = [node.module, "stages.enrolment"]
        settings = [node.settings | {"compress": node.is_compressed}, kind]
        return Archive(work, path, node.stage, "steps/enroll.py", settings, code, inputs, is_replaceable=False)

    return work.once(work.path / "exp" / "systems" / node.name / set_name / f"{kind}.ark", make)


def read_model(entry: Entry) -> Vector:
    """An enrolled model is stored as a vector, or as a matrix whose one row has the bytes of `pack_model`."""
    stored = read_entry(entry)
    return unpack_model(stored[0].astype(np.uint8)) if stored.ndim == 2 else stored


def cohort_models(scp: Path | None, gender: str) -> list[Vector]:
    """Those of one gender in a cohort's archive. A system with no archive has none."""
    if scp is None:
        return []
    if not (models := [read_model(at) for name, at in scp_entries(scp).items() if name.startswith(f"{gender}-")]):
        raise InputError(f"the cohort has no model of gender '{gender}'")
    return models


def is_imported(node: Node) -> bool:
    return node.kind == "scores"


def has_cohort_models(node: Node) -> bool:
    """Whether the system's normalisation needs a cohort: `Backend.needs_cohort_models`, without its imports."""
    return node.settings["norm"] not in ("none", "z")


def enrolled_archives(work: Work, node: Node) -> dict[tuple[str, str], Archive]:
    """{(set or cohort, kind of enrolment): its archive}, for all that the run's conditions need of a system."""
    lists = [(name, work.data(name).enrolment_kind(c)) for name in work.scored_sets for c in work.conditions(name)]
    if has_cohort_models(node):
        lists += [(COHORT, kind) for _, kind in lists]
    return {} if is_imported(node) else {key: enrolled(work, node, *key) for key in lists}


def enroll_systems(work: Work, nodes: Sequence[Node]) -> None:
    for node in nodes:
        every = enrolled_archives(work, node)
        if not (wanted := [archive for archive in every.values() if archive.is_wanted()]):
            continue
        print(f"  enrolling {node.name}", flush=True)
        # A back end that reads frames gets all kinds of a set's enrolments together, as they share their sides.
        # That holds even if only one is wanted, so that a resumed run finds its shards again.
        name, reads_frames = f"enroll_{node.name}", node.build().reads_frames
        groups: dict[tuple[str, str], dict[str, Archive]] = defaultdict(dict)
        for (set_name, kind), archive in every.items():
            groups[set_name, "" if reads_frames else kind][kind] = archive
        groups = {key: own for key, own in groups.items() if any(archive in wanted for archive in own.values())}
        for archive in wanted:
            archive.require_inputs()
        tasks = {}
        for (set_name, kind), archives in groups.items():
            key = digest_of([archive.fingerprint() for archive in archives.values()])
            scratch = work.store.scratch(f"{name}/{set_name}.{kind}", key)
            tasks[set_name, kind] = _tasks(work, node, scratch, set_name, list(archives))
        work.jobs.run(name, [task for group in tasks.values() for task, _ in group])
        for group, archives in groups.items():
            for kind, archive in archives.items():
                if archive not in wanted:
                    continue
                own = [(task, shares[kind]) for task, shares in tasks[group] if kind in shares]
                seconds = sum(share * task.cpu_seconds for task, share in own)
                archive.join([task.folder / f"{kind}.ark" for task, _ in own], seconds)
        work.store.clear_scratch(name)


def enroll_shard(folder: Path, system: StoredSubsystem, speakers: Speakers, impostors: list[list[StoredSide]]) -> None:
    vectors = dict(zip(speakers, system.load().enroll(list(speakers.values()), impostors), strict=True))
    for kind in {kind for kind, _ in speakers}:
        with shard_writer(folder / f"{kind}.ark") as write:
            for name in (name for own, name in speakers if own == kind):
                model = vectors[kind, name]
                write(name, pack_model(model)[None] if system.node.is_compressed and len(model) > LONG else model)


def _tasks(
    work: Work, node: Node, scratch: Path, set_name: str, kinds: list[str]
) -> list[tuple[Task, dict[str, float]]]:
    """Each task, with each kind's share of its work."""
    system, reads_frames = StoredSubsystem.of(work, node), node.build().reads_frames
    speakers: Speakers = {}
    shared: dict[Side, Side] = {}  # one object for each side, by which a back end sees that it has met it
    for kind in kinds:
        for name, speaker in enrolments(work, node, set_name, kind).items():
            speakers[kind, name] = speaker._replace(sides=[shared.setdefault(side, side) for side in speaker.sides])
    sizes = {key: len(speaker.sides) for key, speaker in speakers.items()}
    if reads_frames:
        sizes = {key: size * protocol(work)["enroll"][key[0]]["seconds"] for key, size in sizes.items()}
        speakers = dict(sorted(speakers.items(), key=lambda item: cast(StoredSide, item[1].sides[0]).speaker))
    tasks: list[tuple[Task, dict[str, float]]] = []
    for gender in sorted({speaker.gender for speaker in speakers.values()}):
        impostors = impostor_segments(work, node, gender)
        keys = [key for key, speaker in speakers.items() if speaker.gender == gender]
        for batch in batches(keys, sizes.__getitem__, SHARD_SECONDS if reads_frames else SHARD_SIDES):
            shares, total = defaultdict[str, float](float), sum(sizes[key] for key in batch)
            for key in batch:
                shares[key[0]] += sizes[key] / total
            arguments = (system, {key: speakers[key] for key in batch}, impostors)
            tasks.append((Task(scratch / str(len(tasks)), enroll_shard, arguments), shares))
    return tasks


def _of_gender(members: Mapping[str, list[list[StoredSide]]], gender: str) -> list[list[StoredSide]]:
    if gender not in members:
        raise InputError(f"the background has no speaker of gender '{gender}' for the cohort")
    return members[gender]
