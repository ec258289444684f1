#!/usr/bin/env python3
"""Stage 2: write WORK/data/<set>/words.ctm for each set whose words the run's systems need.

A recording's words come from the corpus's own words.ctm, else from its text, else from the recogniser that the
configuration's [words] table names.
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
