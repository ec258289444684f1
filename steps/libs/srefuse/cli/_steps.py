"""Starts the steps of run.sh as forks of one Python, so that a run imports its libraries once and not in every step.

The other end is `step`, in utils/parse_options.sh. A request is a count and then that many words, each ended by a NUL.
Its reply is the step's exit status, ended likewise.
"""

import atexit
import gc
import os
import runpy
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import NoReturn

from srefuse.corpus.stamps import file_states
from srefuse.errors import ProgramEnd
from srefuse.sources import LIBRARY, find_recipe, source_digests

REQUESTS, REPLIES = 7, 8  # descriptors
IDLE_SECONDS = 0.1  # of CPU time. A step that takes less had next to nothing to do
WORKING_MODULES = [  # which most steps import once they have work, or their jobs do
    "multiprocessing.popen_fork",
    "multiprocessing.synchronize",
    "numba.cpython.charseq",
    "scipy.sparse",
    "soundfile",
    "srefuse.files.scores",
    "srefuse.stages.extraction",
    "srefuse.stages.scoring",
    "tqdm",
]


def code_state() -> dict[str, str]:
    """A value that changes when a source file of the recipe is edited, or a package is installed."""
    trees = (entry for top in (LIBRARY, find_recipe() / "local") for entry in os.walk(top))
    sources = [f"{folder}/{name}" for folder, _, names in trees for name in names if name.endswith(".py")]
    return file_states([*sources, *(folder for folder in sys.path if folder.endswith("-packages"))])


def reply(text: str) -> None:
    with suppress(BrokenPipeError):  # the shell was killed, and its requests are about to end
        os.write(REPLIES, os.fsencode(text) + b"\0")


def serve(imported_code: dict[str, str]) -> None:
    """Run each step that the shell asks for. `imported_code` is the `code_state` of this process's modules."""
    on_interrupt = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the step and the shell to act on
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    with suppress(Exception):  # a damaged file is for the step that needs it to report
        source_digests(*LIBRARY.rglob("*.py"))  # which each step would read for its fingerprints
    words, last_seconds = _words(), 0.0
    while command := list(islice(words, int(next(words, "0")))):
        if last_seconds > IDLE_SECONDS:
            import_working_modules()
        is_edited = code_state() != imported_code
        sys.stdout.flush()
        gc.freeze()  # or the step's collections would copy every page that it shares
        if (step := os.fork()) == 0:
            signal.signal(signal.SIGINT, on_interrupt)
            os.close(REQUESTS)
            os.close(REPLIES)
            if is_edited:  # fingerprints name the code on the disk, so that is what must run
                os.execv(command[0], command)
            _become(command)
        _, ending, usage = os.wait4(step, 0)
        status, last_seconds = os.waitstatus_to_exitcode(ending), usage.ru_utime
        if status < 0 and -status not in (signal.SIGINT, signal.SIGPIPE):  # as a shell would
            print(f"error: {command[0]}: {signal.strsignal(-status)}", file=sys.stderr)
        reply(str(status if status >= 0 else 128 - status))


def _words() -> Iterator[str]:
    rest = b""
    while received := os.read(REQUESTS, 1 << 16):
        *words, rest = (rest + received).split(b"\0")
        yield from map(os.fsdecode, words)


@cache
def import_working_modules() -> None:
    with suppress(Exception):  # a damaged module is for the step that needs it to report
        for name in WORKING_MODULES:
            import_module(name)
        import_module("srefuse.compiling").start_runtime()


def _become(command: list[str]) -> NoReturn:
    """Run a Python program in this process, and end with it."""
    gc.enable()
    sys.argv = command
    sys.path.insert(0, str(Path(command[0]).resolve().parent))
    try:
        runpy.run_path(command[0], run_name="__main__")
    except ProgramEnd as end:
        # End as Python does, but without freeing the modules, which would copy every page shared with the parent.
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        os._exit(end.status)
    sys.exit()
