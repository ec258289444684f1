#!/usr/bin/env python3
"""Stage 2: the [phones] tables: phone models, alignments and phone decoding.

Reads features and data/<set>/words.ctm. Writes exp/models/<name>.npz, and data/<set>/<name>.ark and .scp.
"""

from srefuse.errors import run_program
from srefuse.stages.extraction import make_section
from srefuse.stages.step import start_step


def main() -> None:
    make_section(start_step(__doc__), "phones")


if __name__ == "__main__":
    run_program(main)
