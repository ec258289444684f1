#!/usr/bin/env python3
"""Run a command as a Slurm job array and wait for it, in the manner of Kaldi's launchers.

    utils/slurm.py --mem 4G JOB=1:10 exp/log/name.JOB.log program --part JOB
    ./run.sh --nj 100 --cmd "utils/slurm.py --mem 4G --partition short"

The exit status is 0 only if every job's was. Ctrl-C and SIGTERM cancel the jobs.
"""

import argparse
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from srefuse.errors import InputError, run_program, unknown
from srefuse.options import Parser, positive_integer

RANGE = re.compile(r"(\w+)=(\d+)(?::(\d+))?")
OPERATOR = re.compile(r"\|\|?|&&|;|<|\d?>>?|\d?>&\d")  # such a word reaches the shell, as in Kaldi
ENDED = re.compile(rb"# Ended \(code (\d+)\)")
LONGEST_PAUSE = 10  # seconds between questions to the scheduler
LOG_WAIT = 75  # seconds for a log to show its end: NFS caches a folder's listing for up to a minute
FAILED_LOG_WAIT = 5  # the same, once Slurm has said that a job failed, when only the message depends on the log
SILENT_POLLS = 60  # that the scheduler may fail to answer in a row

signals: list[int] = []  # that have arrived


class JobArray(NamedTuple):
    number: str
    cluster: str  # empty for the local one

    def ask(self, *command: str) -> subprocess.CompletedProcess[str]:
        """Run squeue or scancel on the array's own cluster: another may have a job of the same number."""
        on_cluster = [f"--clusters={self.cluster}"] if self.cluster else []
        return call(command[0], *on_cluster, *command[1:])

    def states(self, *options: str) -> tuple[list[str], subprocess.CompletedProcess[str]]:
        """The state of each of its rows in the queue, and squeue's whole answer."""
        result = self.ask("squeue", "--noheader", "--format=state=%T", f"--jobs={self.number}", *options)
        return re.findall(r"state=(\w+)", result.stdout), result  # with --clusters there are heading lines too


def parse_options() -> argparse.Namespace:
    parser = Parser(description=__doc__)
    parser.add_argument("--mem", help="for each job, such as 4G")
    parser.add_argument("--num-threads", type=positive_integer, metavar="N", help="cores for each job")
    parser.add_argument("--gpu", type=int, choices=range(65), default=0, metavar="N", help="GPUs for each job")
    parser.add_argument("--partition")
    parser.add_argument("--time", help="the limit for each job, such as 2:00:00")
    parser.add_argument("--max-jobs-run", type=positive_integer, metavar="N", help="at one time")
    parser.add_argument("--sbatch", action="append", default=[], metavar="OPTION", help="as in --sbatch=--account=lab")
    parser.add_argument("words", nargs=argparse.REMAINDER, metavar="[JOB=1:N] LOG COMMAND...")
    options, extra = parser.parse_known_args()
    if extra:
        raise unknown("option", extra[0].partition("=")[0], [f"--{name.replace('_', '-')}" for name in vars(options)])
    array = RANGE.fullmatch(options.words[0]) if options.words else None
    if len(words := options.words[bool(array) :]) < 2:
        parser.error("a log and a command are needed")
    options.log, *options.command = words
    options.name = array[1] if array else "\0"
    options.jobs = range(int(array[2]), int(array[3] or array[2]) + 1) if array else range(1, 2)
    if not options.jobs or (len(options.jobs) > 1 and options.name not in options.log):
        parser.error("the range must not be empty, and its name must stand in the log's name")
    return options


def job_script(command: list[str], name: str) -> str:
    def quoted(word: str) -> str:
        return word if OPERATOR.fullmatch(word) else '"$SLURM_ARRAY_TASK_ID"'.join(map(shlex.quote, word.split(name)))

    return f"""#!/usr/bin/env bash
set -o pipefail
echo "# Started on $(hostname) at $(date), as job ${{SLURM_ARRAY_JOB_ID}}_$SLURM_ARRAY_TASK_ID"
( {" ".join(map(quoted, command))} )
status=$?
echo "# Ended (code $status) at $(date)"
exit $status
"""


