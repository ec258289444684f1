"""A work folder's trial lists and score files, as arrays in the lists' order."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np

from srefuse.arrays import Array, Vector
from srefuse.engine.artifacts import Artifact
from srefuse.stages.work import Work


@dataclass
class Trials:
    path: Path
    model_names: Array  # sorted
    test_names: Array  # sorted
    models: Vector  # of each trial, as an index of model_names
    tests: Vector
    labels: Vector  # 1 target, 0 nontarget, -1 unknown

    @cached_property
    def line_format(self) -> str:
        pairs = zip(self.model_names[self.models].tolist(), self.test_names[self.tests].tolist(), strict=True)
        return "".join([f"{model} {test}\0" for model, test in pairs]).replace("%", "%%").replace("\0", " %.6f\n")


@cache
def trials_of(work: Work, set_name: str, condition: str) -> Trials:
    data = work.data(set_name)
    models, tests, labels = data.trials(condition)
    (model_names, model_indices), (test_names, test_indices) = _encoded(models), _encoded(tests)
    return Trials(data.path / "trials" / condition, model_names, test_names, model_indices, test_indices, labels)


def write_scores(artifact: Artifact, trials: Trials, scores: Vector, cpu_seconds: float = 0.0) -> None:
    with artifact.writing(cpu_seconds) as temporary:
        temporary.write_text(trials.line_format % tuple(scores.tolist()), encoding="utf-8")


def holds(artifact: Artifact, trials: Trials, scores: Vector) -> bool:
    """Whether the file is what `write_scores` would write."""
    return artifact.path.read_text(encoding="utf-8") == trials.line_format % tuple(scores.tolist())


def import_scores(path: Path, trials: Trials) -> Vector:
    """The scores of a file in any layout and order that `srefuse evaluate` reads."""
    from srefuse.files.scores import join_scores

    return join_scores(_key(trials.path), [path])[:, 0]


def check_scores(work: Work, set_name: str, condition: str) -> Callable[[Path], object]:
    """The `check` of a score artifact: a user's file must score every trial of the list."""
    return lambda path: import_scores(path, trials_of(work, set_name, condition))


@cache
def _key(path: Path) -> Any:
    from srefuse.files.scores import read_trial_list

    return read_trial_list(path)


def _encoded(names: list[str]) -> tuple[Array, Vector]:
    distinct = sorted(set(names))
    position = {name: index for index, name in enumerate(distinct)}
    return np.array(distinct), np.fromiter(map(position.__getitem__, names), np.int64, len(names))
