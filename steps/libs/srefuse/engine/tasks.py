"""A task: one call that fills one folder. Run as a program, this module is one job of a cluster's array."""

import ctypes
import os
import pickle
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from srefuse.arrays import Model
from srefuse.errors import run_program
from srefuse.files.models import save_model

RESULT = "result.npz"
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


class Task(NamedTuple):
    """Calls function(folder, *arguments). The folder appears once it is complete, and a rerun then skips the task."""

    folder: Path
    function: Callable[..., object]
    arguments: Sequence[Any]

    def run(self) -> None:
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        temporary = Path(tempfile.mkdtemp(prefix=".", dir=self.folder.parent))
        try:
            start = time.process_time()
            (temporary / "cpu_seconds").touch()
            self.function(temporary, *self.arguments)
            with (temporary / "cpu_seconds").open("r+") as file:  # fails if a newer run has cleared the folder away
                file.write(str(time.process_time() - start))
            if not self.folder.exists():
                temporary.rename(self.folder)
        except OSError as error:
            if error.errno and error.filename is None:  # a full disk names no file
                error.filename = str(self.folder)
            raise
        finally:
            shutil.rmtree(temporary, ignore_errors=True)

    @property
    def cpu_seconds(self) -> float:
        return float((self.folder / "cpu_seconds").read_text())


def save_result(folder: Path, function: Callable[..., Model], *arguments: Any) -> None:
    save_model(folder / RESULT, function(*arguments))


@cache  # a fork inherits the limits
def use_one_thread() -> None:
    """Limit the libraries to one thread. That fixes the order of every sum, so scores do not depend on --nj."""
    for library in ("OMP", "OPENBLAS", "MKL", "NUMBA"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    os.environ["VECLIB_MAXIMUM_THREADS"] = "1"
    threadpool_limits(1)
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        # glibc would hand each side's arrays back to the system, and the next side would fault them in again.
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 128 << 20)


def main() -> None:
    """Arguments: the task list that the step has just written, this job's number, and the number of jobs."""
    use_one_thread()
    listing, job, jobs = sys.argv[1:]
    for task in pickle.loads(Path(listing).read_bytes())[int(job) - 1 :: int(jobs)]:
        if not task.folder.exists():
            print(f"task {task.folder}", flush=True)
            task.run()


if __name__ == "__main__":
    run_program(main)
