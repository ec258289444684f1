"""--cmd, with a launcher in Kaldi's manner and with a real Slurm on this machine."""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from recipe_runs import SHARD, edited, session_members, wait_until

LAUNCHER = shlex.join([str(Path(__file__).with_name("kaldi_style_launcher.sh")), "--mem", "4G"])


def test_every_heavy_step_shards_through_a_kaldi_style_launcher(recipe, tmp_path):
    outcome = recipe.run("--cmd", LAUNCHER, work=tmp_path)
    assert recipe.scores(tmp_path) == recipe.expected
    logged = "".join(path.read_text() for path in (tmp_path / "exp" / "log").iterdir())
    assert "done in" not in logged and len(outcome.shards) == len(recipe.first.shards)
    for title in ["make_features", "train_ubm_mfcc", "make_vectors", "enroll_gmm_mfcc", "score_cosine_8"]:
        assert (tmp_path / "exp" / "log" / f"{title}.1.log").read_text().startswith("task ")
    assert not list(tmp_path.glob(".*tasks*")) and not (recipe.root / ".venv").exists()


def test_a_launched_job_that_fails_shows_its_log(recipe):
    module = recipe.root / "steps/libs/srefuse/numerics/vad.py"
    with edited(module, lambda text: text + b"\n\ndef frame_levels(samples):\n    raise KeyError('my bug')\n"):
        assert "| KeyError: 'my bug'" in recipe.step("make_features", "--cmd", LAUNCHER, status=2).output
    assert "check --cmd" in recipe.step("make_features", "--force", "--cmd", "false", status=2).output


def test_a_killed_job_is_the_only_one_redone(recipe):
    (recipe.work / "data/dev/mfcc.ark").unlink()
    # One job, so that it has shards left when it dies.
    killed = recipe.step("make_features", "--cmd", LAUNCHER, "--nj", 1, fault=f"kill-self 1 {SHARD}", status=2)
    resumed = recipe.step("make_features", "--cmd", LAUNCHER)
    assert killed.shards and resumed.shards and not set(killed.shards) & set(resumed.shards)
    assert not recipe.steps().made


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_stops_its_launcher(recipe, number):
    with recipe.hanging(recipe.command("--stage", 1, "--force", "--cmd", LAUNCHER)) as run:
        os.killpg(run.pid, number)
        run.wait(60)
        wait_until(lambda: not session_members(run.pid), 20)


@pytest.fixture(scope="module")
def slurm(shared, unbroken):
    """A cluster of one node, on loopback. Yields a function that runs one of its commands."""
    if os.getuid() != 0 or not shutil.which("sbatch"):
        pytest.skip("needs Slurm and munge, and root to start them")
    folder = Path(tempfile.mkdtemp())
    folder.chmod(0o755)  # munge insists
    unbroken.environment["SLURM_CONF"] = str(folder / "slurm.conf")

    def ask(*command):
        return subprocess.run(command, env=unbroken.environment, capture_output=True, text=True).stdout.split()

    try:
        subprocess.run(["bash", shared / "peers" / "slurm_one_node.sh", folder], check=True)
        wait_until(lambda: ask("sinfo", "--noheader", "--format=%t") == ["idle"])
        yield ask
    finally:
        ask("scancel", "--me")
        for name in ("slurmd", "slurmctld", "munged"):
            if (folder / f"{name}.pid").exists():
                process = int((folder / f"{name}.pid").read_text())
                os.kill(process, signal.SIGTERM)
                wait_until(lambda process=process: process not in session_members(session_of(process)))
        shutil.rmtree(folder)


def session_of(process):
    try:
        return os.getsid(process)
    except ProcessLookupError:
        return -1


def queued(slurm):
    return slurm("squeue", "--noheader", "--array", "--format=%i")


def test_slurm_gives_the_scores_of_a_local_run(recipe, slurm, tmp_path):
    launcher = "utils/slurm.py --mem 500M --partition debug --time 10"
    recipe.run("--systems", "gmm_mfcc", "--cmd", launcher, work=tmp_path)
    assert recipe.scores(tmp_path) == {name: text for name, text in recipe.expected.items() if "gmm" in name}
    assert "# Ended (code 0)" in (tmp_path / "exp/log/score_gmm_mfcc.2.log").read_text()


def test_slurm_py_follows_kaldis_convention(unbroken, slurm, tmp_path):
    folder = tmp_path / "100%a (x)"
    command = ["echo", "part JOB; $HOME", "|", "tr", "a", "A", "&&", "test", "JOB", "=", "3"]
    outcome = unbroken.call([unbroken.root / "utils/slurm.py", "JOB=3:4", folder / "JOB.log", *command], status=1)
    assert "pArt 3; $HOME\n" in (folder / "3.log").read_text() and "pArt 4" in (folder / "4.log").read_text()
    assert "4.log failed" in outcome.output and "1 of 2 jobs" in outcome.output


@pytest.mark.parametrize(
    ("options", "message"),
    [("--partition nowhere", "Slurm refused"), ("--mem 9999G", "Slurm refused"), ("--men=4G", "did you mean '--mem'")],
)
def test_slurm_py_reports_bad_options(unbroken, slurm, options, message, tmp_path):
    command = [unbroken.root / "utils/slurm.py", *options.split(), "JOB=1:2", tmp_path / "JOB.log", "true"]
    assert message in unbroken.call(command, status=2).output


def test_a_job_that_dies_under_slurm_fails_the_step(recipe, slurm):
    with recipe.hanging(recipe.command("--stage", 1, "--force", "--nj", 1, "--cmd", "utils/slurm.py")) as run:
        slurm("scancel", "--full", "--signal=KILL", *queued(slurm))
        output = run.communicate(timeout=120)[0]
    assert run.returncode == 2 and "make_features.1.log died" in output and "Its log" in output


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_cancels_its_slurm_jobs(recipe, slurm, number):
    with recipe.hanging(recipe.command("--stage", 1, "--force", "--cmd", "utils/slurm.py --max-jobs-run 1")) as run:
        assert len(queued(slurm)) == 2
        os.killpg(run.pid, number)
        run.wait(60)
        wait_until(lambda: not queued(slurm) and not session_members(run.pid), 60)
    assert not (recipe.work / "exp/log/make_features.2.log").exists()
