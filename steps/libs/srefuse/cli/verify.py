"""Decide whether a recording is of an enrolled speaker. Exits with 0 to accept, 1 to reject and 2 with no verdict."""

import argparse
import dataclasses
import json

from srefuse.cli._costs import add_costs, costs_of
from srefuse.cli._decision import status_of
from srefuse.cli._speaker_options import speaker_parser
from srefuse.verification.verifier import Verifier


def main(arguments: list[str]) -> int:
    parser = speaker_parser("verify", __doc__)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_costs(parser)
    parser.add_argument("audio", metavar="AUDIO")
    options = parser.parse(arguments)
    return status_of(lambda: _verify(options))


def _verify(options: argparse.Namespace) -> bool:
    costs = costs_of(options)
    verdict = Verifier(options.model).verify(options.name, options.audio, costs, options.channel, options.condition)
    decision = "accept" if verdict.accepted else "reject"
    adapted = ", adapted to its place" if verdict.adapted else ""
    if options.json:
        print(json.dumps({"speaker": options.name, "decision": decision, **dataclasses.asdict(verdict)}))
    else:
        print(f"{decision}: log-likelihood ratio {verdict.llr:+.2f} against a threshold of {verdict.threshold:+.2f}")
        if verdict.other_gender_llr is not None:
            print(f"  the test sounds of the other gender, so {verdict.other_gender_llr:+.2f} must reach it too")
        print(f"  at miss cost {costs.miss:g}, false-alarm cost {costs.false_alarm:g}, prior {costs.target_prior:g}")
        print(f"  {verdict.speech_seconds:.1f} s of speech, calibrated as {verdict.condition}{adapted}")
        for name, part in verdict.parts.items():
            print(f"  {name:<20}{part:+7.2f}")
    return verdict.accepted