def call(*command: str, text: str = "") -> subprocess.CompletedProcess[str]:
    """Run a Slurm command in a session of its own: a Ctrl-C that ended sbatch would lose the job's number."""
    try:
        return subprocess.run(command, input=text, capture_output=True, text=True, start_new_session=True)
    except FileNotFoundError:
        raise InputError(f"there is no {command[0]} here: run this on a machine that can submit to Slurm") from None


def submit(options: argparse.Namespace) -> JobArray:
    limit = f"%{options.max_jobs_run}" if options.max_jobs_run else ""
    output = str(Path.cwd()).replace("%", "%%") / Path(options.log.replace("%", "%%").replace(options.name, "%a"))
    arguments = [f"--array={options.jobs[0]}-{options.jobs[-1]}{limit}", f"--output={output}", "--export=ALL"]
    arguments += [f"--job-name={Path(options.log).name.partition('.')[0]}", "--parsable"]
    arguments += [f"--{key}={value}" for key in ("mem", "partition", "time") if (value := getattr(options, key))]
    if options.num_threads:
        arguments.append(f"--cpus-per-task={options.num_threads}")
    if options.gpu:
        arguments.append(f"--gres=gpu:{options.gpu}")
    result = call("sbatch", *arguments, *options.sbatch, text=job_script(options.command, options.name))
    if result.returncode:
        raise InputError(f"Slurm refused the jobs:\n{result.stderr.strip()}")
    number, _, cluster = result.stdout.split()[-1].partition(";")
    return JobArray(number, cluster)


def sleep(seconds: float) -> bool:
    """Sleep and return True, or return False as soon as a signal arrives."""
    end = time.monotonic() + seconds
    while not signals and time.monotonic() < end:
        time.sleep(0.1)
    return not signals


def wait_for(array: JobArray) -> None:
    """Wait until the queue no longer lists the array. This needs no accounting database."""
    pause, failures = 0.2, 0
    while sleep(pause):
        states, result = array.states()
        if "Invalid job id" in result.stderr or not (result.returncode or states):
            return
        failures = failures + 1 if result.returncode else 0
        if failures > SILENT_POLLS:
            raise InputError(f"Slurm does not answer:\n{result.stderr.strip()}")
        pause = min(pause * 1.1, LONGEST_PAUSE)


def exit_code(log: Path) -> int | None:
    """The status that the job wrote in its log, or None if it never reached its end."""
    codes = ENDED.findall(log.read_bytes()) if log.is_file() else []
    return int(codes[-1]) if codes else None


def wait_for_logs(array: JobArray, logs: list[Path]) -> None:
    """Wait until each log shows its end, which a shared disk may do long after the job has left the queue."""
    has_failed = any(state != "COMPLETED" for state in array.states("--states=all")[0])
    for _ in range(FAILED_LOG_WAIT if has_failed else LOG_WAIT):
        for folder in {log.parent for log in logs}:
            os.scandir(folder).close()  # opening a folder makes NFS check it for changes
        if None not in map(exit_code, logs) or not sleep(1):
            return


def main() -> int:
    options = parse_options()
    logs = [Path(options.log.replace(options.name, str(job))) for job in options.jobs]
    for log in logs:
        log.parent.mkdir(parents=True, exist_ok=True)
        log.unlink(missing_ok=True)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: signals.append(number))
    array = submit(options)
    try:
        wait_for(array)
    finally:
        array.ask("scancel", "--quiet", array.number)
    wait_for_logs(array, logs)
    if signals:
        return 130
    failed = {log: code for log in logs if (code := exit_code(log)) != 0}
    for log, code in list(failed.items())[:5]:
        how = "died: it was cancelled, ran out of time or memory, or lost its node" if code is None else "failed"
        print(f"slurm.py: the job of {log} {how}", file=sys.stderr)
    if failed:
        print(f"slurm.py: {len(failed)} of {len(logs)} jobs did not succeed", file=sys.stderr)
    return int(bool(failed))


if __name__ == "__main__":
    run_program(main)
