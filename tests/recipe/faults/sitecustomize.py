"""Strikes a run at a chosen rename. Every shard, artifact and record appears by one, so these are all its moments.

FAULT_LOG lists the renames. FAULT is "ACTION COUNT PATTERN": act after that many renames whose target matches.
"""

import errno
import os
import re
import signal
import time


def refuse_link(*arguments, **options):
    raise OSError(errno.EPERM, "Operation not permitted")


def hang():
    os.close(os.open(f"{LOG}.hanging", os.O_CREAT))
    time.sleep(120)


ACTIONS = {
    "kill-run": lambda: os.kill(os.getsid(0), signal.SIGKILL),
    "kill-group": lambda: os.killpg(os.getsid(0), signal.SIGKILL),
    "kill-self": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "hang": hang,
}


def watched(rename):
    def call(source, target):
        rename(source, target)
        with open(LOG, "a+") as log:  # noqa: PTH123
            print(target, file=log, flush=True)
            log.seek(0)
            targets = log.readlines()
        if ACTION in ACTIONS and re.search(PATTERN, str(target)):
            if sum(bool(re.search(PATTERN, line)) for line in targets) < int(COUNT):
                return
            try:
                os.mkdir(f"{LOG}.struck")  # noqa: PTH102
            except FileExistsError:
                return
            ACTIONS[ACTION]()

    return call


if LOG := os.environ.get("FAULT_LOG"):
    ACTION, COUNT, PATTERN = (os.environ.get("FAULT") or "none 0 .").split(" ", 2)
    os.rename, os.replace = watched(os.rename), watched(os.replace)
    if ACTION == "no-links":
        os.link = refuse_link
