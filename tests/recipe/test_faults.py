import os
import random
import shlex
import shutil
import signal
import subprocess

import pytest
from recipe_runs import SHARD, edited, session_members, wait_until

KILLS_A_RUN = 10


def leftovers(work):
    return [
        path for path in work.rglob("*") if "-partial." in path.name or ("/.scratch/" in str(path) and path.is_file())
    ]


@pytest.mark.parametrize("victim", ["run", "group", "self"])
def test_sigkill_at_random_moments_loses_no_shard(unbroken, victim, tmp_path):
    """`self` is whichever job or step has just finished a file."""
    rng, shards = random.Random(victim + os.environ.get("FAULT_SEED", "")), []
    span = len(unbroken.first.renamed) // KILLS_A_RUN
    for _ in range(KILLS_A_RUN):
        outcome = unbroken.run(work=tmp_path, fault=f"kill-{victim} {rng.randint(span // 4, span)} .", status=None)
        shards += outcome.shards
        assert "yours" not in outcome.output and "damaged" not in outcome.output
        if outcome.status == 0:  # an orphaned step works on for a moment, so the end can come early
            assert victim == "run"
    outcome = unbroken.run(work=tmp_path)
    assert unbroken.scores(tmp_path) == unbroken.expected and "yours" not in outcome.output
    assert len(shards + outcome.shards) <= len(unbroken.first.shards)
    assert not [path for path in leftovers(tmp_path) if "-partial." in path.name]


@pytest.mark.parametrize(
    ("step", "moment"),
    [
        ("make_features", r"work/data/dev/vad\.ark$"),  # in place, but not yet recorded
        ("make_features", r"work/data/dev/mfcc\.scp$"),
        ("make_features", r"/digests/data/dev/mfcc\.ark\.json$"),
        ("enroll", r"work/exp/systems/gmm_mfcc/eval/1side\.ark$"),
        ("score", r"work/exp/scores/gmm_mfcc/dev/2side-1side$"),  # between conditions that share shards
    ],
)
def test_a_kill_while_shards_are_joined_redoes_none(recipe, step, moment):
    names = {"make_features": "data/*/[vm]*.ark", "enroll": "exp/systems/gmm*/*/*.ark", "score": "exp/scores/gmm*/*/*"}
    for path in recipe.work.glob(names[step]):
        path.unlink()
    assert recipe.step(step, fault=f"kill-self 1 {moment}", status=-signal.SIGKILL).shards
    outcome = recipe.steps(first=step)
    assert outcome.made and not outcome.shards and "yours" not in outcome.output
    assert recipe.scores() == recipe.expected and not leftovers(recipe.work)


def test_a_killed_job_says_so(recipe):
    assert "was killed" in recipe.step("make_features", "--force", fault=f"kill-self 2 {SHARD}", status=2).output


def test_a_failed_job_fails_the_run_and_shows_its_log(recipe):
    module = recipe.root / "steps/libs/srefuse/numerics/vad.py"
    with edited(module, lambda text: text + b"\n\ndef frame_levels(samples):\n    raise KeyError('my bug')\n"):
        output = recipe.run(status=2).output
    assert "exp/log/make_features." in output and "| KeyError: 'my bug'" in output and "Stage 2" not in output


def test_leftovers_do_not_pile_up_and_nothing_else_is_deleted(recipe):
    names = [
        "notes",
        ".12.config.toml",
        "data/dev/.2024.mfcc.ark",
        "data/dev/my.ark",
        "exp/scores/mine/dev/a",
        "exp/log/b",
    ]
    for name in names:
        (recipe.work / name).parent.mkdir(parents=True, exist_ok=True)
        (recipe.work / name).write_text("mine")
    counts = []
    for low in (101, 102, 103):  # each is killed with a shard half written
        options = ["--set", f"features.mfcc.low={low}", "--nj", 1]
        recipe.step("make_features", *options, fault=r"kill-group 3 mfcc\.sizes$", status=-signal.SIGKILL)
        counts.append(len(leftovers(recipe.work)))
    assert counts[0] == counts[-1] > 0
    recipe.step("score", "--set", "features.mfcc.low=100", "--force", fault="kill-group 1 /1side-1side.json", status=-9)
    assert [path for path in leftovers(recipe.work) if "-partial." in path.name]

    with edited(recipe.root / "run.sh", lambda text: text.partition(b"if stage 7")[0]):  # so that 6 is the last
        recipe.run()
    assert not leftovers(recipe.work) and recipe.scores()["gmm_mfcc/dev/1side-1side"]
    assert {(recipe.work / name).read_text() for name in names} == {"mine"}


@pytest.mark.parametrize("name", ["config.toml", ".scratch/thesis", "data/notes.txt", "data/dev/wav.scp", "exp/a"])
def test_a_folder_of_the_users_is_not_taken_over(unbroken, name, tmp_path):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text("mine")
    assert "that the recipe did not write" in unbroken.run("--force", work=tmp_path, status=2).output
    assert [path.read_text() for path in tmp_path.rglob("*") if path.is_file()] == ["mine"]


@pytest.mark.parametrize(
    "stop",
    [
        lambda run: os.killpg(run.pid, signal.SIGINT),
        lambda run: run.terminate(),
        lambda run: run.kill(),
    ],
    ids=["Ctrl-C", "SIGTERM", "SIGKILL"],
)
def test_a_stopped_run_leaves_no_process(recipe, stop):
    with recipe.hanging(recipe.command("--stage", 1, "--force")) as run:
        assert len(session_members(run.pid)) == 5  # the shell, the starter of steps, the step and two jobs
        stop(run)
        assert "Traceback" not in run.communicate(timeout=60)[0] and run.returncode != 0
        wait_until(lambda: not session_members(run.pid), 20)


def test_a_second_run_is_refused(recipe):
    with recipe.hanging(recipe.command("--stage", 1, "--force")) as run:
        config = (recipe.work / "config.toml").read_text()
        for command in (
            recipe.command("--set", "compress=true"),
            [recipe.root / "steps/score.py", recipe.work],
            [recipe.root / "local/prepare.py", recipe.corpus, recipe.work],
        ):
            assert f"another run (process {run.pid} " in recipe.call(command, status=2).output
        assert (recipe.work / "config.toml").read_text() == config and run.poll() is None
        run.kill()
        recipe.step("score")  # at once, and although the killed run is still a zombie


def test_a_full_disk_is_a_clear_error_and_loses_nothing(unbroken, tmp_path):
    private = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private, "mount", "-t", "tmpfs", "x", tmp_path]).returncode:
        pytest.skip("needs a mount namespace, for a small disk")
    disk = tmp_path / "disk"
    disk.mkdir()
    run = shlex.join(map(str, unbroken.command(work=disk / "work")))
    script = f"""
        mount -t tmpfs -o size=40k disk {disk}
        for size in 400 800 1200 1500 1700 1900 20000; do
          {run} >/dev/null 2>>{tmp_path}/errors && break
          echo $?
          mount -o remount,size=${{size}}k {disk}
        done
        {run} >/dev/null && cp -R {disk}/work {tmp_path}/saved
    """
    outcome = unbroken.call([*private, "bash", "-c", script], work=disk / "work")
    errors = (tmp_path / "errors").read_text().splitlines()
    assert len(errors) >= 4 and outcome.output.split() == ["2"] * len(errors)
    assert all("No space left on device" in line and str(disk) in line for line in errors), errors
    assert unbroken.scores(tmp_path / "saved") == unbroken.expected
    assert len(outcome.shards) == len(unbroken.first.shards)
