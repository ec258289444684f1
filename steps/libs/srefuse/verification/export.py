"""Writing the models of a finished run as one movable folder."""

import math
import shutil
import statistics
from collections.abc import Sequence
from pathlib import Path

from srefuse.backends._adaptation import impostor_statistics
from srefuse.corpus.stamps import digest_of
from srefuse.engine.artifacts import Artifact
from srefuse.engine.plan import SOURCES, Node
from srefuse.errors import InputError, unknown
from srefuse.stages import enrolment, fusers
from srefuse.stages.fusion_inputs import TrialList
from srefuse.stages.score_files import trials_of
from srefuse.stages.scoring import scores
from srefuse.stages.user_files import is_external
from srefuse.stages.work import Work
from srefuse.verification import layout
from srefuse.verification.stored_sides import save_cohort, save_sides


def export(work: Work, folder: Path, combiner: str = "primary") -> layout.Description:
    if combiner not in work.config["combiners"]:
        raise unknown("combiner of this run", combiner, work.config["combiners"])
    with layout.new_folder(folder) as temporary:
        return _write(work, temporary, combiner)


def _write(work: Work, folder: Path, combiner: str) -> layout.Description:
    conditions = {name: _condition(work, combiner, name) for name in dict.fromkeys(fusers.trained_on(work).values())}
    systems = sorted({system for condition in conditions.values() for system in condition.systems})
    genders = sorted(set(work.data("background").gender.values()))
    streams = ["quality", "familiarity", *(["gender"] if len(genders) > 1 else [])]
    streams += [name for each in conditions for name in fusers.fuser_of(work, combiner, each).side_information_.streams]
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
    layout.write_description(folder, description)
    return description


def _condition(work: Work, combiner: str, name: str) -> layout.Condition:
    fuser, kind = fusers.fuser_of(work, combiner, name), work.data("dev").enrolment_kind(name)
    dev, impostors = TrialList(work, "dev", name), {}
    for system in fuser.weighted_systems_:
        if (artifact := scores(work, work.plan[system], "dev", name)).is_users():
            raise InputError(
                f"'{combiner}' was trained on your own scores in {artifact.path}, so its weights do not fit the scores "
                f"that '{system}' gives new audio: remove that file and run the recipe again, or export another run"
            )
        impostors[system] = impostor_statistics(dev.subsystem(system), dev.labels)
    return layout.Condition(kind, name.removeprefix(f"{kind}-"), list(impostors), impostors)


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
        outputs = [work.stream(node.name, name) for name in work.demand[node.name] if node.extracts and name != "eval"]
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
            models = {str(at): own for at, own in enumerate(enrolment.cohort_models(archive.scp, gender))}
            save_cohort(layout.cohort_path(folder, node.name, gender, kind), models)
        segments = enrolment.impostor_segments(work, node, gender)
        for kind, sides in zip(enrolment.protocol(work)["test"], segments, strict=False):
            save_sides(layout.impostors_path(folder, node.name, gender, kind), sides, node.streams)
    return list(archives.values())


def _typical_speech(work: Work, groups: Sequence[Sequence[str]]) -> float:
    work.stream("quality", "dev").require()

    def seconds(name: str) -> float:
        quality = work.side("dev", name)["quality"]
        return layout.talking_seconds(work.data("dev").duration[name], math.exp(quality[0])) if len(quality) else 0

    totals = [sum(map(seconds, group)) for group in groups]
    return statistics.median([total for total in totals if total] or [1.0])
