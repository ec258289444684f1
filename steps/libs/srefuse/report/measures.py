"""What the report needs of one system on one trial list. It is kept, so a change to one system costs only its share.

A list is measured whole and in each of its parts: the corpus's trial subsets, and the half of `dev` that tunes.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from srefuse.arrays import Mask, Matrix, Model, Vector
from srefuse.corpus.stamps import digest_of
from srefuse.engine.artifacts import Artifact
from srefuse.engine.config import Stage
from srefuse.engine.tasks import Task
from srefuse.files.atomic import link_or_copy
from srefuse.files.datadir import listed_files
from srefuse.files.models import load_model, save_model
from srefuse.files.problems import gathering
from srefuse.files.tables import read_rows
from srefuse.fusion.base import LinearCombiner
from srefuse.fusion.classes import likeliest_class
from srefuse.numerics.metrics import Costs, Metrics, eer, error_rates, evaluate, roc
from srefuse.report.curves import bayes_errors, det_corners
from srefuse.report.settings import report_settings
from srefuse.stages.fusers import (
    calibration_artifact,
    calibration_of,
    fuser_artifact,
    fuser_of,
    score_artifact,
    tables_of,
    trained_on,
)
from srefuse.stages.fusion_inputs import TrialList
from srefuse.stages.score_files import trials_of
from srefuse.stages.work import Work

if TYPE_CHECKING:
    from srefuse.numerics.bootstrap import SpeakerBootstrap

STAGE, STEP = Stage.REPORT, "steps/report.py"
WHOLE, TUNING_HALF = "all", "tuning half"
DRAWN = ("eer", "min_dcf", "act_dcf", "misses_percent", "false_alarms_percent")  # the last two at the minimum DCF
LOG_ODDS = np.linspace(-6, 2, 33)  # of a target, at which calibration is tested
DET_CORNERS = 150
CLASS_METHODS = ("class_dependent", "class_logistic")  # they have a shared combiner to compare their classes with

work_at = cache(Work)  # for jobs, which are given only its path


class Measured(NamedTuple):
    metrics: Vector  # as in Metrics
    values: Vector  # of DRAWN
    draws: Matrix  # (DRAWN, bootstrap draws); all systems meet the same draws
    decisions: Matrix  # packed bits: which trials are accepted at the minimum DCF, and which are targets
    det: Matrix  # (false alarms and misses, corners)
    points: Matrix  # the same at the minimum DCF and at the actual decisions
    bayes: Matrix  # (actual and minimum DCF, LOG_ODDS)
    classes: Matrix  # a row a class, then one for all: non-targets, targets, EER without classes, EER with them


def system_names(work: Work) -> list[str]:
    return [*work.config["combiners"], *work.config["subsystems"]]


def trial_lists(work: Work) -> list[tuple[str, str]]:
    return [(set_name, condition) for set_name in work.scored_sets for condition in work.conditions(set_name)]


@cache
def subset_files(work: Work, set_name: str, condition: str) -> list[Path]:
    data = work.data(set_name)
    longer = tuple(f"{name}." for name in data.conditions if name.startswith(f"{condition}."))
    files = listed_files(data.path / "trial_subsets")
    return [path for path in files if path.name.startswith(f"{condition}.") and not path.name.startswith(longer)]


@cache
def protocol_files(work: Work, set_name: str, condition: str) -> list[Path]:
    """The files that say which trials a list has, and whose they are."""
    folder, kind = work.data(set_name).path, work.data(set_name).enrolment_kind(condition)
    lists = [folder / "trials" / condition, folder / "enroll" / kind, folder / "utt2spk"]
    return lists + subset_files(work, set_name, condition)


def results_of_stage_9(work: Work, name: str, set_name: str, condition: str) -> list[Artifact]:
    """A system's scores, and what calibrates them."""
    calibration = fuser_artifact if name in tables_of(work) else calibration_artifact
    return [score_artifact(work, name, set_name, condition), calibration(work, name, trained_on(work)[condition])]


