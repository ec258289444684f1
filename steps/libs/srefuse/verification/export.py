"""Writing the models of a finished run as one movable folder."""

import math
import shutil
import statistics
from collections.abc import Sequence
from pathlib import Path

import msgspec

from srefuse.corpus.stamps import digest_of
from srefuse.engine.artifacts import Artifact
from srefuse.engine.plan import SOURCES, Node
from srefuse.errors import InputError, unknown
from srefuse.files.archive import read_entry
from srefuse.files.atomic import temporary_for
from srefuse.files.models import save_model
from srefuse.fusion.base import LinearCombiner
from srefuse.stages import enrolment, fusers
from srefuse.stages.score_files import trials_of
from srefuse.stages.sides import scp_entries
from srefuse.stages.user_files import is_external
from srefuse.stages.work import Work
from srefuse.verification import layout


def export(work: Work, folder: Path, combiner: str = "primary") -> layout.Description:
    if combiner not in work.config["combiners"]:
        raise unknown("combiner of this run", combiner, work.config["combiners"])
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already, and may hold enrolled speakers: name a new folder")
    temporary = temporary_for(folder.absolute())
    try:
        description = _write(work, temporary, combiner)
        temporary.rename(folder)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
    return description


def _write(work: Work, folder: Path, combiner: str) -> layout.Description:
    conditions = {name: _condition(work, combiner, name) for name in dict.fromkeys(fusers.trained_on(work).values())}
    systems = sorted({system for condition in conditions.values() for system in condition.systems})
    genders = sorted(set(work.data("background").gender.values()))
    streams = ["quality", *fusers.tables_of(work)[combiner].streams] + ["gender"] * (len(genders) > 1)
    nodes, trained = _needed(work, systems + streams)

    files = {layout.model_path(folder, name): work.model(name) for name in trained}
    files |= {layout.fuser_path(folder, name): fusers.fuser_artifact(work, combiner, name) for name in conditions}
    for target, artifact in files.items():
        artifact.require()
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(artifact.path, target)
    used: list[Artifact] = list(files.values())
    for system in systems:
        kinds = {condition.enrolment for condition in conditions.values() if system in condition.systems}
        used += _write_cohorts(work, folder, nodes[system], sorted(kinds), genders)

    dev = work.data("dev")
    tests = {c.test: trials_of(work, "dev", name).test_names.tolist() for name, c in conditions.items()}
    description = layout.Description(
        format_version=layout.FORMAT_VERSION,
        identity=digest_of([artifact.digest for artifact in used] + [node.settings for node in nodes.values()]),
        nodes=nodes,
        systems=systems,
        conditions=conditions,
        enrolment_seconds={
            kind: _typical_speech(work, list(dev.enrolments[kind].values()))
            for kind in dict.fromkeys(condition.enrolment for condition in conditions.values())
        },
        test_seconds={kind: _typical_speech(work, [[name] for name in names]) for kind, names in tests.items()},
        test_kinds=list(enrolment.protocol(work)["test"]),
        genders=genders,
        words=work.config["words"],
    )
    (folder / "model.json").write_bytes(msgspec.json.format(msgspec.json.encode(description)))
    return description


def _condition(work: Work, combiner: str, name: str) -> layout.Condition:
    fuser, kind = fusers.fuser_of(work, combiner, name), work.data("dev").enrolment_kind(name)
    systems = fuser.systems_
    if isinstance(fuser, LinearCombiner):
        has_weight = fuser.class_weights_.any(axis=0) | (fuser.shared_weights_ != 0)
        systems = [system for system, is_used in zip(systems, has_weight, strict=True) if is_used]
    return layout.Condition(kind, name.removeprefix(f"{kind}-"), systems)


def _needed(work: Work, names: Sequence[str]) -> tuple[dict[str, Node], list[str]]:
    """The nodes that new audio passes through, and the models that they use."""
    wanted = set(names)
    for name in wanted - work.plan.keys():
        raise InputError(f"an exported model needs '{name}': add it to side_information and run the recipe again")
    for node in reversed(work.plan.values()):
        if node.name in wanted:
            wanted |= set(node.streams) - SOURCES.keys()
    nodes = {name: node for name, node in work.plan.items() if name in wanted}
    for node in nodes.values():
        outputs = [work.stream(node.name, "dev")] if node.extracts else []
        if enrolment.is_imported(node) or is_external(node) or any(output.is_users() for output in outputs):
            raise InputError(
                f"'{node.name}' comes from your own files, so it cannot be computed for new audio: "
                "export a run, or a --combiner, that does without it"
            )
    return nodes, sorted({name for node in nodes.values() for name in work.models_of(node)})


def _write_cohorts(work: Work, folder: Path, node: Node, kinds: list[str], genders: list[str]) -> list[Artifact]:
    archives = {kind: enrolment.enrolled(work, node, enrolment.COHORT, kind) for kind in kinds}
    archives = archives if enrolment.has_cohort_models(node) else {}
    for gender in genders:
        for kind, archive in archives.items():
            archive.require()
            entries = scp_entries(archive.scp).items()
            models = {name: read_entry(entry) for name, entry in entries if name.startswith(f"{gender}-")}
            save_model(layout.cohort_path(folder, node.name, gender, kind), models)
        segments = enrolment.impostor_segments(work, node, gender)
        for kind, sides in zip(enrolment.protocol(work)["test"], segments, strict=False):
            arrays = {f"{index}/{name}": side[name] for index, side in enumerate(sides) for name in node.streams}
            save_model(layout.impostors_path(folder, node.name, gender, kind), arrays, count=len(sides))
    return list(archives.values())


def _typical_speech(work: Work, groups: Sequence[Sequence[str]]) -> float:
    work.stream("quality", "dev").require()

    def seconds(name: str) -> float:
        quality = work.side("dev", name)["quality"]
        return layout.talking_seconds(work.data("dev").duration[name], math.exp(quality[0])) if len(quality) else 0

    totals = [sum(map(seconds, group)) for group in groups]
    return statistics.median([total for total in totals if total] or [1.0])
