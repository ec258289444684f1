#!/usr/bin/env python3
"""Stage 1: the [features] tables, such as VAD, MFCC, LPCC, TDCT and pitch. Each recording is decoded once.

Reads data/<set>/wav.scp and segments. Writes data/<set>/<name>.ark and .scp.
"""

from srefuse.errors import run_program
from srefuse.stages.extraction import make_section
from srefuse.stages.step import start_step


def main() -> None:
    make_section(start_step(__doc__), "features")


if __name__ == "__main__":
    run_program(main)
