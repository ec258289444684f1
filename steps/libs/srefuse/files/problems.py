"""Faults gathered across many files, so that one message lists them all."""

from collections.abc import Iterator
from contextlib import contextmanager

from srefuse.errors import InputError

SHOWN = 20  # of each kind of fault; the rest are counted
WIDTH = 600


class Problems:
    def __init__(self) -> None:
        self.kinds: dict[str, list[str]] = {}
        self.advice: dict[str, None] = {}

    def __len__(self) -> int:
        return sum(map(len, self.kinds.values()))

    def add(self, message: str, kind: str = "") -> None:
        """Faults of one `kind` are listed together, so that a thousand of one do not hide another."""
        if len(message) > WIDTH:
            message = f"{message[: WIDTH // 2]} ... {message[-WIDTH // 2 :]}"
        self.kinds.setdefault(kind or message, []).append(message)

    def advise(self, advice: str) -> None:
        """A way out, shown once below the faults."""
        self.advice[advice] = None

    def lines(self, shown: int | None = SHOWN) -> Iterator[str]:
        for messages in self.kinds.values():
            yield from messages[:shown]
            if shown is not None and len(messages) > shown:
                yield f"... and {len(messages) - shown} more like that"

    def raise_any(self, shown: int | None = SHOWN) -> None:
        if self.kinds:
            heading = [f"{len(self)} problems:"] if len(self) > 1 else []
            raise InputError("\n".join(["\n  ".join([*heading, *self.lines(shown)]), *self.advice]))


@contextmanager
def gathering(problems: Problems | None = None) -> Iterator[Problems]:
    """Add to the caller's list or, if there is none, raise this block's faults at its end."""
    own = Problems() if problems is None else problems
    yield own
    if problems is None:
        own.raise_any()
