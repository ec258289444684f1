"""Installs the extra `asr` when it is first needed, and only into the environment that path.sh made."""

import importlib
import os
import shlex
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

from srefuse.engine.config import read_toml
from srefuse.errors import InputError

# PyPI's torch for Linux brings gigabytes of CUDA. A site's mirror may have the small build, and PyTorch's index does.
CPU_TORCH = (["torch==2.13.0+cpu"], ["torch", "--index-url", "https://download.pytorch.org/whl/cpu"])
BY_HAND = f"{shlex.quote(sys.executable)} -m pip install torch transformers"


def needs_installing(recipe: Path, may_install: bool) -> bool:
    """Whether the extra is absent. That is an error where the recipe may not install it."""
    if find_spec("torch") and find_spec("transformers"):
        return False
    is_ours = Path(sys.prefix).resolve() == (recipe / ".venv").resolve() and not os.environ.get("SREFUSE_PYTHON")
    if not (may_install and is_ours):
        raise InputError(f"recognising words needs the extra 'asr'. Install it with: {BY_HAND}")
    return True


def require_asr(recipe: Path, may_install: bool) -> None:
    if not needs_installing(recipe, may_install):
        return
    print("  installing the recogniser (torch and transformers), once", file=sys.stderr, flush=True)
    needs_cpu_build = sys.platform == "linux" and not shutil.which("nvidia-smi") and not find_spec("torch")
    requirements = read_toml(recipe / "pyproject.toml")["project"]["optional-dependencies"]["asr"]
    for alternatives in [CPU_TORCH] * needs_cpu_build + [(requirements,)]:
        for arguments in alternatives:
            command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-input", *arguments]
            result = subprocess.run(command, capture_output=True, text=True, errors="replace")
            if result.returncode == 0:
                break
        else:
            said = "".join(f"  | {line}\n" for line in result.stderr.splitlines()[-5:])
            raise InputError(f"the recogniser could not be installed:\n{said}Try it by hand: {BY_HAND}")
    importlib.invalidate_caches()
