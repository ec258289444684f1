"""Stage 9: calibrations and combiners, trained on `dev`.

To read its results, give a subsystem's or combiner's name and a condition of any scored set:

    score_artifact(work, name, set_name, condition)   the scores; TrialList(...).read(it) gives the array
    calibration_of(work, name, condition)             .llr(scores), and .decide(scores) at dev's threshold
    fuser_of(work, name, condition)                   the trained combiner; TrialList(...).inputs(table) feeds it
    trained_on(work)[condition]                       the condition of dev that those were trained on
"""

import json
import math
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TypeVar

import msgspec

from srefuse.arrays import Vector
from srefuse.engine.artifacts import Artifact
from srefuse.engine.config import Stage
from srefuse.engine.fusion_tables import FusionTable, fusion_tables
from srefuse.errors import InputError
from srefuse.fusion.base import Combiner
from srefuse.fusion.calibration import Calibration, calibrate
from srefuse.fusion.out_of_fold import out_of_fold_scores
from srefuse.fusion.registry import load_fuser, save_fuser
from srefuse.stages.derived_sets import protocol_artifact
from srefuse.stages.enrolment import protocol
from srefuse.stages.fusion_inputs import TrialList
from srefuse.stages.score_files import check_scores, trials_of, write_scores
from srefuse.stages.scoring import scores
from srefuse.stages.work import Work

T = TypeVar("T")

STAGE, STEP = Stage.FUSION, "steps/fuse.py"
CODE = ["stages.fusers", "stages.fusion_inputs", "stages.score_files"]
JSON_VERSION = 1


@cache
def tables_of(work: Work) -> dict[str, FusionTable]:
    return fusion_tables(work.config)


def trained_on_artifact(work: Work) -> Artifact:
    def make(path: Path) -> Artifact:
        conditions = {name: work.conditions(name) for name in work.scored_sets}
        lists = [work.data("dev").path / "trials" / condition for condition in work.conditions("dev")]
        check = partial(_read_json, shape=dict[str, str])
        return Artifact(work, path, STAGE, STEP, conditions, CODE, [protocol_artifact(work), *lists], check)

    return work.once(work.path / "exp" / "fusion" / "trained_on.json", make)


@cache
def trained_on(work: Work) -> dict[str, str]:
    """{each condition of the run: the same one of `dev` or, where `dev` lacks it or its labels, the nearest}."""
    artifact = trained_on_artifact(work)
    artifact.require()
    return _read_json(artifact.path, dict[str, str])


def calibration_artifact(work: Work, system: str, dev_condition: str) -> Artifact:
    def make(path: Path) -> Artifact:
        inputs: list[Artifact | Path] = [scores(work, work.plan[system], "dev", dev_condition)]
        inputs.append(work.data("dev").path / "trials" / dev_condition)
        return Artifact(work, path, STAGE, STEP, None, CODE, inputs, _read_calibration)

    return work.once(work.path / "exp" / "calibration" / system / f"{dev_condition}.json", make)


def fuser_artifact(work: Work, name: str, dev_condition: str) -> Artifact:
    def make(path: Path) -> Artifact:
        inputs = [*_inputs(work, name, "dev", dev_condition), work.data("dev").path / "utt2spk"]
        return _combiner_artifact(work, name, path, inputs, load_fuser)

    return work.once(work.path / "exp" / "fusion" / name / f"{dev_condition}.npz", make)


def score_artifact(work: Work, name: str, set_name: str, condition: str) -> Artifact:
    def make(path: Path) -> Artifact:
        inputs = [fuser_artifact(work, name, trained_on(work)[condition]), *_inputs(work, name, set_name, condition)]
        return _combiner_artifact(work, name, path, inputs, check_scores(work, set_name, condition))

    if name not in tables_of(work):
        return scores(work, work.plan[name], set_name, condition)
    return work.once(work.path / "exp" / "scores" / name / set_name / condition, make)


def fuser_of(work: Work, name: str, condition: str) -> Combiner:
    """The trained combiner. Its `notes_` name the streams that it reads, and say whether dev was split."""
    artifact = fuser_artifact(work, name, trained_on(work)[condition])
    artifact.require()
    return load_fuser(artifact.path)


def calibration_of(work: Work, name: str, condition: str) -> Calibration:
    if name in tables_of(work):
        return fuser_of(work, name, condition).calibration_
    artifact = calibration_artifact(work, name, trained_on(work)[condition])
    artifact.require()
    return _read_calibration(artifact.path)


def fuse(work: Work) -> None:
    if "dev" not in work.scored_sets:
        raise InputError('combiners and calibration are trained on dev: add "dev" to sets, or stop at stage 6')
    if (artifact := trained_on_artifact(work)).is_wanted():
        artifact.require_inputs()
        _write_json(artifact, _choose_conditions(work))
    for dev_condition in dict.fromkeys(trained_on(work).values()):
        dev = TrialList(work, "dev", dev_condition)
        for node in work.systems():
            if (artifact := calibration_artifact(work, node.name, dev_condition)).is_wanted():
                is_known = dev.labels >= 0
                _write_json(artifact, calibrate(dev.subsystem(node.name)[is_known], dev.labels[is_known])._asdict())
        if names := [name for name in tables_of(work) if fuser_artifact(work, name, dev_condition).is_wanted()]:
            print(f"  training {len(names)} combiner{'s' * (len(names) > 1)} on dev/{dev_condition}", flush=True)
        for name in names:
            _train(dev, name)
        for set_name in work.scored_sets:
            for condition in work.conditions(set_name):
                if trained_on(work)[condition] == dev_condition:
                    is_dev = (set_name, condition) == ("dev", dev_condition)
                    _apply(dev if is_dev else TrialList(work, set_name, condition), is_dev)


