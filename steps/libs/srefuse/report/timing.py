"""CPU time, from the records of the artifacts that the scores rest on."""

from collections import defaultdict
from collections.abc import Iterable

from srefuse.engine.artifacts import Artifact
from srefuse.engine.plan import Node
from srefuse.report.measures import measures_artifact, system_names, trial_lists
from srefuse.report.sides import side_streams
from srefuse.report.tables import Row, Table
from srefuse.stages.enrolment import enrolled, is_imported
from srefuse.stages.score_files import trials_of
from srefuse.stages.scoring import scores
from srefuse.stages.work import Work

STAGES = {
    1: "features",
    2: "words and phones",
    3: "background models",
    4: "vectors",
    5: "GMM subsystems",
    6: "vector subsystems",
    7: "PCA",
    8: "clusters",
    9: "combiners",
    10: "metrics",
}


def with_ancestors(artifacts: Iterable[Artifact]) -> set[Artifact]:
    return {older for artifact in artifacts for older in (artifact, *artifact.ancestors)}


def stage_table(work: Work) -> Table:
    last = [measures_artifact(work, name, *place) for name in system_names(work) for place in trial_lists(work)]
    seconds: dict[int, float] = defaultdict(float)
    for artifact in with_ancestors([*last, *side_streams(work)]):
        seconds[artifact.stage] += artifact.cpu_seconds
    rows = [{"stage": n, "makes": title, "cpu_seconds": seconds[n]} for n, title in STAGES.items() if n in seconds]
    note = "Each result counts what it cost when it was made. Stage 0 and the start of each program are not counted."
    return Table("stage_times", "CPU time of each stage", rows, note)


def cpu_table(work: Work, set_name: str) -> Table:
    rows = [row for node in work.systems() if not is_imported(node) for row in _cpu_rows(work, node, set_name)]
    note = (
        f"xRT is CPU time over the length of the audio in {set_name}, from decoding on. Each subsystem is charged all "
        "that it needs, shared or not, except that the first front end pays for the spectrum. The background's hours "
        "include its cohort. Conditions with the same tests are scored in one pass, and each is charged the whole pass."
    )
    return Table("iir_table2", "IIR06's Table 2: CPU time of each subsystem", rows, note, ("condition",))


def _cpu_rows(work: Work, node: Node, set_name: str) -> Iterable[Row]:
    data, conditions = work.data(set_name), work.conditions(set_name)
    needed = with_ancestors(scores(work, node, set_name, condition) for condition in conditions)
    own = {artifact for artifact in needed if artifact.path.parent.name == set_name}
    background_seconds = sum(artifact.cpu_seconds for artifact in needed - own)
    streams = sum(artifact.cpu_seconds for artifact in own if artifact.path.parent == data.path)
    extraction_xrt = streams / sum(data.duration.values())

    kinds = {condition: data.enrolment_kind(condition) for condition in conditions}
    test_kinds = {condition: data.test_kind(condition) for condition in conditions}
    pass_seconds: dict[str, float] = defaultdict(float)
    for condition in conditions:
        pass_seconds[test_kinds[condition]] += scores(work, node, set_name, condition).cpu_seconds
    for condition, kind in kinds.items():
        enrolment_audio = sum(data.duration[side] for sides in data.enrolments[kind].values() for side in sides)
        test_audio = sum(data.duration[side] for side in trials_of(work, set_name, condition).test_names.tolist())
        yield {
            "system": node.name,
            "condition": condition,
            "background_hours": background_seconds / 3600,
            "enrolment_xrt": extraction_xrt + _ratio(enrolled(work, node, set_name, kind).cpu_seconds, enrolment_audio),
            "test_xrt": extraction_xrt + _ratio(pass_seconds[test_kinds[condition]], test_audio),
        }


def _ratio(cpu_seconds: float, audio_seconds: float) -> float:
    return cpu_seconds / audio_seconds if audio_seconds else float("nan")
