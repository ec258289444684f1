"""Taking a folder for a run: only a new one or the recipe's own, and only for one run at a time."""

import fcntl
import os
import signal
import threading
import time
from collections.abc import Callable
from pathlib import Path

from srefuse.errors import InputError
from srefuse.files.atomic import TEMPORARY

HELD = "SREFUSE_LOCKED"  # the folder whose lock this process inherited
HOLDER = "SREFUSE_LOCKED_BY"
HOST = os.uname().nodename
ORPHAN_SECONDS = 60


def check_ours(work: Path, *more: str) -> None:
    """Refuse a folder that no run has used, if it holds anything under a name that a run writes."""
    if not any((work / mark).exists() for mark in (".records", "data/.written.json")):  # the second is 0.2.0's
        for name in ("data", "exp", "corpus", ".scratch", *more):
            if (work / name).is_file() or any((work / name).glob("*")):
                raise InputError(f"{work} holds a {name} that the recipe did not write: give another --work")


def lock_work(work: Path, holder: int | None = None) -> None:
    """Hold the lock until this process, and all that inherit from it, have ended. `holder` is named as its owner."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if os.environ.get(HELD) == str(work):
        when_orphaned(lambda: os._exit(1), int(os.environ.get(HOLDER) or os.getppid()))
        return
    check_ours(work)
    (work / ".records").mkdir(parents=True, exist_ok=True)
    descriptor = os.open(work / ".lock", os.O_RDWR | os.O_CREAT, 0o666)
    deadline = time.monotonic() + ORPHAN_SECONDS
    while not _try_lock(descriptor):
        process, host = _holder(descriptor)  # if it was killed, its jobs are on their way out
        if host != HOST or _is_alive(process) or time.monotonic() > deadline:
            raise _in_use(work, descriptor)
        time.sleep(0.05)
    os.pwrite(descriptor, f"{holder or os.getpid()} {HOST}\n".ljust(512).encode(), 0)
    os.set_inheritable(descriptor, True)
    os.environ.update({HELD: str(work), HOLDER: str(os.getpid())})
    _remove_partial_files(work)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _holder(descriptor: int) -> tuple[str, str]:
    """The process and the host that the lock file names."""
    process, host, *_ = [*os.pread(descriptor, 512, 0).decode(errors="replace").split(), HOST, HOST]
    return process, host


def _in_use(work: Path, descriptor: int) -> InputError:
    process, host = _holder(descriptor)
    return InputError(f"another run (process {process} on {host}) is using {work}: wait, or give another --work")


def when_orphaned(action: Callable[[], object], ancestor: int) -> None:
    """Act once the parent process or this ancestor has died, which a SIGKILL gives it no chance to tell."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent and _is_alive(str(ancestor)):
            time.sleep(0.1)
        action()

    threading.Thread(target=watch, daemon=True).start()


def _remove_partial_files(work: Path) -> None:
    """Delete the half-written files that a killed run left."""
    trees = (entry for name in ("data", "exp", ".records") for entry in os.walk(work / name))
    for folder, _, names in [next(os.walk(work)), *trees]:
        for name in names:
            if (match := TEMPORARY.match(name)) and not _is_alive(match[1]):
                Path(folder, name).unlink(missing_ok=True)


def _is_alive(process: str) -> bool:
    try:
        os.kill(int(process), 0)
    except (ProcessLookupError, ValueError, OverflowError):
        return False
    except PermissionError:
        pass
    status = Path("/proc", process, "stat")  # a killed process stays until its parent asks after it
    try:
        return status.read_bytes().rpartition(b") ")[2][:1] != b"Z"
    except OSError:
        return True
