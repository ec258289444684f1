"""Installs an extra of pyproject.toml when it is first needed, and only into the environment that path.sh made."""

import importlib
import re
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
PIP = [sys.executable, "-m", "pip", "install"]


def needs_installing(recipe: Path, extra: str, may_install: bool = True) -> bool:
    """Whether the extra is absent. That is an error where the recipe may not install it."""
    if all(find_spec(package.replace("-", "_")) for package in _requirements(recipe, extra)):
        return False
    if not may_install or Path(sys.prefix).resolve() != (recipe / ".venv").resolve():
        raise InputError(f"this run needs the extra '{extra}'. Install it with: {_by_hand(recipe, extra)}")
    return True


def require_extra(recipe: Path, extra: str, may_install: bool = True) -> None:
    if not needs_installing(recipe, extra, may_install):
        return
    requirements = _requirements(recipe, extra)
    print(f"  installing the extra '{extra}' ({', '.join(requirements)}), once", file=sys.stderr, flush=True)
    lacks_torch = "torch" in requirements and not find_spec("torch")
    if lacks_torch and sys.platform == "linux" and not shutil.which("nvidia-smi"):
        _install_one_of(recipe, extra, *CPU_TORCH)
    _install_one_of(recipe, extra, list(requirements.values()))
    importlib.invalidate_caches()


def _install_one_of(recipe: Path, extra: str, *alternatives: list[str]) -> None:
    for arguments in alternatives:
        command = [*PIP, "--quiet", "--no-input", "--prefer-binary", *arguments]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if result.returncode == 0:
            return
    said = "".join(f"  | {line}\n" for line in result.stderr.splitlines()[-5:])
    raise InputError(f"the extra '{extra}' could not be installed:\n{said}Try it by hand: {_by_hand(recipe, extra)}")


def _requirements(recipe: Path, extra: str) -> dict[str, str]:
    """{package: its requirement, with the version}"""
    listed = read_toml(recipe / "pyproject.toml")["project"]["optional-dependencies"][extra]
    return {re.split(r"[^\w-]", requirement)[0]: requirement for requirement in listed}


def _by_hand(recipe: Path, extra: str) -> str:
    return shlex.join([*PIP, *_requirements(recipe, extra)])
