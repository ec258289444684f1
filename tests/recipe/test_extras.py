import subprocess
import sys

import pytest

from srefuse.errors import InputError
from srefuse.stages import extras


@pytest.fixture
def pip(tmp_path, monkeypatch):
    """A recipe in its own environment on Linux, with no torch, no GPU, and a pip that only takes notes."""
    (tmp_path / "pyproject.toml").write_text('[project.optional-dependencies]\nasr = ["torch>=2", "transformers"]')
    monkeypatch.setattr(sys, "prefix", str(tmp_path / ".venv"))
    monkeypatch.setattr(sys, "platform", "linux")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("SREFUSE_PYTHON", str(tmp_path / ".venv/bin/python3"))  # as `srefuse run` sets it
    monkeypatch.setattr(extras, "find_spec", lambda name: None)

    def run(command, **options):
        run.calls.append(command[7:])
        return subprocess.CompletedProcess(command, int(len(run.calls) <= run.failures), "", "no such version")

    run.calls, run.failures = [], 0
    monkeypatch.setattr(subprocess, "run", run)
    return run


def test_the_cpu_build_comes_first_without_a_gpu(tmp_path, pip):
    pip.failures = 1
    extras.require_extra(tmp_path, "asr")
    assert pip.calls == [*extras.CPU_TORCH, ["torch>=2", "transformers"]]


def test_a_machine_with_a_gpu_gets_the_usual_build(tmp_path, pip):
    (tmp_path / "nvidia-smi").touch(0o755)
    extras.require_extra(tmp_path, "asr")
    assert pip.calls == [["torch>=2", "transformers"]]


def test_a_failure_is_explained_and_does_not_fall_back_on_cuda(tmp_path, pip):
    pip.failures = 2
    with pytest.raises(InputError, match=r"(?s)no such version.*pip install torch transformers"):
        extras.require_extra(tmp_path, "asr")
    assert pip.calls == list(extras.CPU_TORCH)


@pytest.mark.parametrize(("environment", "may_install"), [("elsewhere", True), (".venv", False)])
def test_nothing_is_installed_unasked_or_into_the_users_environment(tmp_path, pip, environment, may_install):
    sys.prefix = str(tmp_path / environment)  # the fixture restores it
    with pytest.raises(InputError, match="needs the extra 'asr'"):
        extras.require_extra(tmp_path, "asr", may_install)
    assert pip.calls == []