def users_files(work: Work) -> list[str]:
    """The files that the scores rest on and that the recipe did not write, by their names in the work folder."""
    places = [(name, *place) for name in system_names(work) for place in trial_lists(work)]
    needed = {older for place in places for own in results_of_stage_9(work, *place) for older in (own, *own.ancestors)}
    return sorted(artifact.name for artifact in needed if artifact.is_foreign)


def measures_artifact(work: Work, name: str, set_name: str, condition: str) -> Artifact:
    def make(path: Path) -> Artifact:
        made = results_of_stage_9(work, name, set_name, condition)
        inputs = [
            *made,
            *protocol_files(work, set_name, condition),
            *(made[0].inputs if _has_classes(work, name) else ()),
        ]
        subsets = [file.name for file in subset_files(work, set_name, condition)]
        settings = [*precision(work), subsets, _is_split(work, name, set_name)]
        code = ["report.measures", "stages.fusion_inputs"]
        return Artifact(work, path, STAGE, STEP, settings, code, inputs, is_replaceable=False)

    return work.once(work.path / "exp" / "measures" / name / set_name / f"{condition}.npz", make)


@cache
def precision(work: Work) -> tuple[Costs, int]:
    """The operating point, and the number of bootstrap draws."""
    settings = report_settings(work.config)
    return settings.costs, settings.draws


def measure(work: Work) -> None:
    """Bring every system's measures up to date, with one task a list."""
    pending = []
    for set_name, condition in trial_lists(work):
        artifacts = {name: measures_artifact(work, name, set_name, condition) for name in system_names(work)}
        if wanted := {name: artifact for name, artifact in artifacts.items() if artifact.is_wanted()}:
            key = digest_of({name: artifact.fingerprint() for name, artifact in wanted.items()})
            folder = work.store.scratch(f"measure/{set_name}.{condition}", key)
            pending.append((Task(folder, measure_list, (work.path, set_name, condition, list(wanted))), wanted))
    work.jobs.run("measure", [task for task, _ in pending])
    for task, wanted in pending:
        for name, artifact in wanted.items():
            with artifact.writing(task.cpu_seconds / len(wanted)) as temporary:
                link_or_copy(task.folder / f"{name}.npz", temporary)
    work.store.clear_scratch("measure")


def read_measures(work: Work, name: str, set_name: str, condition: str) -> dict[str, Measured]:
    """A system's measures on each part of a list. A part that lacks targets or non-targets has none."""
    artifact = measures_artifact(work, name, set_name, condition)
    artifact.require()
    arrays = load_model(artifact.path)
    parts = dict.fromkeys(key.rpartition(".")[0] for key in arrays)
    return {part: Measured(*(arrays[f"{part}.{field}"] for field in Measured._fields)) for part in parts}


def metrics_of(measured: Measured) -> Metrics:
    targets, nontargets, *figures = measured.metrics.tolist()
    return Metrics(int(targets), int(nontargets), *figures)


def measure_list(folder: Path, work_path: Path, set_name: str, condition: str, names: Sequence[str]) -> None:
    from srefuse.numerics.bootstrap import SpeakerBootstrap  # numba is slow to import

    work = work_at(work_path)
    trials, (costs, draws) = TrialList(work, set_name, condition), precision(work)
    parts = {
        part: (rows, SpeakerBootstrap(trials.speakers[rows], trials.labels[rows], draws))
        for part, rows in _parts(trials, any(_is_split(work, name, set_name) for name in names))
        if 0 < trials.labels[rows].sum() < rows.sum()
    }
    for name in names:
        scores = trials.read(score_artifact(work, name, set_name, condition))
        llrs = calibration_of(work, name, condition).llr(scores)
        by_class = _class_scores(trials, name) if _has_classes(work, name) else None
        arrays: Model = {}
        for part, (rows, bootstrap) in parts.items():
            if part != TUNING_HALF or _is_split(work, name, set_name):
                measured = measure_scores(scores[rows], llrs[rows], bootstrap, costs)
                if by_class:
                    count, classes, outputs = by_class
                    table = class_table(count, classes[rows], outputs[:, rows], bootstrap.is_target)
                    measured = measured._replace(classes=table)
                arrays |= {f"{part}.{field}": array for field, array in measured._asdict().items()}
        save_model(folder / f"{name}.npz", arrays)


