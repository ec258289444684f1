"""utils/slurm.py against scripted answers, for what a Slurm of one node cannot show: other clusters, GPUs and NFS."""

import runpy
import subprocess
from pathlib import Path

import pytest

SCRIPT = Path(__file__).resolve().parents[1] / "utils" / "slurm.py"


@pytest.fixture
def launch(tmp_path, monkeypatch):
    """Runs one job, whose log shows its end after `delay` seconds. Returns the status, the calls and the time."""

    def run(*options, submitted="7", state="COMPLETED", delay=0):
        main, calls, clock = runpy.run_path(str(SCRIPT))["main"], [], [0.0]

        def call(*command, text=""):
            calls.append(command)
            rows = f"state={state}\n" if "--states=all" in command else "state=RUNNING\n" * (len(calls) < 4)
            heading = "CLUSTER: north\n" * ("--clusters=north" in command)
            return subprocess.CompletedProcess(command, 0, submitted if command[0] == "sbatch" else heading + rows, "")

        def sleep(seconds):
            clock[0] += seconds
            assert clock[0] < 1000
            if clock[0] >= delay:
                (tmp_path / "1.log").write_text("# Ended (code 0)")
            return True

        main.__globals__.update(call=call, sleep=sleep)
        monkeypatch.setattr("signal.signal", lambda *_: None)
        monkeypatch.setattr("sys.argv", [str(SCRIPT), *options, "JOB=1:1", str(tmp_path / "JOB.log"), "true"])
        return main(), calls, clock[0]

    return run


def test_an_array_on_another_cluster_is_watched_and_cancelled_there(launch):
    status, calls, _ = launch(submitted="7;north\n")
    assert (status, [call[0] for call in calls]) == (0, ["sbatch", *["squeue"] * 3, "scancel", "squeue"])
    assert all("--clusters=north" in call for call in calls[1:])
    assert not any("--clusters" in word for call in launch()[1] for word in call)


def test_kaldis_options_for_cores_and_gpus(launch):
    assert {"--cpus-per-task=4", "--gres=gpu:1"} <= set(launch("--num-threads", "4", "--gpu", "1")[1][0])
    assert not any("gres" in word for word in launch("--gpu", "0")[1][0])


def test_a_log_may_take_a_minute_to_appear_unless_the_job_is_known_to_have_failed(launch):
    assert launch(delay=60)[0] == 0
    assert launch(delay=500)[0] == 1
    status, _, seconds = launch(delay=500, state="OUT_OF_MEMORY")
    assert status == 1 and seconds < 10
