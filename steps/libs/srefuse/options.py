"""Command-line parsing that suggests the right name for a mistyped option."""

import argparse
import os
from collections.abc import Sequence
from typing import Any

from srefuse.errors import unknown


class Parser(argparse.ArgumentParser):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        kwargs.setdefault("formatter_class", argparse.RawDescriptionHelpFormatter)
        kwargs["allow_abbrev"] = False
        super().__init__(*args, **kwargs)

    def parse(self, arguments: Sequence[str] | None = None) -> argparse.Namespace:
        """Options may stand before, between or after the other arguments."""
        parsed, extra = self.parse_known_intermixed_args(arguments)
        for word in extra:
            if word.startswith("-"):
                raise unknown("option", word.partition("=")[0], self._option_string_actions)
        if extra:
            self.error(f"unexpected argument '{extra[0]}'")
        return parsed


def cores() -> int:
    """How many processors this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def whole_number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number")
    return int(text)


def positive_integer(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)
