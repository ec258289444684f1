"""One run at a time in a work folder."""

import fcntl
import os
import signal
import threading
import time
from collections.abc import Callable
from pathlib import Path

from srefuse.errors import InputError

HELD = "SREFUSE_LOCKED"  # the folder whose lock this process inherited
ORPHAN_SECONDS = 60


def lock_work(work: Path) -> None:
    """Hold the lock until this process, and all that inherit from it, have ended."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if os.environ.get(HELD) == str(work):
        when_orphaned(lambda: os.kill(os.getpid(), signal.SIGTERM))
        return
    work.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(work / ".lock", os.O_RDWR | os.O_CREAT)
    deadline = time.monotonic() + ORPHAN_SECONDS
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        except BlockingIOError:
            # If the holder was killed, its jobs are on their way out.
            holder = os.pread(descriptor, 32, 0).decode().strip()
            if _is_alive(holder) or time.monotonic() > deadline:
                raise InputError(
                    f"another run (process {holder}) is using {work}: wait, or give another --work"
                ) from None
            time.sleep(0.05)
    os.pwrite(descriptor, f"{os.getpid():<31}\n".encode(), 0)
    os.set_inheritable(descriptor, True)
    os.environ[HELD] = str(work)


def when_orphaned(action: Callable[[], object]) -> None:
    """Act once the parent process has died, which a SIGKILL gives it no chance to tell."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        action()

    threading.Thread(target=watch, daemon=True).start()


def _is_alive(process: str) -> bool:
    try:
        os.kill(int(process), 0)
    except (ProcessLookupError, ValueError):
        return False
    except PermissionError:
        pass
    return True
