import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from srefuse.sources import LIBRARY

LOOP = """
from srefuse.arrays import HOP
from srefuse.compiling import cached_njit

@cached_njit()
def hop():
    return HOP
"""


@pytest.fixture
def library(tmp_path):
    copy = shutil.copytree(LIBRARY, tmp_path / "srefuse", ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "numerics" / "loop.py").write_text(LOOP)
    return copy


def run(library, code="", **variables):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    code += "\nfrom srefuse.numerics.loop import hop; print(hop(), len(hop.stats.cache_hits))"
    environment |= {"PYTHONPATH": str(library.parent), **variables}
    return subprocess.check_output([sys.executable, "-B", "-c", code], env=environment, text=True).split()


def test_a_cached_loop_follows_an_edited_constant(library):
    assert [run(library), run(library)] == [["80", "0"], ["80", "1"]]
    (library / "arrays.py").write_text((library / "arrays.py").read_text().replace("HOP = 80", "HOP = 160"))
    assert run(library) == ["160", "0"]


def test_every_loop_is_imported_where_no_cache_can_be_written(library):
    for folder in library.rglob("**/"):
        (folder / "__pycache__").touch()  # a file in the folder's place stops even root
    modules = [f"srefuse.numerics.{path.stem}" for path in library.glob("numerics/*.py")]
    blocked = str(library / "__pycache__")
    assert run(library, f"import {', '.join(modules)}", HOME=blocked, XDG_CACHE_HOME=blocked) == ["80", "0"]


def test_no_loop_uses_numbas_own_cache():
    users = [path.name for path in LIBRARY.rglob("*.py") if re.search("cache=True|enable_caching", path.read_text())]
    assert users == ["compiling.py"]


def test_copies_share_a_named_cache_until_one_is_edited(library, tmp_path):
    other = shutil.copytree(library, tmp_path / "other" / "srefuse", copy_function=shutil.copyfile)
    named = {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    assert [run(library, **named), run(other, **named)] == [["80", "0"], ["80", "1"]]
    (other / "arrays.py").write_text((other / "arrays.py").read_text().replace("HOP = 80", "HOP = 160"))
    assert [run(other, **named), run(library, **named)] == [["160", "0"], ["80", "1"]]


def test_of_jobs_that_start_together_one_compiles_and_the_others_never_import_the_compiler(library):
    code = "import atexit, sys; atexit.register(lambda: print('numba.np.arraymath' in sys.modules))"
    with ThreadPoolExecutor() as pool:
        outputs = sorted(pool.map(run, [library] * 3, [code] * 3))
    assert outputs == [["80", "0", "True"], ["80", "1", "False"], ["80", "1", "False"]]
