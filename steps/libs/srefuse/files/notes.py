"""`notes.txt`, in which stage 0 says what it chose or dropped, one note a line.

A note that starts with `caution:` changes how the run's figures should be read, so stage 10 shows it beside them.
"""

from collections.abc import Iterable

CAUTION = "caution:"


def caution(text: str) -> str:
    """Mark a note as a caution."""
    return f"{CAUTION} {' '.join(text.split())}"


def cautions_among(notes: Iterable[str]) -> list[str]:
    """The text of each caution, without its mark."""
    lines = map(str.strip, notes)
    return [line[len(CAUTION) :].strip() for line in lines if line.lower().startswith(CAUTION)]