def measure_scores(scores: Vector, llrs: Vector, bootstrap: "SpeakerBootstrap", costs: Costs) -> Measured:
    is_target = bootstrap.is_target
    metrics, curve = evaluate(scores, is_target, costs, llrs), roc(scores, is_target)
    best = curve.cheapest(costs)
    accepted = scores >= curve.threshold[best]
    miss, false_alarm = error_rates(llrs, is_target, costs.threshold)
    draws = [*bootstrap.metrics(scores, costs, llrs), *(100 * rate for rate in bootstrap.rates(accepted))]
    return Measured(
        metrics=np.array(metrics),
        values=np.array([*metrics[2:5], 100 * curve.miss[best], 100 * curve.false_alarm[best]]),
        draws=np.array(draws, np.float32),
        decisions=np.packbits([accepted, is_target], axis=1),
        det=det_corners(curve, DET_CORNERS),
        points=np.array([[curve.false_alarm[best], false_alarm], [curve.miss[best], miss]]),
        bayes=bayes_errors(curve, llrs, is_target, LOG_ODDS),
        classes=np.empty((0, 4)),
    )


def class_table(count: int, classes: Vector, outputs: Matrix, is_target: Mask) -> Matrix:
    """classes: each trial's likeliest, or -1. outputs: (the shared and the class-dependent combiner, trials)."""
    table = []
    for rows in [*(classes == number for number in range(count)), np.ones(len(classes), bool)]:
        sizes = np.bincount(is_target[rows], minlength=2)
        table.append([*sizes, *(eer(scores[rows], is_target[rows]) if sizes.all() else np.nan for scores in outputs)])
    return np.array(table)


def _parts(trials: TrialList, with_tuning_half: bool) -> Iterator[tuple[str, Mask]]:
    is_known = trials.labels >= 0
    yield WHOLE, is_known
    listed = trials_of(trials.work, trials.set_name, trials.condition)
    for path in subset_files(trials.work, trials.set_name, trials.condition):
        with gathering(None) as problems:
            members = {tuple(fields[:2]) for _, fields in read_rows(path, problems)}
        pairs = zip(listed.model_names[listed.models].tolist(), listed.test_names[listed.tests].tolist(), strict=True)
        name = path.name.removeprefix(f"{trials.condition}.")
        is_member = np.array([pair in members for pair in pairs])
        yield path.name if name in (WHOLE, TUNING_HALF) else name, is_known & is_member
    if with_tuning_half:
        training, tuning = trials.halves(split=True)
        if training is not tuning:
            yield TUNING_HALF, tuning


def _class_scores(trials: TrialList, name: str) -> tuple[int, Vector, Matrix]:
    """The first arguments of `class_table`. A trial that is in no class takes the shared combiner."""
    fuser, inputs = fuser_of(trials.work, name, trials.condition), trials.inputs(tables_of(trials.work)[name])
    assert isinstance(fuser, LinearCombiner)
    shares, fused, shared = fuser.with_and_without_classes(**inputs)
    return shares.shape[1], likeliest_class(shares), np.array([shared, fused])


def _has_classes(work: Work, name: str) -> bool:
    table = tables_of(work).get(name)
    return bool(table and (table.classes or table.vectors) and table.method in CLASS_METHODS)


def _is_split(work: Work, name: str, set_name: str) -> bool:
    return set_name == "dev" and name in tables_of(work) and tables_of(work)[name].split_dev