def _train(dev: TrialList, name: str) -> None:
    table, artifact = tables_of(dev.work)[name], fuser_artifact(dev.work, name, dev.condition)
    inputs, (training, tuning) = dev.inputs(table), dev.halves(table.split_dev)
    is_split, start = training is not tuning, time.process_time()
    if table.split_dev and not is_split:
        print(f"  {name}: dev/{dev.condition} has too few speakers to split, so all of it both trains and tunes")
    try:
        fuser = table.build().fit(
            is_target=dev.labels[training],
            speakers=dev.speakers[training],
            **{key: values[training] for key, values in inputs.items()},
        )
        if is_split:
            fuser.tune(is_target=dev.labels[tuning], **{key: values[tuning] for key, values in inputs.items()})
    except InputError as error:
        raise InputError(f"{name} on dev/{dev.condition}: {error}") from error
    fuser.systems_ = table.systems
    notes = msgspec.to_builtins(table.side_information)
    with artifact.writing(time.process_time() - start) as temporary:
        save_fuser(temporary, fuser, is_split=is_split, **notes)


def _apply(trials: TrialList, is_training_list: bool) -> None:
    work, place = trials.work, (trials.set_name, trials.condition)
    for name, table in tables_of(work).items():
        if (artifact := score_artifact(work, name, *place)).is_wanted():
            inputs, start = trials.inputs(table), time.process_time()
            try:
                fused: Vector = fuser_of(work, name, trials.condition).decision_function(**inputs)
            except InputError as error:
                raise InputError(f"{name} on {'/'.join(place)}: {error}") from error
            if table.out_of_fold and is_training_list:
                fused = out_of_fold_scores(table.build(), inputs, trials.labels, trials.speakers, fallback=fused)
            write_scores(artifact, trials_of(work, *place), fused, time.process_time() - start)


def _choose_conditions(work: Work) -> dict[str, str]:
    usable = [name for name in work.conditions("dev") if {0, 1} <= set(trials_of(work, "dev", name).labels.tolist())]
    if not usable:
        raise InputError("combiners and calibration need a trial list of dev with both target and nontarget labels")
    sizes = protocol(work)

    def log_seconds(set_name: str, condition: str) -> tuple[float, ...]:
        data = work.data(set_name)
        ends = sizes["enroll"][data.enrolment_kind(condition)], sizes["test"][data.test_kind(condition)]
        return tuple(math.log1p(end["sides"] * end["seconds"]) for end in ends)

    chosen = {name: name for name in usable}
    for set_name in work.scored_sets:
        for name in work.conditions(set_name):
            if name not in chosen:
                distances = {
                    other: math.dist(log_seconds(set_name, name), log_seconds("dev", other)) for other in usable
                }
                chosen[name] = min(distances, key=distances.__getitem__)
                print(f"  dev has no labelled {name} trials: using its nearest condition, {chosen[name]}")
    return chosen


def _inputs(work: Work, name: str, set_name: str, condition: str) -> list[Artifact | Path]:
    table, folder = tables_of(work)[name], work.data(set_name).path
    return [
        *(scores(work, work.plan[system], set_name, condition) for system in table.systems),
        *(work.stream(stream, set_name) for stream in table.streams),
        folder / "trials" / condition,
        folder / "enroll" / work.data(set_name).enrolment_kind(condition),
    ]


def _combiner_artifact(
    work: Work, name: str, path: Path, inputs: list[Artifact | Path], check: Callable[[Path], object]
) -> Artifact:
    table = tables_of(work)[name]
    code = [*CODE, f"fusion.combiners.{table.method}"]
    return Artifact(work, path, STAGE, STEP, msgspec.to_builtins(table), code, inputs, check)


def _write_json(artifact: Artifact, values: object) -> None:
    with artifact.writing() as temporary:
        temporary.write_text(json.dumps({"format_version": JSON_VERSION, "values": values}, indent=2) + "\n")


def _read_json(path: Path, shape: type[T]) -> T:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format_version"] != JSON_VERSION:
            raise ValueError(f"it has format version {stored['format_version']}")
        return msgspec.convert(stored["values"], shape)
    except (ValueError, KeyError, TypeError, msgspec.ValidationError) as error:
        raise InputError(f"{path} cannot be read: {error}") from error


def _read_calibration(path: Path) -> Calibration:
    values = _read_json(path, dict[str, float])
    if values.keys() != set(Calibration._fields):
        raise InputError(f"{path} must hold {', '.join(Calibration._fields)}")
    return Calibration(**values)
