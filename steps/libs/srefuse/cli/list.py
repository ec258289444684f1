"""List the speakers of an exported model: name, gender and seconds of speech, separated by tabs."""

from srefuse.options import Parser
from srefuse.verification.verifier import Verifier


def main(arguments: list[str]) -> None:
    parser = Parser(prog="srefuse list", description=__doc__)
    parser.add_argument("model", metavar="MODEL", help="a folder from `srefuse export`")
    for speaker in Verifier(parser.parse(arguments).model).speakers():
        print(f"{speaker.name}\t{speaker.gender}\t{speaker.seconds:.1f}")
