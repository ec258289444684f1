"""What the speed and scale benchmarks share: clocks, a description of the machine, and tables."""

import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_info

from srefuse.errors import InputError
from srefuse.files.datadir import DataDir
from srefuse.sources import find_recipe

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
RECIPE = find_recipe()


class Cost(NamedTuple):
    cpu: float  # seconds, with those of child processes
    wall: float


def timed(action: Callable[[], object]) -> Cost:
    before, start = os.times(), time.perf_counter()
    action()
    return Cost(sum(os.times()[:4]) - sum(before[:4]), time.perf_counter() - start)


def call(*command: object, statuses: Sequence[int] = (0,)) -> int:
    """Returns the peak memory in bytes of the largest process that the command started."""
    with tempfile.TemporaryFile() as log:
        environment = os.environ | {"SREFUSE_PYTHON": sys.executable}
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, env=environment)
        _, ending, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(ending)
        if process.returncode not in statuses:
            log.seek(0)
            raise InputError(f"{' '.join(map(str, command))} failed:\n{log.read()[-2000:].decode(errors='replace')}")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def background_of(corpus: str, work: Path) -> DataDir:
    call(sys.executable, RECIPE / "local" / "prepare.py", corpus, work)
    return DataDir(work / "data" / "background")


@contextmanager
def scratch_folder(kept: Path | None) -> Iterator[Path]:
    if kept:
        kept.mkdir(parents=True, exist_ok=True)
        yield kept.resolve()
    else:
        with tempfile.TemporaryDirectory() as name:
            yield Path(name)


def machine() -> str:
    listing = Path("/proc/cpuinfo").read_text() if sys.platform == "linux" else ""
    processor = [*re.findall(r"model name\s*: (.*)", listing), platform.machine()][0]
    libraries = (library for library in threadpool_info() if library["user_api"] == "blas")
    blas = sorted({f"{b['internal_api']} {b['version']} ({b.get('architecture')} kernel)" for b in libraries})
    forced = " OPENBLAS_CORETYPE chose the kernel." if "OPENBLAS_CORETYPE" in os.environ else ""
    versions = f"Python {platform.python_version()}, numpy {np.__version__}, {', '.join(blas)}"
    return f"{processor}, {CORES} cores; {versions}.{forced}"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])
