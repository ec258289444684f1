"""Store a speaker in an exported model, from one or more recordings of them."""

from pathlib import Path

from srefuse.cli._speaker_options import speaker_parser
from srefuse.errors import InputError
from srefuse.files.audio import SUFFIXES
from srefuse.verification.verifier import Verifier


def main(arguments: list[str]) -> None:
    parser = speaker_parser("enroll", __doc__)
    parser.add_argument("--gender", metavar="m|f", help="detected if not given")
    parser.add_argument("--replace", action="store_true", help="replace a speaker of this name")
    parser.add_argument("audio", nargs="+", metavar="AUDIO")
    options = parser.parse(arguments)
    if Path(options.name).suffix.lower() in SUFFIXES and Path(options.name).is_file():
        raise InputError(f"{options.name} is an audio file: give the speaker's name before the recordings")
    speaker = Verifier(options.model).enroll(
        options.name,
        *options.audio,
        gender=options.gender,
        channel=options.channel,
        replace=options.replace,
        condition=options.condition,
    )
    gender = "" if speaker.gender == "u" else f", gender {speaker.gender}"
    print(f"Enrolled {speaker.name}: {speaker.seconds:.1f} s of speech{gender}.")
