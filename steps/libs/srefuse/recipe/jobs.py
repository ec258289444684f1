"""Runs tasks in parallel: in local worker processes, or through a Kaldi-style launcher."""

import multiprocessing
import os
import pickle
import shlex
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from pathlib import Path

from srefuse.errors import InputError
from srefuse.recipe.digests import LIBRARY
from srefuse.recipe.lock import when_orphaned
from srefuse.recipe.tasks import Task, use_one_thread

LOG_LINES = 20  # of a failed job that are shown


class Jobs:
    def __init__(self, work: Path, count: int, launcher: str) -> None:
        self.work, self.count, self.launcher = work, count, launcher
        self.logs = work / "exp" / "log"
        self._pool: ProcessPoolExecutor | None = None

    def run(self, title: str, tasks: Sequence[Task]) -> None:
        """Run the unfinished tasks, in order. `title` names the progress bar and the logs."""
        from tqdm import tqdm

        pending = [task for task in tasks if not task.folder.exists()]
        if not pending:
            return
        self.logs.mkdir(parents=True, exist_ok=True)
        tqdm.monitor_interval = 0  # its thread would be running at the fork
        done = len(tasks) - len(pending)
        with tqdm(total=len(tasks), initial=done, desc=f"  {title}", unit="shard", leave=False, disable=None) as bar:
            if self.launcher:
                self._launch(title, pending, lambda finished: bar.update(done + finished - bar.n))
            else:
                self._run_here(title, pending, bar.update)

    def _run_here(self, title: str, tasks: Sequence[Task], advance: Callable[[], object]) -> None:
        if self._pool is None:  # kept for the whole step, so each worker imports and loads things once
            sys.stdout.flush()
            context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
            self._pool = ProcessPoolExecutor(self.count, context, _start_worker)
        logs = [self.logs / f"{title}.{number}.log" for number in range(1, len(tasks) + 1)]
        try:
            futures = {self._pool.submit(_run_logged, task, log): log for task, log in zip(tasks, logs, strict=True)}
            for future in as_completed(futures):
                if not future.result():
                    raise _failure(title, futures[future])
                advance()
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
        if "JOB" in f"{self.work} {sys.executable} {LIBRARY}":
            raise InputError("a launcher replaces JOB wherever it stands: use folders without JOB in their names")
        count = min(self.count, len(tasks))
        logs = [self.logs / f"{title}.{job}.log" for job in range(1, count + 1)]
        for log in logs:
            log.unlink(missing_ok=True)
        # Only this run's jobs read this pickle, and it is gone when they are.
        with tempfile.NamedTemporaryFile(dir=self.work, prefix=".tasks.") as listing:
            pickle.dump(tasks, listing)
            listing.flush()
            job = ["env", f"PYTHONPATH={LIBRARY.parent}", sys.executable, "-m", "srefuse.recipe.tasks", listing.name]
            command = [*shlex.split(self.launcher), f"JOB=1:{count}", f"{self.logs}/{title}.JOB.log"]
            launcher = subprocess.Popen([*command, *job, "JOB", str(count)], process_group=0)
            try:
                while launcher.returncode is None:
                    with suppress(subprocess.TimeoutExpired):
                        launcher.wait(1)
                    report(sum(task.folder.exists() for task in tasks))
            finally:
                if launcher.returncode is None:
                    os.killpg(launcher.pid, signal.SIGTERM)
                    launcher.wait()
        for index, task in enumerate(tasks):
            if not task.folder.exists():
                raise _failure(title, logs[index % count])


def _start_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the step stops its workers
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    when_orphaned(lambda: os._exit(1))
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
