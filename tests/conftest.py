import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

SHARED = Path(__file__).resolve().parents[2] / "shared"

# The tests make several copies of the recipe, and this way each loop is compiled once for them all.
os.environ.setdefault("NUMBA_CACHE_DIR", str(Path(__file__).resolve().parent / "__pycache__" / "loops"))

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the reference data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def kaldi():
    """The folder of Kaldi's programs, from KALDI_BIN or PATH."""
    program = shutil.which("copy-feats", path=os.environ.get("KALDI_BIN"))
    if program is None:
        pytest.skip("needs Kaldi's programs on PATH or in KALDI_BIN")
    return Path(program).parent
