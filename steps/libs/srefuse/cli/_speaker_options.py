"""The options that the commands on enrolled speakers share."""

from srefuse.options import Parser


def speaker_parser(command: str, description: str | None, reads_audio: bool = True) -> Parser:
    parser = Parser(prog=f"srefuse {command}", description=description)
    parser.add_argument("model", metavar="MODEL", help="a folder from `srefuse export`")
    parser.add_argument("name", metavar="NAME", help="the speaker")
    if reads_audio:
        parser.add_argument("--channel", type=_channel, choices=["A", "B", "mix"], help="of stereo audio")
        parser.add_argument("--condition", metavar="NAME", help="to calibrate as; by default the nearest in speech")
    return parser


def _channel(text: str) -> str:
    return text.upper() if len(text) == 1 else text.lower()
