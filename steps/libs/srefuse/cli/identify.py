"""Rank the enrolled speakers for a recording. Exits with 0 if it is one of them, 1 if none, and 2 with no verdict."""

import argparse
import json

from srefuse.cli._costs import add_costs, costs_of
from srefuse.cli._decision import status_of
from srefuse.cli._speaker_options import model_parser
from srefuse.options import positive_integer
from srefuse.verification.verifier import Verifier


def main(arguments: list[str]) -> int:
    parser = model_parser("identify", __doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--top", type=positive_integer, default=10, metavar="N", help="speakers to rank (%(default)s)")
    add_costs(parser)
    parser.add_argument("audio", metavar="AUDIO")
    options = parser.parse(arguments)
    return status_of(lambda: _identify(options))


def _identify(options: argparse.Namespace) -> bool:
    found = Verifier(options.model).identify(options.audio, costs_of(options), options.channel, options.top)
    if options.json:
        ranking = [{"speaker": name, "llr": llr} for name, llr in found.ranking]
        print(json.dumps(vars(found) | {"ranking": ranking}))
    else:
        print(f"identified: {found.speaker}" if found else "none of the enrolled speakers")
        print(f"  log-likelihood ratios, against a threshold of {found.threshold:+.2f} for {found.enrolled} enrolled:")
        for name, llr in found.ranking:
            print(f"  {llr:+7.2f}  {name}")
    return bool(found)
