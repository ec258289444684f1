"""The options that state an operating point."""

import argparse

from srefuse.numerics.metrics import NIST_COSTS, Costs
from srefuse.options import Parser


def add_costs(parser: Parser) -> None:
    for option, default, meaning in (
        ("--c-miss", NIST_COSTS.miss, "the cost of a miss"),
        ("--c-fa", NIST_COSTS.false_alarm, "the cost of a false alarm"),
        ("--p-target", NIST_COSTS.target_prior, "the prior of a target"),
    ):
        parser.add_argument(option, type=float, default=default, metavar="X", help=f"{meaning} (default %(default)s)")


def costs_of(options: argparse.Namespace) -> Costs:
    return Costs(options.c_miss, options.c_fa, options.p_target)
