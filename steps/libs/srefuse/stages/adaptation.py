"""Adapting each subsystem to `eval` on the corpus's unlabelled `adapt` set, as `srefuse adapt` does for an export."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from srefuse.arrays import Model
from srefuse.backends import _adaptation as adaptation
from srefuse.backends._subsystem import Subsystem
from srefuse.corpus.layout import ADAPT
from srefuse.engine.archives import Archive
from srefuse.engine.artifacts import Artifact
from srefuse.engine.plan import Node
from srefuse.engine.tasks import RESULT, Task, save_result
from srefuse.errors import InputError
from srefuse.files.atomic import link_or_copy
from srefuse.files.models import load_model
from srefuse.stages.enrolment import (
    COHORT,
    StoredSubsystem,
    cohort_models,
    enrolled,
    has_cohort_models,
    impostor_segments,
    protocol,
)
from srefuse.stages.sides import StoredSide, stored_model
from srefuse.stages.work import Work


@dataclass
class StoredPlace:
    """What a job needs to adapt a subsystem's scores."""

    path: Path
    sides: Sequence[StoredSide]
    cohort_scp: Path | None
    test_kind: str

    @classmethod
    def of(cls, work: Work, node: Node) -> "StoredPlace":
        data = work.data(ADAPT)
        sides = [work.side(ADAPT, name) for name in data.utterances]
        if "gender" in work.plan:  # which is empty for a side with no speech
            sides = [side for side in sides if len(side["gender"])]
        sides = [sides[at] for at in adaptation.sample_of(len(sides))]
        seconds = statistics.median([data.duration[side.utterance] for side in sides] or [1])

        def nearest(role: str, kinds: Sequence[str]) -> str:
            sizes = {kind: protocol(work)[role][kind] for kind in kinds}
            return min(kinds, key=lambda kind: abs(math.log(sizes[kind]["sides"] * sizes[kind]["seconds"] / seconds)))

        cohort = _cohorts(work, node).get(nearest("enroll", _enrolment_kinds(work)))
        return cls(_path(work, node), sides, cohort.scp if cohort else None, nearest("test", [*protocol(work)["test"]]))

    def load(self, subsystem: Subsystem) -> adaptation.Adaptation:
        cohorts = partial(cohort_models, self.cohort_scp)
        return adaptation.Adaptation(subsystem, stored_model(self.path), self.sides, cohorts, self.test_kind)


def place(work: Work, node: Node, dev_scores: Artifact) -> Artifact:
    """exp/systems/<system>/adapt.npz. `dev_scores` show how far apart different voices score."""

    def make(path: Path) -> Artifact:
        streams = [*node.streams, *(["gender"] if "gender" in work.plan else [])]
        inputs: list[Artifact | Path] = [dev_scores, *_cohorts(work, node).values(), *work.inputs(streams, ADAPT)]
        code = [node.module, "stages.adaptation"]
        return Artifact(work, path, node.stage, "steps/score.py", node.settings, code, inputs, load_model)

    return work.once(_path(work, node), make)


def fit_place(work: Work, node: Node, artifact: Artifact, impostor_deviation: float) -> None:
    artifact.require_inputs()
    stored, known = StoredPlace.of(work, node), sorted(set(work.data("background").gender.values()))
    if len(known) > 1 and "gender" not in work.plan:
        raise InputError("the set `adapt` needs detected genders: add gender to side_information")
    genders = [known[int(np.argmax(side["gender"])) if len(known) > 1 else 0] for side in stored.sides]
    impostors = {gender: impostor_segments(work, node, gender) for gender in set(genders)}
    arguments = (_fit, StoredSubsystem.of(work, node), stored, genders, impostors, impostor_deviation)
    task = Task(artifact.scratch() / "0", save_result, arguments)
    work.jobs.run(f"adapt_{node.name}", [task])
    with artifact.writing(task.cpu_seconds) as temporary:
        link_or_copy(task.folder / RESULT, temporary)
    for gender in sorted(set(work.data("eval").gender.values()) - set(adaptation.covered_genders(genders))):
        print(f"  {node.name}: too few voices of `adapt` sound of gender {gender}, so those trials are not adapted")


def _fit(
    system: StoredSubsystem,
    stored: StoredPlace,
    genders: Sequence[str],
    impostors: Mapping[str, list[list[StoredSide]]],
    impostor_deviation: float,
) -> Model:
    try:
        adaptation.require_recordings(len(stored.sides))
        cohorts = partial(cohort_models, stored.cohort_scp)
        model = adaptation.fit_adaptation(
            system.load(), stored.sides, genders, cohorts, impostors.__getitem__, stored.test_kind
        )
        adaptation.require_voices(adaptation.find_voices(model["scores"], impostor_deviation), stored.sides)
    except InputError as error:
        raise InputError(f"the set `adapt`: {error}") from error
    return model


def _path(work: Work, node: Node) -> Path:
    return work.path / "exp" / "systems" / node.name / f"{ADAPT}.npz"


def _enrolment_kinds(work: Work) -> list[str]:
    return sorted({work.data("eval").enrolment_kind(condition) for condition in work.conditions("eval")})


def _cohorts(work: Work, node: Node) -> dict[str, Archive]:
    return {kind: enrolled(work, node, COHORT, kind) for kind in _enrolment_kinds(work) if has_cohort_models(node)}
