"""Stage 10: write the report's files if anything that they rest on has changed, and print its summary."""

import os
from pathlib import Path

from srefuse.corpus.layout import ADAPT
from srefuse.engine.artifacts import Artifact
from srefuse.report.measures import (
    STAGE,
    STEP,
    protocol_files,
    results_of_stage_9,
    system_names,
    trial_lists,
    users_files,
)
from srefuse.report.paths import PAGE, RESULTS, SUMMARY
from srefuse.report.sides import side_streams
from srefuse.stages.fusers import tables_of, trained_on_artifact
from srefuse.stages.scoring import scores
from srefuse.stages.work import Work

RECORD = "report"  # lists the files of the last report


def is_up_to_date(work: Work) -> bool:
    key, last = _fingerprint(work), work.store.read(RECORD)
    return last.get("key") == key and not any(_output(work, name, key).is_wanted() for name in _last_files(work))


def _last_files(work: Work) -> list[str]:
    names = work.store.read(RECORD).get("files", [])
    return [name for name in names if not Path(name).is_absolute() and ".." not in Path(name).parts]


def write_report(work: Work) -> None:
    if is_up_to_date(work):
        return
    key, old = _fingerprint(work), _last_files(work)
    from srefuse.report.contents import report_files

    files = report_files(work)
    work.store.write(RECORD, {"files": sorted({*old, *files})})
    for name in {*old, *files}:
        artifact = _output(work, name, key)
        if name in files:
            with artifact.writing() as temporary:
                temporary.write_text(files[name], encoding="utf-8")
        else:
            artifact.remove()
    work.store.write(RECORD, {"key": key, "files": sorted(files)})


def summary(work: Work) -> str:
    files, folder = work.store.read(RECORD)["files"], work.path / "exp"
    places = {"results": RESULTS, "report": PAGE, "tables and plots": "report/", "submissions": "submissions/"}
    found = {what: place for what, place in places.items() if any(name.startswith(place) for name in files)}
    shown = os.path.relpath(folder) if folder.is_relative_to(Path.cwd()) else folder
    lines = [f"{what + ':':<18}{shown}/{place}" for what, place in (found | {"scores": "scores/"}).items()]
    return "\n".join(["", (folder / SUMMARY).read_text(encoding="utf-8"), *lines])


def _output(work: Work, name: str, key: str) -> Artifact:
    return Artifact(work, work.path / "exp" / name, STAGE, STEP, key, is_replaceable=False)


def _fingerprint(work: Work) -> str:
    """The fingerprint of the whole report. It is an error if an earlier stage is out of date."""
    inputs: list[Artifact | Path] = [Path(__file__).with_name("page.html"), work.path / "data" / "notes.txt"]
    inputs.append(work.path / "data" / ADAPT / "utt2spk")
    for node in work.systems():  # first, so that the error names the earliest stage
        for place in trial_lists(work):
            scores(work, node, *place).require()
    inputs += [trained_on_artifact(work), *side_streams(work)]
    for place in trial_lists(work):
        inputs += [artifact for name in system_names(work) for artifact in results_of_stage_9(work, name, *place)]
        inputs += protocol_files(work, *place)
    streams = {stream for table in tables_of(work).values() for stream in table.streams}
    for set_name in work.scored_sets:
        inputs += [work.data(set_name).path / table for table in ("nist_ids", "spk2gender", "utt2handset")]
        inputs += [work.stream(stream, set_name) for stream in sorted(streams)]
    settings = [work.config, [item.name for item in inputs], users_files(work)]
    whole = Artifact(work, work.path / "exp" / RESULTS, STAGE, STEP, settings, ["report.contents"], inputs)
    whole.require_inputs()
    return whole.fingerprint()
