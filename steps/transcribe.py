#!/usr/bin/env python3
"""Stage 2: the timed words of each set whose words the run needs.

Tables  [words]
Runs    steps/libs/srefuse/stages/transcription.py, which takes a recording's words from the corpus's CTM, else from
        its text, else from the recogniser in speech/recogniser.py
Reads   data/<set>/corpus.ctm and text, and the audio of the recordings that have neither
Writes  data/<set>/words.ctm
"""

import os

from srefuse.errors import run_program
from srefuse.options import Parser
from srefuse.stages.step import parse_step
from srefuse.stages.transcription import foretell, transcribe


def main() -> None:
    parser = Parser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only say whether the recogniser is needed, and its cost")
    work, options = parse_step(parser)
    if options.check:
        foretell(work, is_due=os.environ.get("SREFUSE_STOP_STAGE") not in ("0", "1"))
    else:
        transcribe(work)


if __name__ == "__main__":
    run_program(main)
