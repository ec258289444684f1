"""Runs tasks in parallel: in local worker processes, or through a Kaldi-style launcher."""

import multiprocessing
import os
import pickle
import shlex
import shutil
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, suppress
from pathlib import Path

from srefuse.engine.lock import when_orphaned
from srefuse.engine.progress import showing_progress
from srefuse.engine.tasks import Task, use_one_thread
from srefuse.errors import InputError
from srefuse.files.atomic import temporary_for
from srefuse.sources import LIBRARY

LOG_LINES = 20  # of a failed job that are shown
JOB_VARIABLES = ("OMP_", "OPENBLAS_", "MKL_", "NUMBA_", "HF_HOME", "HF_HUB_CACHE", "HF_HUB_OFFLINE")  # as prefixes
NFS_SECONDS = 60  # that a file server may take to show what another node wrote


class Jobs:
    def __init__(self, work: Path, count: int, launcher: str) -> None:
        self.work, self.count, self.launcher = work, count, launcher
        self.logs = work / "exp" / "log"
        self._pool: ProcessPoolExecutor | None = None

    def run(self, title: str, tasks: Sequence[Task]) -> None:
        """Run the unfinished tasks, in order. `title` names the progress bar and the logs."""
        pending = [task for task in tasks if not task.folder.exists()]
        if not pending:
            return
        for parent in {task.folder.parent for task in pending}:
            for half_done in parent.glob(".*"):  # by killed jobs
                shutil.rmtree(half_done, ignore_errors=True)
        self.logs.mkdir(parents=True, exist_ok=True)
        with showing_progress(title, len(tasks), len(tasks) - len(pending)) as report:
            if self.launcher:
                self._launch(title, pending, report)
            else:
                self._run_here(title, pending, report)

    def _run_here(self, title: str, tasks: Sequence[Task], report: Callable[[int], object]) -> None:
        if self._pool is None:  # kept for the whole step, so each worker imports and loads things once
            sys.stdout.flush()
            context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
            self._pool = ProcessPoolExecutor(self.count, context, _start_worker, (os.getpid(),))
        logs = [self.logs / f"{title}.{number}.log" for number in range(1, len(tasks) + 1)]
        try:
            futures = {self._pool.submit(_run_logged, task, log): log for task, log in zip(tasks, logs, strict=True)}
            for finished, future in enumerate(as_completed(futures), 1):
                if not future.result():
                    raise _failure(title, futures[future])
                report(finished)
        except BaseException as error:
            for worker in multiprocessing.active_children():
                worker.kill()
            self._pool.shutdown(cancel_futures=True)
            self._pool = None
            if isinstance(error, BrokenProcessPool):
                raise InputError(
                    f"a job of '{title}' was killed, perhaps for lack of memory (then lower --nj). "
                    "The same command resumes the run"
                ) from None
            raise

    def _launch(self, title: str, tasks: Sequence[Task], report: Callable[[int], object]) -> None:
        if "JOB" in f"{self.work} {sys.executable} {LIBRARY} {title}":
            raise InputError("a launcher replaces JOB wherever it stands: use folders without JOB in their names")
        count = min(self.count, len(tasks))
        logs = [self.logs / f"{title}.{job}.log" for job in range(1, count + 1)]
        for log in logs:
            log.unlink(missing_ok=True)
        listing = temporary_for(self.work / "tasks")  # only this run's jobs read this pickle, and it goes when they do
        paths = ":".join(filter(None, dict.fromkeys([str(LIBRARY.parent), *os.getenv("PYTHONPATH", "").split(":")])))
        # Kaldi's queue.pl and slurm.pl pass on no variable but PATH.
        passed = {name: value for name, value in os.environ.items() if name.startswith(JOB_VARIABLES)}
        variables = [f"{name}={value}" for name, value in (passed | {"PYTHONPATH": paths, "PYTHONUTF8": "1"}).items()]
        job = ["env", *variables, sys.executable, "-P", "-m", "srefuse.engine.tasks", str(listing)]
        command = [*shlex.split(self.launcher), f"JOB=1:{count}", f"{self.logs}/{title}.JOB.log"]
        try:
            listing.write_bytes(pickle.dumps(tasks))
            with _guarded([*command, *job, "JOB", str(count)]) as launcher:
                while launcher.returncode is None:
                    with suppress(subprocess.TimeoutExpired):
                        launcher.wait(1)
                    report(len(tasks) - len(_unfinished(tasks)))
            deadline = time.monotonic() + NFS_SECONDS
            while launcher.returncode == 0 and _unfinished(tasks) and time.monotonic() < deadline:
                time.sleep(1)
        finally:
            listing.unlink(missing_ok=True)
        if unfinished := _unfinished(tasks):
            raise _failure(title, logs[unfinished[0] % count])


def _unfinished(tasks: Sequence[Task]) -> list[int]:
    """The indices of the tasks without a folder. Their parents are listed, since NFS remembers an absent name."""
    present = {path for parent in {task.folder.parent for task in tasks} for path in parent.glob("*")}
    return [index for index, task in enumerate(tasks) if task.folder not in present]


@contextmanager
def _guarded(command: list[str]) -> Iterator[subprocess.Popen[bytes]]:
    """A launcher whose process group gets SIGTERM when the block ends, even if it ends by SIGKILL."""
    with subprocess.Popen(["sh", "-c", "read -r _; kill -s TERM 0"], stdin=subprocess.PIPE, process_group=0) as guard:
        launcher = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=guard.pid)
        try:
            yield launcher
        finally:
            guard.communicate()
            launcher.wait()


def _start_worker(step: int) -> None:
    signal.signal(signal.SIGINT, lambda *_: None)  # the step stops its workers; a wav.scp pipe would inherit SIG_IGN
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    when_orphaned(lambda: os._exit(1), step)
    use_one_thread()


def _run_logged(task: Task, log: Path) -> bool:
    with log.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    print(f"task {task.folder}", flush=True)
    try:
        task.run()
        print(f"done in {task.cpu_seconds:.1f} CPU seconds")
    except InputError as error:
        print(f"error: {error}")
    except OSError:
        raise  # with a full disk, the log could not take it
    except Exception:
        traceback.print_exc(file=sys.stdout)
    sys.stdout.flush()
    return task.folder.exists()


def _failure(title: str, log: Path) -> InputError:
    if not log.exists():
        return InputError(f"a job of '{title}' did not start: check --cmd")
    lines = log.read_text(errors="replace").splitlines()[-LOG_LINES:]
    return InputError(
        f"a job of '{title}' failed. Its log, {log}, ends:\n" + "\n".join(f"  | {line}" for line in lines)
    )
