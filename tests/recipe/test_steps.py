"""`step`, in a stage of the user's, does what the same line does without it."""

import json
import os
import resource
import signal
import sys
from contextlib import contextmanager

import pytest
from recipe_runs import edited, session_members, wait_until

SHOW = """#!/usr/bin/env python3
import json, os, sys
was_started = "srefuse.stages.step" in sys.modules
from srefuse import errors

def main():
    seen = {"words": sys.argv[1:], "folder": os.getcwd(), "mine": os.getenv("MINE"), "path": sys.path[0]}
    print(json.dumps(seen | {"is_fork": was_started, "is_edited": hasattr(errors, "EDIT")}))
    exec(os.getenv("THEN", ""))

errors.run_program(main)
"""


@contextmanager
def with_stage(recipe, lines):
    """Yields the command that runs these lines as stage 11, with the program above as $show."""
    (recipe.folder / "show.py").write_text(SHOW)
    (recipe.folder / "show.py").chmod(0o755)
    stage = f'if stage 11 "mine"; then\nshow={recipe.folder}/show.py\n{lines}\nfi\n'
    with edited(recipe.root / "run.sh", lambda text: text + stage.encode()):
        yield recipe.command("--stage", 11, "--stop-stage", 11)


def run_stage(recipe, lines, then="", status=0):
    with with_stage(recipe, lines) as command:
        output = recipe.call(["env", f"THEN={then}", *command], status=status).output
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")], output


def test_a_step_is_a_fork_that_sees_what_a_program_would(recipe):
    words = r"""'' 'a b' $'c\nd' '%s é' 0"""
    (forked, plain), _ = run_stage(recipe, f"step $show {words}\n$show {words}")
    assert (forked.pop("is_fork"), plain.pop("is_fork")) == (sys.platform == "linux", False)
    assert forked == plain and plain["words"] == ["", "a b", "c\nd", "%s é", "0"]


def test_a_step_follows_the_shells_variables_folder_and_redirections(recipe, tmp_path):
    lines = f"""
        MINE=1 step $show variable
        step $show file >{tmp_path}/file
        step $show pipe | cat >{tmp_path}/pipe
        step $show background &
        wait
        cd {tmp_path}
        step $show folder
    """
    (variable, background, folder), _ = run_stage(recipe, lines)
    assert (variable["mine"], background["words"], folder["folder"]) == ("1", ["background"], str(tmp_path))
    assert [json.loads((tmp_path / name).read_text())["words"] for name in ("file", "pipe")] == [["file"], ["pipe"]]


def test_a_step_runs_the_code_as_edited_during_the_run(recipe):
    with edited(module := recipe.root / "steps/libs/srefuse/errors.py", lambda text: text + b"\n"):
        seen, _ = run_stage(recipe, f"step $show\necho 'EDIT = 1' >>'{module}'\nstep $show")
    assert [each["is_edited"] for each in seen] == [False, True]


@pytest.mark.parametrize(
    ("then", "status", "message"),
    [
        ("open('/no/such/file')", 2, "No such file"),
        ("sys.exit(7)", 7, ""),
        ("sys.exit('my words')", 1, "my words"),
        ("os.kill(os.getpid(), 9)", 137, "Killed"),
    ],
)
def test_a_step_that_fails_ends_the_run_with_its_status(recipe, then, status, message):
    _, output = run_stage(recipe, "step $show\necho carried on", then, status)
    assert message in output and "carried on" not in output


def test_a_program_that_leaves_a_file_open_loses_nothing(recipe, tmp_path):
    (tmp_path / "mine.py").write_text(f"#!/usr/bin/env python3\nfile = open('{tmp_path}/out', 'w')\nfile.write('all')")
    (tmp_path / "mine.py").chmod(0o755)
    run_stage(recipe, f"step {tmp_path}/mine.py")
    assert (tmp_path / "out").read_text() == "all"


def test_the_steps_time_counts_as_the_runs(recipe):
    """Or `time ./run.sh` and the benchmarks would leave it out. The step waits on its own CPU clock."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    _, output = run_stage(recipe, "step $show", "while sum(os.times()[:2]) < 0.8: pass")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime > 0.8, output


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the steps are children of the shell")
def test_a_killed_starter_fails_the_run_and_leaves_no_process(recipe):
    with recipe.hanging(recipe.command("--stage", 1, "--force")) as run:
        with open(f"/proc/{run.pid}/task/{run.pid}/children") as children:  # noqa: PTH123
            os.kill(int(children.read()), signal.SIGKILL)
        assert "was killed" in run.communicate(timeout=60)[0] and run.returncode == 137
        wait_until(lambda: not session_members(run.pid), 20)
