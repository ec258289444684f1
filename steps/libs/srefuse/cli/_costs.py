"""The options that state operating points."""

import argparse

from srefuse.errors import InputError
from srefuse.numerics.metrics import NIST_COSTS, Costs
from srefuse.options import Parser

OPTIONS = {
    "--c-miss": (NIST_COSTS.miss, "the cost of a miss"),
    "--c-fa": (NIST_COSTS.false_alarm, "the cost of a false alarm"),
    "--p-target": (NIST_COSTS.target_prior, "the prior of a target"),
}


def add_costs(parser: Parser) -> None:
    for option, (default, meaning) in OPTIONS.items():
        parser.add_argument(option, type=float, action="append", metavar="X", help=f"{meaning} (default {default:g})")


def given_costs(options: argparse.Namespace) -> dict[str, list[float]]:
    """{option: its values}, of those on the command line."""
    found = {option: getattr(options, option.removeprefix("--").replace("-", "_")) for option in OPTIONS}
    return {option: values for option, values in found.items() if values}


def points_of(options: argparse.Namespace) -> tuple[Costs, ...]:
    """One operating point for each repeat of an option. An option that is given once holds for all of them."""
    given = given_costs(options)
    count = max(map(len, given.values()), default=1)
    columns = []
    for option, (default, _) in OPTIONS.items():
        values = given.get(option, [default])
        if len(values) not in (1, count):
            raise InputError(f"{option} is given {len(values)} times; give it once, or once for each of {count} points")
        columns.append(values * (count // len(values)))
    return tuple(dict.fromkeys(map(Costs, *columns)))


def costs_of(options: argparse.Namespace) -> Costs:
    """The operating point of a command that decides, and so can have only one."""
    for option, values in given_costs(options).items():
        if len(set(values)) > 1:
            raise InputError(f"{option} is given {len(values)} times, but a decision has one operating point")
    return points_of(options)[0]
