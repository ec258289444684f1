#!/usr/bin/env python3
"""Stage 2: write WORK/data/<set>/words.ctm for each set whose words the run's systems need.

A recording's words come from the corpus's own words.ctm, else from its text, else from the recogniser that the
configuration's [words] table names.
"""

from srefuse.errors import run_program
from srefuse.recipe.step import start_step
from srefuse.recipe.transcription import transcribe


def main() -> None:
    transcribe(start_step(__doc__))


if __name__ == "__main__":
    run_program(main)
