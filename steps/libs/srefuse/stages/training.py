"""Training a node's model on the background."""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from srefuse.arrays import Model
from srefuse.engine.plan import Node
from srefuse.engine.tasks import RESULT, Task, save_result
from srefuse.errors import InputError
from srefuse.files.atomic import link_or_copy
from srefuse.files.models import load_model, save_model
from srefuse.files.problems import gathering
from srefuse.files.tables import read_rows
from srefuse.kinds.base import LabelledSide, Models
from srefuse.stages.sides import AUGMENTED, StoredSide, stored_model
from srefuse.stages.work import Work


class Training:
    """What `Kind.train` is given."""

    def __init__(self, work: Work, node: Node) -> None:
        self.work, self.node = work, node
        self.sides: Sequence[LabelledSide] = training_sides(work, node)
        self.models: Models = {name: stored_model(work.model(name).path) for name in node.models}
        self.job_seconds = 0.0
        self._scratch = work.model(node.name).scratch()
        self._rounds = itertools.count()

    def map(self, function: Callable[..., Model], calls: Iterable[Sequence[Any]]) -> Iterator[Model]:
        folder = self._scratch / str(next(self._rounds))
        tasks = [Task(folder / str(index), save_result, (function, *call)) for index, call in enumerate(calls)]
        self.work.jobs.run(f"train_{self.node.name}", tasks)
        self.job_seconds += sum(task.cpu_seconds for task in tasks)
        return (load_model(task.folder / RESULT) for task in tasks)

    def note(self, message: str) -> None:
        print(f"  {self.node.name}: {message}")


def training_sides(work: Work, node: Node) -> list[StoredSide]:
    background = work.data("background")
    chosen = set(background.utterances)
    if share := work.training_share(node):
        with gathering(None) as problems:
            chosen &= {fields[0] for _, fields in read_rows(share, problems)}
    sides = [work.side("background", utterance) for utterance in sorted(chosen)]
    if AUGMENTED in work.training_sets(node):
        recordings = {background.segment[utterance].recording for utterance in chosen}
        copies = work.data(AUGMENTED).segment
        sides += [work.side(AUGMENTED, name) for name, segment in copies.items() if segment.recording in recordings]
    return sides


def train(work: Work, node: Node) -> None:
    """Write exp/models/<node>.npz, if the node's kind trains a model."""
    if not node.trains or not (artifact := work.model(node.name)).is_wanted():
        return
    artifact.require_inputs()
    print(f"  training {node.name}", flush=True)
    start = time.process_time()
    data = Training(work, node)
    try:
        model = node.build().train(data)
    except InputError as error:
        raise InputError(f"{node.name}: {error}") from error
    with artifact.writing(time.process_time() - start + data.job_seconds) as temporary:
        save_model(temporary, model)


@dataclass
class TrainingInOneJob:
    """What a back end's `train` is given. It is quick, so the systems train side by side, each as one job."""

    sides: Sequence[LabelledSide]
    models: Models

    def map(self, function: Callable[..., Model], calls: Iterable[Sequence[Any]]) -> Iterator[Model]:
        return itertools.starmap(function, calls)

    def note(self, message: str) -> None:
        print(message)


def train_back_end(node: Node, sides: Sequence[LabelledSide], model_paths: dict[str, Path]) -> Model:
    models = {name: stored_model(path) for name, path in model_paths.items()}
    try:
        return node.build().train(TrainingInOneJob(sides, models))
    except InputError as error:
        raise InputError(f"{node.name}: {error}") from error


def train_back_ends(work: Work, nodes: Sequence[Node]) -> None:
    tasks = {}
    for node in nodes:
        if node.trains and (artifact := work.model(node.name)).is_wanted():
            artifact.require_inputs()
            arguments = (node, training_sides(work, node), {name: work.model(name).path for name in node.models})
            tasks[node.name] = Task(artifact.scratch() / "0", save_result, (train_back_end, *arguments))
    if tasks:
        print(f"  training {', '.join(tasks)}", flush=True)
        work.jobs.run("train_back_ends", list(tasks.values()))
    for name, task in tasks.items():
        with work.model(name).writing(task.cpu_seconds) as temporary:
            link_or_copy(task.folder / RESULT, temporary)
