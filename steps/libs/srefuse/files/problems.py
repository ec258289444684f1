"""Faults gathered across many files, so that one message lists them all."""

from collections.abc import Iterator
from contextlib import contextmanager

from srefuse.errors import InputError

SHOWN = 20  # of each kind of fault; the rest are counted
WIDTH = 600


class Problems:
    def __init__(self) -> None:
        self.kinds: dict[str, list[str]] = {}

    def __len__(self) -> int:
        return sum(map(len, self.kinds.values()))

    def add(self, message: str, kind: str = "") -> None:
        """Faults of one `kind` are listed together, so that a thousand of one do not hide another."""
        if len(message) > WIDTH:
            message = f"{message[: WIDTH // 2]} ... {message[-WIDTH // 2 :]}"
        self.kinds.setdefault(kind or message, []).append(message)

    def lines(self, shown: int | None = SHOWN) -> Iterator[str]:
        for messages in self.kinds.values():
            yield from messages[:shown]
            if shown is not None and len(messages) > shown:
                yield f"... and {len(messages) - shown} more like that"

    def raise_any(self) -> None:
        if len(self) == 1:
            raise InputError(next(self.lines()))
        if self.kinds:
            raise InputError("\n  ".join([f"{len(self)} problems:", *self.lines()]))


@contextmanager
def gathering(problems: Problems | None = None) -> Iterator[Problems]:
    """Add to the caller's list or, if there is none, raise this block's faults at its end."""
    own = Problems() if problems is None else problems
    yield own
    if problems is None:
        own.raise_any()
