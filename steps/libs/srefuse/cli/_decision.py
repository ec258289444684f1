"""The exit status of the commands that decide."""

import traceback
from collections.abc import Callable

from srefuse.errors import InputError


def status_of(decide: Callable[[], bool]) -> int:
    """0 for yes and 1 for no. Python's own status for a crash is 1 too, which would read as a decision."""
    try:
        return 0 if decide() else 1
    except (InputError, OSError):
        raise
    except Exception:
        traceback.print_exc()
        return 2
