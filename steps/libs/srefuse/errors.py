"""Errors that are the user's to fix, and how programs report them."""

import difflib
import sys
from collections.abc import Callable, Iterable
from typing import NoReturn


class InputError(ValueError):
    """Bad input or settings. The message names the file and line, utterance or setting."""


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """The error for a mistyped name, with the nearest right one."""
    names = sorted(known)
    spellings = {known.lower(): known for known in names}
    close = difflib.get_close_matches(name.lower(), spellings, n=1)
    hint = f"did you mean '{spellings[close[0]]}'?" if close else f"choose from: {', '.join(names)}"
    return InputError(f"unknown {what} '{name}'; {hint}")


def run_program(main: Callable[[], int | None]) -> NoReturn:
    """Exit with main's status. Bad input and system errors get one message and status 2."""
    try:
        sys.exit(main())
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
