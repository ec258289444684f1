"""./run.sh --plan: what would run, why, from which source file, and with about how much disk."""

import argparse
import io
import itertools
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import NamedTuple

from srefuse.engine.artifacts import Artifact
from srefuse.engine.config import Stage
from srefuse.engine.lock import check_ours
from srefuse.errors import InputError
from srefuse.report.outputs import is_up_to_date
from srefuse.sources import LIBRARY
from srefuse.stages import derived_sets, preparation
from srefuse.stages.corpora import FOLDER_BUILDER, Corpus, claim_for, find_corpus
from srefuse.stages.outline import Item, outline, source_of
from srefuse.stages.sizes import in_words
from srefuse.stages.step import config_from, require_stage_0
from srefuse.stages.work import STEP_OF_SECTION, Work

QUICK_BUILDERS = ("", FOLDER_BUILDER, "demo")  # the others download or convert a whole corpus


class Row(NamedTuple):
    stage: int
    steps: list[str]
    table: str
    source: str
    size: float | None  # in bytes, where it is known
    reason: str


def show_plan(options: argparse.Namespace) -> None:
    check_ours(options.work, "config.toml")
    work = Work(options.work, jobs=options.nj, force=options.force, is_dry=True)
    work.config = config_from(options)
    stages = range(options.stage, options.stop_stage + 1)
    with tempfile.TemporaryDirectory() as folder:
        if Stage.DATA in stages:
            corpus = find_corpus(options.corpus, options.work, work.config["corpus"])
            claim_for(work, corpus)
            rows = list(_stage_0(work, corpus))
            is_known = not rows or _rehearse_stage_0(work, corpus, Path(folder))
        else:
            require_stage_0(work, options.corpus)
            rows, is_known = [], True
        items = outline(work, stages) if is_known else []
        rows += [_row(item) for item in items if item.to_make()] if is_known else _unknown_rows(work, stages)
        if Stage.REPORT in stages and (rows or work.force or not _has_report(work)):
            reason = "follows the stages before" if rows else "--force" if work.force else "its inputs or code are new"
            rows.append(Row(Stage.REPORT, ["steps/report.py"], "report", "report/contents.py", 0, reason))

        print(f"Plan for {options.work}. Nothing is written. Source files are in {LIBRARY}, but for local/.")
        _print_rows(rows)
        for artifact in (artifact for item in items for artifact in item.files if artifact.is_foreign):
            print(f"Your {artifact.name} would be {'set aside' if work.force else 'used'}.")
        print(_total(work, rows) if is_known else "\nThe disk that it needs is known after --stop-stage 0.")
        needed = {older for item in items for artifact in item.files for older in artifact.ancestors}
        for artifact in sorted(needed, key=lambda artifact: (artifact.stage, artifact.name)):
            if artifact.stage < options.stage:
                artifact.require()  # as the run would


def _stage_0(work: Work, corpus: Corpus) -> Iterator[Row]:
    manifest = preparation.tables_manifest(work, corpus)
    if work.force or not manifest.is_current():
        source = f"local/prepare_{corpus.builder}.py" if corpus.builder else "corpus/check.py"
        yield Row(Stage.DATA, [manifest.step], "corpus", source, None, _reason([manifest]))
    if not work.has_set("background"):
        steps = ["steps/make_cohort.py", "steps/augment.py"]
        yield Row(Stage.DATA, steps, "cohort, augment", "stages/derived_sets.py", 0, "not made yet")
        return
    for step, table in {"steps/make_cohort.py": "cohort", "steps/augment.py": "augment"}.items():
        artifacts = [artifact for artifact in derived_sets.derived_artifacts(work) if artifact.step == step]
        if pending := [artifact for artifact in artifacts if work.force or not artifact.is_current()]:
            yield Row(Stage.DATA, [step], table, "stages/derived_sets.py", 0, _reason(pending))


def _rehearse_stage_0(work: Work, corpus: Corpus, folder: Path) -> bool:
    """Run stage 0 in a temporary folder, and have `work` judge the later stages by its tables. False if too costly."""
    if corpus.builder not in QUICK_BUILDERS and not preparation.built_manifest(work, corpus).is_current():
        return False
    rehearsal = Work(folder, jobs=work.jobs.count)
    rehearsal.config = work.config | {"reuse": [str(store.path) for store in (work.store, *work.lenders)]}
    own = [] if work.force else preparation.users_tables(work)
    for path in filter(Path.exists, [work.path / "data" / ".recordings.json", *own]):
        (copy := folder / path.relative_to(work.path)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    with redirect_stdout(io.StringIO()):
        preparation.prepare(rehearsal, corpus)
        derived_sets.make_cohort(rehearsal)
        derived_sets.make_augmented(rehearsal)
    work.read_tables_in(rehearsal.path)
    return True


def _row(item: Item) -> Row:
    pending = item.to_make()
    steps = list(dict.fromkeys(artifact.step for artifact in pending))
    return Row(item.stage, steps, item.table, item.source, item.added_bytes(), _reason(pending))


def _unknown_rows(work: Work, stages: range) -> list[Row]:
    """A row for each table of the run, which is all that can be said before the corpus is there."""
    rows = [
        Row(node.stage, [STEP_OF_SECTION[node.section]], f"{node.section}.{node.name}", source_of(node), None, "")
        for node in work.plan.values()
    ]
    rows.append(Row(Stage.FUSION, ["steps/fuse.py"], "fusion", "fusion/combiners/", None, ""))
    return sorted(
        (row._replace(reason="follows stage 0") for row in rows if row.stage in stages), key=lambda r: r.stage
    )


def _reason(pending: list[Artifact]) -> str:
    return "--force" if pending[0].work.force else pending[0].why()


def _has_report(work: Work) -> bool:
    with suppress(InputError, FileNotFoundError):  # what it rests on is out of date, or is still to be borrowed
        return is_up_to_date(work)
    return False


def _print_rows(rows: Iterable[Row]) -> None:
    rows = list(rows)
    tables, sources = (max((len(getattr(row, field)) for row in rows), default=0) for field in ("table", "source"))
    for stage, grouped in itertools.groupby(rows, lambda row: row.stage):
        group = list(grouped)
        print(f"\nStage {stage}: {', '.join(dict.fromkeys(step for row in group for step in row.steps))}")
        for row in group:
            size = "" if row.size is None else in_words(row.size)
            print(f"  {row.table:<{tables}}  {row.source:<{sources}}  {size:>7}  {row.reason}")


def _total(work: Work, rows: list[Row]) -> str:
    if not rows:
        return "Everything is up to date."
    free = shutil.disk_usage(next(filter(Path.exists, [work.path, *work.path.parents]))).free
    return f"\nAbout {in_words(sum(row.size or 0 for row in rows))} of disk would be added; {in_words(free)} is free."
