"""--plan says what a run then does, and a run that cannot fit on the disk does not start."""

import re
import shutil
from types import SimpleNamespace

import pytest

from srefuse.corpus.stamps import file_states
from srefuse.engine import progress
from srefuse.errors import InputError
from srefuse.stages import readiness
from srefuse.stages.outline import outline
from srefuse.stages.work import Work


def planned(output):
    """{table: its source file and the reason}"""
    return dict(re.findall(r"^  (\S+) +(.*)", output, re.MULTILINE))


def tables_of(made):
    return {re.match(r"data/\w+/(\w+)|exp/\w+/(\w+)", name)[0].rpartition("/")[2] for name in made}


def test_a_plan_writes_nothing_and_names_what_the_run_makes(recipe):
    before = file_states([recipe.work, *recipe.work.rglob("*")])
    assert "Everything is up to date" in recipe.run("--plan").output
    plan = planned(recipe.run("--plan", "--set", "models.ubm_8.passes=2").output)
    assert file_states([recipe.work, *recipe.work.rglob("*")]) == before
    assert re.match(r"kinds/ubm.py .* passes was 1, is 2", plan["models.ubm_8"])
    assert "follows exp/models/ubm_8.npz" in plan["vectors.supervector_8"]
    made = recipe.steps("--set", "models.ubm_8.passes=2", first="train_background").made
    assert {table.partition(".")[2] for table in plan} == tables_of(made)


def test_a_plan_looks_through_stage_0(recipe, tmp_path):
    plan = planned(recipe.run("--plan", work=tmp_path / "new").output)
    assert {table.partition(".")[2] for table in plan if "." in table} == tables_of(recipe.first.made)
    assert "corpus" in plan and not (tmp_path / "new").exists()

    path = recipe.work / "data/dev/trials/2side-1side"
    path.write_text("".join(path.read_text().splitlines(keepends=True)[1:]))
    plan = planned(recipe.run("--plan").output)
    assert "data/dev/trials/2side-1side has changed" in plan["corpus"]
    assert {table for table in plan if "." in table} == {"systems.gmm_mfcc", "systems.cosine_8"}


def test_the_estimate_of_the_disk_is_near_what_the_frames_take(recipe):
    for item in outline(Work(recipe.work, is_dry=True), [1]):
        estimate, size = sum(size() for size in item.files.values()), sum(a.path.stat().st_size for a in item.files)
        assert 0.7 < estimate / size < 1.4, item.table


def test_a_run_that_will_not_fit_says_so_before_it_starts(recipe, monkeypatch):
    monkeypatch.setattr(readiness, "SMALL_RUN", 0)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    readiness.check_ready(Work(recipe.work), range(7))
    (recipe.work / "data/dev/mfcc.ark").unlink()
    with pytest.raises(InputError, match="this run will write about"):
        readiness.check_ready(Work(recipe.work), range(7))


def test_a_log_gets_the_time_left(monkeypatch, capsys):
    clock = iter([0, 30, 100, 110])
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    with progress.showing_progress("features", 12, 2) as report:
        for finished in (1, 2, 3, 10):
            report(finished)
    assert capsys.readouterr().out == "  features: 4 of 12 shards, about 06:40 left\n"
