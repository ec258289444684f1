"""One run at a time in a work folder."""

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
ORPHAN_SECONDS = 60


def lock_work(work: Path) -> None:
    """Hold the lock until this process, and all that inherit from it, have ended."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if os.environ.get(HELD) == str(work):
        when_orphaned(lambda: os._exit(1), int(os.environ.get(HOLDER) or os.getppid()))
        return
    work.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(work / ".lock", os.O_RDWR | os.O_CREAT, 0o666)
    host, deadline = os.uname().nodename, time.monotonic() + ORPHAN_SECONDS
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        except BlockingIOError:
            # If the holder was killed, its jobs are on their way out.
            holder, place, *_ = [*os.pread(descriptor, 512, 0).decode(errors="replace").split(), host, host]
            if place != host or _is_alive(holder) or time.monotonic() > deadline:
                raise InputError(
                    f"another run (process {holder} on {place}) is using {work}: wait, or give another --work"
                ) from None
            time.sleep(0.05)
    os.pwrite(descriptor, f"{os.getpid()} {host}\n".ljust(512).encode(), 0)
    os.set_inheritable(descriptor, True)
    os.environ.update({HELD: str(work), HOLDER: str(os.getpid())})
    _remove_partial_files(work)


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
