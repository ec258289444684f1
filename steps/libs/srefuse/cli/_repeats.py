"""argparse keeps the last of a repeated option, and drops the others without a word."""

import argparse
from typing import Any

from srefuse.errors import InputError
from srefuse.options import Parser


class StoreOnce(argparse.Action):
    def __call__(self, parser: Any, options: argparse.Namespace, value: Any, option: str | None = None) -> None:
        earlier = vars(options).setdefault("_given", {}).setdefault(self.dest, value) if option else value
        if earlier != value:
            raise InputError(f"{option} is given twice, as '{earlier}' and as '{value}'; it takes one value")
        setattr(options, self.dest, value)


def refuse_repeats(parser: Parser) -> None:
    """Make it an error to give two values to an option that takes one. Call this before adding the options."""
    parser.register("action", None, StoreOnce)
