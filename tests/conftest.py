import gc
import multiprocessing
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

SHARED = Path(__file__).resolve().parents[2] / "shared"

# The tests make several copies of the recipe, and this way each loop is compiled once for them all.
os.environ.setdefault("NUMBA_CACHE_DIR", str(Path(__file__).resolve().parent / "__pycache__" / "loops"))

# These files take the longest. They go first, so that the short ones can even out the workers' ends.
LONGEST = [
    "test_demo",
    "test_random_changes",  # its many forks cost twice as much once other tests have filled the worker's memory
    "test_cluster",  # mostly waits for Slurm, while the demo's jobs can use both cores
    "test_real_recordings",
    "test_tutorial",
    "test_nist_presets",
    "test_ablations_page",
    "test_faults",
    "test_replacements",
    "test_verifier",
    "test_reruns",
    "test_options",
    "test_nist_recipe",
    "test_derived_streams",
    "test_prepare_folder",
    "test_embedding",
]

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the cores, for the time that tests wait on the disk and on Slurm."""
    return (yield) + 1


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: LONGEST.index(item.path.stem) if item.path.stem in LONGEST else len(LONGEST))
    gc.freeze()  # or each full collection, here and in every fork, would go through all the imported modules


@pytest.fixture(scope="module", autouse=True)
def no_idle_jobs():
    """A `Work` keeps its jobs for as long as the process lasts, which for a step is the right time."""
    yield
    for job in multiprocessing.active_children():
        job.kill()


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
