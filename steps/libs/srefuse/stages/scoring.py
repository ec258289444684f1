"""Scoring the trial lists: exp/scores/<system>/<set>/<condition>."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from srefuse.arrays import Array, Model, Vector
from srefuse.backends._adaptation import impostor_statistics
from srefuse.backends._subsystem import Bank
from srefuse.corpus.stamps import digest_of
from srefuse.engine.artifacts import Artifact
from srefuse.engine.plan import Node
from srefuse.engine.tasks import RESULT, Task, save_result
from srefuse.errors import InputError
from srefuse.files.models import load_model
from srefuse.stages.adaptation import StoredPlace, fit_place, place
from srefuse.stages.enrolment import (
    COHORT,
    StoredSubsystem,
    cohort_models,
    enrolled,
    has_cohort_models,
    is_imported,
    protocol,
    read_model,
)
from srefuse.stages.score_files import Trials, check_scores, holds, import_scores, trials_of, write_scores
from srefuse.stages.sides import StoredSide, scp_entries
from srefuse.stages.user_files import user_files
from srefuse.stages.work import Work

SHARD_TESTS = 512
SHARD_SECONDS = 7200


class Part(NamedTuple):
    """The trials of one condition that fall in one shard."""

    models_scp: Path
    cohort_scp: Path | None
    models: list[str]
    rows: Vector  # of each trial, in `models`
    columns: Vector  # of each trial, in the shard's tests
    impostors: tuple[float, float] = (0.0, 1.0)  # the mean and deviation that adapted scores are brought to


def scores(work: Work, node: Node, set_name: str, condition: str) -> Artifact:
    def make(path: Path) -> Artifact:
        folder = work.data(set_name).path
        inputs: list[Artifact | Path] = [folder / "trials" / condition]
        if is_imported(node):
            inputs.append(_imported_file(node, set_name, condition))
        else:
            kind = work.data(set_name).enrolment_kind(condition)
            inputs.append(enrolled(work, node, set_name, kind))
            if has_cohort_models(node):
                inputs.append(enrolled(work, node, COHORT, kind))
            inputs += [*work.models_of(node).values(), *work.inputs(node.streams, set_name), *user_files(node)]
            # A model's gender picks its cohort, even where the enrolled model is the same for either.
            inputs += [folder / "utt2spk", folder / "spk2gender", folder / "enroll" / kind]
            if work.adapts(set_name):
                inputs += [_place(work, node), _dev_scores(work, node, condition)]
        code = [node.module, "stages.scoring", "stages.score_files", "backends._subsystem"]
        check = check_scores(work, set_name, condition)
        return Artifact(work, path, node.stage, "steps/score.py", node.settings, code, inputs, check)

    return work.once(work.path / "exp" / "scores" / node.name / set_name / condition, make)


def score_systems(work: Work, nodes: Sequence[Node]) -> None:
    # An adapted eval rests on dev's scores. Otherwise the two sets share their jobs.
    rounds = [[name] for name in sorted(work.scored_sets)] if work.adapts("eval") else [work.scored_sets]
    for node, set_names in product(nodes, rounds):
        lists = [(name, condition) for name in set_names for condition in work.conditions(name)]
        artifacts = {key: scores(work, node, *key) for key in lists}
        if not (wanted := [key for key, artifact in artifacts.items() if artifact.is_wanted()]):
            continue
        is_adapted = any(map(work.adapts, set_names))
        print(f"  scoring {node.name}{', adapted' if is_adapted and not is_imported(node) else ''}", flush=True)
        if is_imported(node):
            if is_adapted:
                print(f"  {node.name} is read from your files, so the set `adapt` cannot adapt it")
            for key in wanted:
                trials = trials_of(work, *key)
                write_scores(artifacts[key], trials, import_scores(_imported_file(node, *key), trials))
            continue
        if is_adapted and (artifact := _place(work, node)).is_wanted():
            fit_place(work, node, artifact, _dev_impostors(work, node, work.conditions("eval")[0])[1])
        _score(work, node, artifacts, wanted)


def score_shard(
    system: StoredSubsystem,
    tests: list[StoredSide],
    gender: str,
    kind: str,
    parts: list[Part],
    local: StoredPlace | None,
) -> Model:
    groups = []
    for part in parts:
        entries = scp_entries(part.models_scp)
        groups.append(([read_model(entries[model]) for model in part.models], cohort_models(part.cohort_scp, gender)))
    bank = Bank(subsystem := system.load(), groups, gender)
    values = [matrix[part.rows, part.columns] for matrix, part in zip(bank.score(tests, kind), parts, strict=True)]
    if local and gender in (adaptation := local.load(subsystem)).genders:
        of_tests = adaptation.of_tests(tests, kind)
        for at, (part, of_speakers) in enumerate(zip(parts, adaptation.of_speakers(bank), strict=True)):
            values[at] = adaptation.apply(values[at], of_speakers[part.rows], of_tests[part.columns], part.impostors)
    return {str(index): own for index, own in enumerate(values)}


def _score(work: Work, node: Node, artifacts: dict[tuple[str, str], Artifact], wanted: list[tuple[str, str]]) -> None:
    """Conditions that share their tests are scored together, so that each test is read and aligned once.

    That holds even if only one is wanted, so a resumed run has the same shards, and the same rounding.
    """
    together = defaultdict(list)
    for set_name, condition in artifacts:
        together[set_name, work.data(set_name).test_kind(condition)].append(condition)

    name, plans = f"score_{node.name}", {}
    for (set_name, kind), conditions in together.items():
        if not any((set_name, condition) in wanted for condition in conditions):
            continue
        for condition in conditions:
            artifacts[set_name, condition].require_inputs()
        system = StoredSubsystem.of(work, node)
        key = digest_of([artifacts[set_name, condition].fingerprint() for condition in conditions])
        scratch = work.store.scratch(f"{name}/{set_name}.{kind}", key)
        seconds = protocol(work)["test"][kind]["seconds"]
        size = max(int(SHARD_SECONDS / seconds), 1) if node.build().reads_frames else SHARD_TESTS
        tasks, places = list[Task](), []
        local = StoredPlace.of(work, node) if work.adapts(set_name) else None
        impostors = [_dev_impostors(work, node, condition) for condition in conditions if local]
        for gender, tests, selections in _shards(work, set_name, tuple(conditions), size):
            parts = [_part(work, node, set_name, c, s, tests) for c, s in zip(conditions, selections, strict=True)]
            if local:
                parts = [part._replace(impostors=own) for part, own in zip(parts, impostors, strict=True)]
            sides = [work.side(set_name, test) for test in tests]
            tasks.append(
                Task(scratch / str(len(tasks)), save_result, (score_shard, system, sides, gender, kind, parts, local))
            )
            places.append(selections)
        plans[set_name, kind] = tasks, places
    work.jobs.run(name, [task for tasks, _ in plans.values() for task in tasks])

    for (set_name, kind), (tasks, places) in plans.items():
        results = [load_model(task.folder / RESULT) for task in tasks]
        conditions = together[set_name, kind]
        for index, condition in enumerate(conditions):
            artifact, trials = artifacts[set_name, condition], trials_of(work, set_name, condition)
            values = np.empty(len(trials.labels))
            for result, selections in zip(results, places, strict=True):
                values[selections[index]] = result[str(index)]
            seconds = sum(task.cpu_seconds for task in tasks) / len(conditions)
            # A condition's last digit depends on those scored with it, so it follows them, as in a fresh run.
            if (set_name, condition) in wanted or not (artifact.is_foreign or holds(artifact, trials, values)):
                write_scores(artifact, trials, values, seconds)
    work.store.clear_scratch(name)


@cache
def _shards(work: Work, set_name: str, conditions: tuple[str, ...], size: int) -> list[tuple[str, Array, list[Vector]]]:
    """(the models' gender, sorted tests, the indices of each condition's trials) of each shard."""
    data = work.data(set_name)
    lists: list[tuple[Trials, Array]] = []
    for condition in conditions:
        trials, members = trials_of(work, set_name, condition), data.enrolments[data.enrolment_kind(condition)]
        lists.append((trials, np.array([data.gender[members[m][0]] for m in trials.model_names])[trials.models]))
    shards = []
    for gender in sorted({str(gender) for _, genders in lists for gender in np.unique(genders)}):
        chosen = [np.flatnonzero(genders == gender) for _, genders in lists]
        tests = np.unique(
            np.concatenate([t.test_names[np.unique(t.tests[c])] for (t, _), c in zip(lists, chosen, strict=True)])
        )
        count = -(-len(tests) // size)
        pieces = np.array_split(tests, count)
        shard_of_test = np.repeat(np.arange(count), [len(piece) for piece in pieces])
        selections = []
        for (trials, _), indices in zip(lists, chosen, strict=True):
            shard = shard_of_test[np.searchsorted(tests, trials.test_names)[trials.tests[indices]]]
            order = np.argsort(shard, kind="stable")
            selections.append(np.split(indices[order], np.searchsorted(shard[order], np.arange(1, count))))
        shards += [(gender, piece, [selection[n] for selection in selections]) for n, piece in enumerate(pieces)]
    return shards


def _part(work: Work, node: Node, set_name: str, condition: str, selection: Vector, tests: Array) -> Part:
    trials, kind = trials_of(work, set_name, condition), work.data(set_name).enrolment_kind(condition)
    models, rows = np.unique(trials.models[selection], return_inverse=True)
    columns = np.searchsorted(tests, trials.test_names)[trials.tests[selection]]
    cohort = enrolled(work, node, COHORT, kind).scp if has_cohort_models(node) else None
    return Part(enrolled(work, node, set_name, kind).scp, cohort, trials.model_names[models].tolist(), rows, columns)


def _imported_file(node: Node, set_name: str, condition: str) -> Path:
    return Path(node.settings["path"].replace("{set}", set_name).replace("{condition}", condition)).absolute()


def _dev_scores(work: Work, node: Node, condition: str) -> Artifact:
    """The scores of dev whose impostors an adapted condition of eval is made to match."""
    if "dev" not in work.scored_sets:
        raise InputError('the set `adapt` brings eval to the scale of dev: add "dev" to sets')
    own = work.conditions("dev")
    return scores(work, node, "dev", condition if condition in own else own[0])


def _dev_impostors(work: Work, node: Node, condition: str) -> tuple[float, float]:
    (artifact := _dev_scores(work, node, condition)).require()
    trials = trials_of(work, "dev", artifact.path.name)
    if not (trials.labels == 0).any():
        raise InputError(f"the set `adapt` needs trials labelled nontarget in dev's {artifact.path.name}")
    return impostor_statistics(import_scores(artifact.path, trials), trials.labels)


def _place(work: Work, node: Node) -> Artifact:
    return place(work, node, _dev_scores(work, node, work.conditions("eval")[0]))
