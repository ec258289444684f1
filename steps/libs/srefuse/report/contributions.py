"""What each subsystem adds: a logistic fusion of all of them, trained again without each."""

from pathlib import Path

import numpy as np

from srefuse.arrays import Model
from srefuse.engine.artifacts import Artifact
from srefuse.engine.tasks import RESULT, Task, save_result
from srefuse.files.atomic import link_or_copy
from srefuse.files.models import load_model
from srefuse.fusion.registry import combiner
from srefuse.numerics.bootstrap import SpeakerBootstrap
from srefuse.report.measures import STAGE, STEP, Measured, measure_scores, precision, protocol_files, work_at
from srefuse.report.results import Results, differences, figures
from srefuse.report.tables import Table
from srefuse.stages.fusers import score_artifact, trained_on
from srefuse.stages.fusion_inputs import TrialList
from srefuse.stages.work import Work

KEYS = ("eer", "min_dcf")


def contributions_table(results: Results) -> Table:
    work, (set_name, condition, _) = results.work, results.focus
    names, rows = sorted(work.config["subsystems"]), []
    note = "A logistic fusion of all subsystems is trained on dev again without each. Above 0, the subsystem helps."
    if len(names) > 1:
        arrays = load_model(_made(work, names, set_name, condition))
        whole, *without = (Measured(*(arrays[f"{n}.{key}"] for key in Measured._fields)) for n in range(len(names) + 1))
        rows = [
            {"without": name, **figures(measured, KEYS), **differences(measured, whole, KEYS)}
            for name, measured in zip(names, without, strict=True)
        ]
        rows.sort(key=lambda row: -row["delta_min_dcf"])
        rows.insert(0, {"without": "(none)", **figures(whole, KEYS)})
    note += " These are its training trials, which favour the larger fusion." * (set_name == "dev")
    return Table("contributions", f"Leaving each out: {set_name}, {condition}", rows, note)


def leave_each_out(work_path: Path, names: list[str], set_name: str, condition: str) -> Model:
    """The measures of all subsystems fused, then of all but the first, and so on."""
    work = work_at(work_path)
    dev, shown = TrialList(work, "dev", trained_on(work)[condition]), TrialList(work, set_name, condition)
    training, test = (np.array([t.subsystem(name)[t.labels >= 0] for name in names]).T for t in (dev, shown))
    costs, draws = precision(work)
    bootstrap = SpeakerBootstrap(shown.speakers[shown.labels >= 0], shown.labels[shown.labels >= 0], draws)
    arrays: Model = {}
    for number in range(len(names) + 1):
        kept = np.arange(len(names)) != number - 1
        fuser = combiner("logistic", nonnegative=True).fit(training[:, kept], dev.labels[dev.labels >= 0])
        llrs = fuser.llr(test[:, kept])
        arrays |= {
            f"{number}.{k}": array for k, array in measure_scores(llrs, llrs, bootstrap, costs)._asdict().items()
        }
    return arrays


def _made(work: Work, names: list[str], set_name: str, condition: str) -> Path:
    inputs: list[Artifact | Path] = []
    for place in (("dev", trained_on(work)[condition]), (set_name, condition)):
        inputs += [*(score_artifact(work, name, *place) for name in names), *protocol_files(work, *place)]
    path, code = (
        work.path / "exp" / "measures" / "contributions.npz",
        ["report.contributions", "fusion.combiners.logistic"],
    )
    artifact = Artifact(work, path, STAGE, STEP, [precision(work), names], code, inputs, is_replaceable=False)
    if artifact.is_wanted():
        task = Task(artifact.scratch(), save_result, (leave_each_out, work.path, names, set_name, condition))
        work.jobs.run("leave_each_out", [task])
        with artifact.writing(task.cpu_seconds) as temporary:
            link_or_copy(task.folder / RESULT, temporary)
    return path
