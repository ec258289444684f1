"""List the speakers of an exported model: name, gender and seconds of speech, separated by tabs."""

from srefuse.cli._speaker_options import model_parser
from srefuse.verification.verifier import Verifier


def main(arguments: list[str]) -> None:
    parser = model_parser("list", __doc__, reads_audio=False)
    for speaker in Verifier(parser.parse(arguments).model).speakers():
        print(f"{speaker.name}\t{speaker.gender}\t{speaker.seconds:.1f}")
