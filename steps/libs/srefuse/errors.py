"""Errors that are the user's to fix, and how programs report them."""

import atexit
import difflib
import gc
import os
import select
import signal
import sys
from collections.abc import Callable, Iterable
from typing import NoReturn

STDOUT = 1


class InputError(ValueError):
    """Bad input or settings. The message names the file and line, utterance or setting."""


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a mistyped name, with the nearest right one."""
    names = sorted(known)
    spellings = {known.lower(): known for known in names}
    close = difflib.get_close_matches(name.lower(), spellings, n=1)
    hint = f"did you mean '{spellings[close[0]]}'?" if close else f"choose from: {', '.join(names)}"
    return InputError(f"unknown {what} '{name}'; {hint}")


class ProgramEnd(SystemExit):
    """The exit of `run_program`, by which time the program has written all its output."""

    def __init__(self, status: int) -> None:
        super().__init__(status)
        self.status = status


def run_program(main: Callable[[], int | None]) -> NoReturn:
    """Exit with main's status. Bad input and system errors get one message and status 2."""
    atexit.register(gc.freeze)  # Python's last search for garbage takes up to a fifth of a short program's time
    try:
        try:
            status = main() or 0
        finally:
            print(end="", flush=True)  # at exit, a failure to write could no longer be reported
    except (InputError, OSError) as error:
        if isinstance(error, BrokenPipeError) and _has_no_reader(STDOUT):
            status = 128 + signal.SIGPIPE  # in silence, as other programs end when `head` has seen enough
        else:
            print(f"error: {error}", file=sys.stderr)
            status = 2
        _drop_unwritten_output()
    except KeyboardInterrupt:
        status = 130
    raise ProgramEnd(status)


def _has_no_reader(descriptor: int) -> bool:
    events = select.poll()
    events.register(descriptor, select.POLLERR | select.POLLHUP)
    return bool(events.poll(0))


def _drop_unwritten_output() -> None:
    """Python would try it again at exit, and complain."""
    try:
        print(end="", flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), STDOUT)
