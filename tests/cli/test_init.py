"""srefuse init, and the environment that path.sh makes. .ci/check_wheel.sh tries both from an installed wheel."""

import os
import subprocess
import sys

import pytest

from srefuse.cli import init
from srefuse.errors import InputError

# Stands in for a Python: its `venv` copies itself, and its `pip` fails while the file `offline` exists.
FAKE_PYTHON = """#!/bin/sh
case $2 in
  venv) mkdir -p .venv/bin && cp "$0" .venv/bin/python3 ;;
  pip) echo "$*" >>installs; [ ! -e offline ] || { echo "no network"; exit 1; } ;;
esac
"""


@pytest.fixture
def copy(tmp_path):
    init.main([str(tmp_path / "my recipe")])
    return tmp_path / "my recipe"


def shell(folder, script, **variables):
    environment = {k: v for k, v in os.environ.items() if k not in ("SREFUSE_PYTHON", "PYTHONPATH", "PYTHON")}
    command = ["bash", "-c", script]
    return subprocess.run(command, cwd=folder, env=environment | variables, capture_output=True, text=True)


def test_the_copy_runs_its_own_library_at_once(copy):
    result = shell(copy.parent, """. "my recipe/path.sh" && python3 -c 'import srefuse; print(srefuse.__file__)'""")
    assert result.stdout == f"{copy}/steps/libs/srefuse/__init__.py\n"
    assert "--stop-stage" in shell(copy, "./run.sh --help").stdout and not (copy / ".venv").exists()
    assert all(os.access(path, os.X_OK) for path in [*copy.glob("steps/*.py"), copy / "utils/slurm.py"])


def test_a_folder_with_files_is_refused(copy):
    (copy / "run.sh").write_text("mine")
    with pytest.raises(InputError, match="not an empty folder"):
        init.main([str(copy)])
    assert (copy / "run.sh").read_text() == "mine"


def test_a_missing_python_says_what_to_do(copy):
    (copy / ".python").unlink()
    for variable, message in [("PYTHON", "needs Python 3.11"), ("SREFUSE_PYTHON", "is not a program")]:
        result = shell(copy, "./run.sh", **{variable: f"{sys.executable}-absent"})
        assert result.returncode == 2 and message in result.stderr


def test_the_install_is_repeated_only_after_a_failure_or_a_move(copy, tmp_path):
    python = tmp_path / "a python"
    python.write_text(FAKE_PYTHON)
    python.chmod(0o755)

    def install(folder):
        result = shell(folder, "utils/make_venv.sh", PYTHON=str(python))
        return result.returncode, len((folder / "installs").read_text().splitlines()), result.stderr

    (copy / "offline").touch()
    status, _, said = install(copy)
    assert status == 2 and "no network" in said and "run this again" in said
    (copy / "offline").unlink()
    assert install(copy)[:2] == (0, 2)
    assert install(copy) == (0, 2, "")
    assert install(copy.rename(tmp_path / "moved"))[:2] == (0, 3)
