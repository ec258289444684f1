"""The options that the commands on an exported model share."""

import sys
import warnings
from collections.abc import Sequence
from pathlib import Path

from srefuse.cli._repeats import refuse_repeats
from srefuse.errors import InputError
from srefuse.options import Parser, cores, positive_integer
from srefuse.verification.layout import require_writable

SHOWN = 10  # of the files that could not be used


def model_parser(command: str, description: str | None, reads_audio: bool = True) -> Parser:
    warnings.showwarning = lambda message, *_, **__: print(
        f"warning: {message}", file=sys.stderr
    )  # with no source line
    parser = Parser(prog=f"srefuse {command}", description=description)
    refuse_repeats(parser)
    parser.add_argument("model", metavar="MODEL", help="a folder from `srefuse export` or `srefuse adapt`")
    if reads_audio:
        parser.add_argument("--channel", metavar="A|B|...|mix", help="of audio whose channels differ")
    return parser


def speaker_parser(command: str, description: str | None, reads_audio: bool = True) -> Parser:
    parser = model_parser(command, description, reads_audio)
    parser.add_argument("name", metavar="NAME", help="the speaker")
    if reads_audio:
        add_condition(parser)
    return parser


def add_condition(parser: Parser) -> None:
    parser.add_argument("--condition", metavar="NAME", help="to calibrate as; by default the nearest in speech")


def add_jobs(parser: Parser) -> None:
    parser.add_argument("--nj", type=positive_integer, default=cores(), metavar="N", help="jobs (%(default)s)")


def check_outputs(paths: Sequence[Path], force: bool) -> None:
    """Before any work is done."""
    for path in paths:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is a folder, a pipe or a device: --out names a file")
        require_writable(path)
        if path.exists() and not force:
            raise InputError(f"{path} exists already: name another --out, or replace it with --force")


def list_unused(reasons: Sequence[str]) -> None:
    if reasons:
        lines = [*reasons[:SHOWN], f"... and {len(reasons) - SHOWN} more"] if len(reasons) > SHOWN else reasons
        print(f"Left out {len(reasons)} recording(s):", *lines, sep="\n  ", file=sys.stderr)
