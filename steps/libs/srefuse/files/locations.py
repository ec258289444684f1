"""Where the paths of a wav.scp start from, also inside its commands."""

import os
import shlex
from pathlib import Path

from srefuse.files.audio import Source


def pipe_words(command: str) -> list[str]:
    """The words of a command, some of which may name its files."""
    words = shlex.shlex(command, posix=True, punctuation_chars=True)
    words.whitespace_split = True
    try:
        return [os.path.expanduser(os.path.expandvars(word)) for word in words]  # noqa: PTH111
    except ValueError:  # the shell will report the open quote
        return []


def located(sources: dict[str, Source], folder: Path | None) -> dict[str, Source]:
    """Make locations independent of the current folder.

    A table's relative paths all start from one place: whichever holds most of them, of the places around `folder`,
    the table's own, and the current one. With no `folder` they start from the current one, as in Kaldi.
    """
    bases = [Path.cwd()]
    if folder is not None:
        above = folder.absolute().parents  # the corpus's root, and for data/train that of its Kaldi recipe
        bases[:0] = [*above[:1], folder.absolute(), *above[1:4]]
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
