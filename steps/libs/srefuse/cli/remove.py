"""Remove a speaker from an exported model."""

from srefuse.cli._speaker_options import speaker_parser
from srefuse.verification.verifier import Verifier


def main(arguments: list[str]) -> None:
    options = speaker_parser("remove", __doc__, reads_audio=False).parse(arguments)
    Verifier(options.model).remove(options.name)
    print(f"Removed {options.name}.")
