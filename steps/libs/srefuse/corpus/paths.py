"""The paths and commands of wav.scp."""

import os
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # it brings in numpy, which a rerun with nothing to do never needs
    from srefuse.files.audio import Source


def fits_in_a_table(path: Path | None) -> bool:
    """Not with a tab, a line break or bytes that are not UTF-8."""
    return not re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", str(path))


def pipe_words(command: str) -> list[str]:
    """The words of a command, some of which may name its files."""
    words = shlex.shlex(command, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    try:
        return [os.path.expanduser(os.path.expandvars(word)) for word in words]  # noqa: PTH111
    except ValueError:  # the shell will report the open quote
        return []


def located(sources: dict[str, "Source"], bases: Sequence[Path]) -> dict[str, "Source"]:
    """Make locations independent of the current folder.

    A table's relative paths all start from one folder: that of `bases` under which most of them exist.
    """
    named = {
        recording: [word for word in pipe_words(source.location) if word]
        if source.is_pipe
        else [os.path.expanduser(source.location)]  # noqa: PTH111
        for recording, source in sources.items()
    }
    relative = sorted({name for names in named.values() for name in names if not name.startswith("/")})
    sample = relative[:: len(relative) // 200 + 1]
    base = max(bases, key=lambda base: sum(os.path.isfile(base / name) for name in sample))  # noqa: PTH113
    result = {}
    for recording, source in sources.items():
        if not source.is_pipe:
            location = str(base / named[recording][0])
        elif any(not name.startswith("/") and os.path.isfile(base / name) for name in named[recording]):  # noqa: PTH113
            location = f"cd {shlex.quote(str(base))} && {source.location}"
        else:
            location = source.location
        result[recording] = source._replace(location=location)
    return result
